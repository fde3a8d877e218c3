#include "lib/onnx/ops/table.h"

#include <string_view>
#include <utility>

#include "absl/strings/str_split.h"
#include "graft/ir/status.h"
#include "lib/onnx/keys.h"
#include "lib/onnx/ops/operands.h"
#include "lib/onnx/opsets.h"
#include "lib/onnx/signatures.h"
#include "lib/onnx/types.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

// The elements of the attribute "dtype", or else those of the operand, in the operand's shape.
absl::StatusOr<Type> InferLike(const OpCall& call) {
  const Attr& code = call.attr("dtype");
  return code.is_none() ? call.type(0) : ElementsOf(code.as_int()).WithShape(call.type(0).shape());
}

absl::StatusOr<Type> InferRandom(const OpCall& call) {
  const Shape shape(call.attr("shape").as_ints());
  if (!shape.is_static()) return Invalid("its shape has a negative size");
  return ElementsOf(call.attr("dtype").as_int()).WithShape(shape);
}

absl::StatusOr<Type> InferOnlyElements(const OpCall& call) {
  return call.type(0).WithShape(Shape::Unranked());
}

absl::StatusOr<Types> InferClassifier(const OpCall& call) {
  const DType label =
      call.attr("classlabels_strings").as_list().empty() ? DType::kInt64 : DType::kString;
  return Types{Type(label, Shape::Unranked()), Type(DType::kFloat32, Shape::Unranked())};
}

}  // namespace

void OpTable::Add(Op op) {
  OpDef def = {.min_operands = op.operands.first,
               .max_operands = op.operands.second,
               .traits = op.traits,
               .defaults = std::move(op.defaults),
               .kernel = std::move(op.kernel).Take(),
               .symbol = op.symbol,
               .work = op.work,
               .gives_way = true};
  if (!op.is_random && !def.has(Trait::kRunsGraphs)) def.traits = def.traits | Trait::kPure;
  if (def.has(Trait::kCall)) def.graph_attrs = {key::kCallee};
  if (def.has(Trait::kConditional)) def.graph_attrs = {"then_branch", "else_branch"};
  if (auto infer = std::move(op.infer).Take()) {
    def.traits = def.traits | Trait::kTakesSymbols;
    def.infer = [infer = std::move(infer)](const OpCall& call, Types& results) -> absl::Status {
      GRAFT_ASSIGN_OR_RETURN(results, infer(call));
      for (const Type& type : results) GRAFT_RETURN_IF_ERROR(CheckLimits(type.shape()));
      return absl::OkStatus();
    };
  }
  if (auto values = std::move(op.values).Take()) {
    def.infer_values = [values = std::move(values)](const OpCall& call) {
      return values(call).value_or(Tensors());
    };
  }
  for (const absl::string_view type : absl::StrSplit(ToAbsl(op.types), ' ')) {
    def.name = Cat(kPrefix, type);
    def.check = IsStandard(ToStd(type)) ? CheckSignature : nullptr;
    def.is_attr_name = IsStandard(ToStd(type)) ? IsAttrName : nullptr;
    if (def.kernel) runnable_.push_back(def.name);
    status_.Update(registry_.Register(def));
  }
}

void AddOthers(OpTable& table, const Registry& registry) {
  table.Add({.types = "Bernoulli RandomNormalLike RandomUniformLike",
             .infer = InferLike,
             .is_random = true});
  table.Add({.types = "RandomNormal RandomUniform",
             .operands = {0, 0},
             .infer = InferRandom,
             .defaults = {{"dtype", 1}},
             .is_random = true});
  table.Add({.types = "Multinomial", .is_random = true});
  table.Add({.types = "EyeLike", .infer = InferLike});
  table.Add(
      {"CumProd GroupNormalization Hardmax LogCumSumExp LpNormalization "
       "MeanVarianceNormalization ReverseSequence RotaryEmbedding Scatter Shrink TensorScatter",
       {1, 4},
       Trait::kNone,
       InferSame});
  table.Add(
      {"AffineGrid CenterCropPad Col2Im Compress DFT DeformConv Det Einsum GlobalLpPool "
       "GridSample LpPool MaxRoiPool MaxUnpool RoiAlign STFT",
       {1, OpTable::kMany},
       Trait::kNone,
       InferOnlyElements});
  table.Add({.types = "ai.onnx.ml.LinearClassifier ai.onnx.ml.SVMClassifier "
                      "ai.onnx.ml.TreeEnsembleClassifier",
             .infer = InferClassifier});
  for (const std::string_view type : StandardOperators()) {
    if (type != "Constant" && registry.Find(Cat(kPrefix, type)) == nullptr)
      table.Add({type, {0, OpTable::kMany}});
  }
}

}  // namespace graft::onnx
