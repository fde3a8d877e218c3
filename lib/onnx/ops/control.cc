// Operators that run graphs, and those on sequences. The evaluator holds no sequences.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "graft/eval/evaluator.h"
#include "graft/ir/module.h"
#include "graft/ir/status.h"
#include "lib/eval/movement.h"
#include "lib/onnx/keys.h"
#include "lib/onnx/ops/operands.h"
#include "lib/onnx/ops/table.h"
#include "lib/onnx/opsets.h"
#include "lib/onnx/types.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

absl::StatusOr<Types> OutputsOf(const OpCall& call, std::string_view name) {
  const Graph* graph =
      call.module != nullptr ? call.module->Find(call.attr(name).as_graph()) : nullptr;
  if (graph == nullptr) return Unimplemented("its ", name, " is not at hand");
  Types types;
  for (const Output& output : graph->outputs()) types.push_back(output.value.type());
  return types;
}

// What holds of a value that is sometimes one and sometimes the other.
Type Either(const Type& a, const Type& b) {
  const Type& elements = a.dtype() != DType::kUnknown ? a : b;
  if (a.rank() != b.rank() || a.rank() < 0) return elements.WithShape(Shape::Unranked());
  Dims dims = a.shape().dims();
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (dims[axis] != b.shape()[axis]) dims[axis] = kDynamic;
  }
  return elements.WithShape(dims);
}

absl::StatusOr<Types> InferIf(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(Types types, OutputsOf(call, "then_branch"));
  GRAFT_ASSIGN_OR_RETURN(const Types others, OutputsOf(call, "else_branch"));
  if (types.size() != others.size())
    return Invalid("its branches have different numbers of outputs");
  std::ranges::transform(types, others, types.begin(), Either);
  return types;
}

// From `first` on.
Tensors OperandsOf(const OpCall& call, int first) {
  Tensors values;
  for (int i = first; i < call.num_operands(); ++i)
    values.push_back(call.has_operand(i) ? In(call, i) : Tensor());
  return values;
}

absl::StatusOr<Tensors> RunIf(const OpCall& call) {
  const std::optional<double> truth = NumberOf(call, 0);
  if (!truth) return Invalid("its condition is not one element");
  return call.runtime->Call(call, call.attr(*truth != 0 ? "then_branch" : "else_branch").as_graph(),
                            OperandsOf(call, 1));
}

// The operands are a count, a condition, the values carried, and those captured.
int64_t CarriedBy(const OpCall& call) {
  return call.num_operands() - 2 - std::max<int64_t>(call.attr(kCapturesAttr).as_int(), 0);
}

absl::StatusOr<Types> InferLoop(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(Types types, OutputsOf(call, "body"));
  if (CarriedBy(call) < 0 || std::ssize(types) <= CarriedBy(call))
    return Invalid("its body does not fit it");
  types.erase(types.begin());
  for (int i = 0; i < std::ssize(types); ++i) {
    // The sizes of what is gathered are not certain if the body never runs.
    const int rank = types[i].rank();
    types[i] = i < CarriedBy(call) ? Either(call.type(i + 2), types[i])
                                   : types[i].WithShape(AnySizes(rank < 0 ? rank : rank + 1));
  }
  return types;
}

absl::StatusOr<Tensors> RunLoop(const OpCall& call) {
  const int64_t carried = CarriedBy(call);
  const double count = NumberOf(call, 0).value_or(std::numeric_limits<double>::infinity());
  Tensors inputs = OperandsOf(call, 0);
  if (!call.has_operand(1)) inputs[1] = Tensor::Scalar(true);
  std::vector<Tensors> gathered(call.results.size() - carried);
  for (int64_t trip = 0; static_cast<double>(trip) < count && inputs[1].splat() != 0; ++trip) {
    inputs[0] = Tensor::Scalar(trip);
    GRAFT_ASSIGN_OR_RETURN(const Tensors outputs,
                           call.runtime->Call(call, call.attr("body").as_graph(), inputs));
    if (!call.has_operand(1) && outputs[0].splat() == 0)
      return Unimplemented("runtimes differ on whether it ends here");
    std::copy_n(outputs.begin(), carried + 1, inputs.begin() + 1);
    for (size_t i = 0; i < gathered.size(); ++i) gathered[i].push_back(outputs[1 + carried + i]);
  }
  Tensors results(inputs.begin() + 2, inputs.begin() + 2 + carried);
  for (const Tensors& parts : gathered) {
    if (parts.empty()) return Unimplemented("it gathers nothing");
    GRAFT_ASSIGN_OR_RETURN(results.emplace_back(), eval::Stack(parts, 0));
  }
  return results;
}

absl::StatusOr<Type> InferSequence(const OpCall& call) {
  if (call.num_operands() > 0) return SequenceOf(call.type(0));
  return SequenceOf(ElementsOf(call.attr("dtype").is_none() ? 1 : call.attr("dtype").as_int()));
}

}  // namespace

void AddControlFlow(OpTable& table) {
  constexpr int kMany = OpTable::kMany;
  constexpr Trait kRuns = Trait::kRunsGraphs;
  table.Add({"If", {1, kMany}, kRuns | Trait::kConditional, InferIf, RunIf});
  table.Add({"Loop", {0, kMany}, kRuns, InferLoop, RunLoop});
  table.Add({"Scan SequenceMap", {0, kMany}, kRuns});
  table.Add({kCall.substr(kPrefix.size()),
             {0, kMany},
             kRuns | Trait::kCall,
             [](const OpCall& call) { return OutputsOf(call, key::kCallee); },
             [](const OpCall& call) {
               return call.runtime->Call(call, call.attr(key::kCallee).as_graph(),
                                         OperandsOf(call, 0));
             }});

  using Result = absl::StatusOr<Type>;
  table.Add(
      {"SequenceConstruct SequenceEmpty SplitToSequence", {0, kMany}, Trait::kNone, InferSequence});
  table.Add({"SequenceErase SequenceInsert", {1, 3}, Trait::kNone, InferSame});
  table.Add(
      {"ConcatFromSequence SequenceAt", {1, 2}, Trait::kNone, [](const OpCall& call) -> Result {
         return ItemOf(call.type(0));
       }});
  table.Add({"SequenceLength", {1, 1}, Trait::kNone, [](const OpCall&) -> Result {
               return Type(DType::kInt64, {});
             }});
}

}  // namespace graft::onnx
