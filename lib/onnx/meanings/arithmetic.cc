// Arithmetic, clamps, casts and reductions.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "graft/onnx/onnx.h"
#include "lib/onnx/meanings/meanings.h"
#include "lib/onnx/ops/operands.h"
#include "lib/onnx/ops/readings.h"
#include "lib/onnx/types.h"

namespace graft::onnx {
namespace {

using enum Arithmetic::Kind;

// By kind. Empty where ONNX has no operator.
// clang-format off
constexpr std::array<std::string_view, kGelu + 1> kFunctions = {
    "Add", "Sub", "Mul", "Div", "Max", "Min", "Pow", "", "And", "Or",
    "Equal", "", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "PRelu", "Where",
    "Neg", "Not", "Abs", "", "Sqrt", "", "Exp", "Log", "Tanh", "Sigmoid", "LeakyRelu",
    "HardSwish", "", "Softmax", "LogSoftmax", "", "LayerNormalization", "Erf", "Gelu"};
constexpr std::array<std::string_view, Reduce::kArgMax + 1> kReductions = {
    "ReduceSum", "ReduceMean", "ReduceProd", "ReduceMax", "ReduceMin", "", "", "ArgMax"};
// clang-format on

constexpr int64_t kOpsetOfBoundsAsOperands = 11, kOpsetOfNegativeAxes = 11;

std::optional<Arithmetic> ReadArithmetic(Node node, Arithmetic::Kind kind) {
  Arithmetic op = {kind, node.operands()};
  const Value x = node.operand(0);
  const auto is_last = [&](int64_t axis) { return axis == -1 || axis == x.rank() - 1; };
  if (kind <= kPower && (node.num_operands() != 2 || x.dtype() != node.operand(1).dtype()))
    return std::nullopt;
  if ((kind == kSoftmax || kind == kLogSoftmax) && !is_last(SoftmaxAxis(NodeCall(node))))
    return std::nullopt;
  if (kind == kGelu && node.attr("approximate").as_string() != "none") return std::nullopt;
  if ((kind == kAnd || kind == kOr || kind == kNot) && x.dtype() != DType::kBool)
    return std::nullopt;
  if (kind == kLeakyRelu) op.factor = node.attr("alpha").as_float();
  if (kind == kLayerNormalization) {
    if (node.num_results() != 1 || !is_last(node.attr("axis").as_int())) return std::nullopt;
    op.factor = node.attr("epsilon").as_float();
  }
  return op;
}

// Whether ONNX Runtime has the function for these elements, in every opset that has it at all.
bool IsImplemented(Arithmetic::Kind kind, Value x) {
  if (kind == kAnd || kind == kOr || kind == kNot) return x.dtype() == DType::kBool;
  if (kind <= kDivide &&
      (x.dtype() == DType::kFloat64 || x.dtype() == DType::kInt32 || x.dtype() == DType::kInt64))
    return true;
  return IsCommonFloat(x);
}

Value BuildArithmetic(Edit& edit, const Arithmetic& wanted) {
  const auto& [kind, operands, factor] = wanted;
  if (operands.empty() || !IsImplemented(kind, operands.back())) return {};
  const Value x = operands[0];
  const int64_t last = OpsetOf(edit.graph()) < kOpsetOfNegativeAxes ? x.rank() - 1 : -1;
  switch (kind) {
    case kLeakyRelu:
      return StageOp(edit, "LeakyRelu", operands, {{"alpha", static_cast<float>(factor)}});
    case kSoftmax:
    case kLogSoftmax:
      return factor == 1 && last >= -1 ? StageOp(edit, kFunctions[kind], operands, {{"axis", last}})
                                       : Value();
    case kLayerNormalization:
      return StageOp(edit, kFunctions[kind], operands, {{"epsilon", static_cast<float>(factor)}});
    case kGelu:
    case kTanhGelu:
      return StageOp(edit, "Gelu", operands, {{"approximate", kind == kGelu ? "none" : "tanh"}});
    case kHardSwish:
      if (Has(edit, "HardSwish")) break;
      if (!Has(edit, "HardSigmoid")) return {};
      return StageOp(edit, "Mul",
                     {x, StageOp(edit, "HardSigmoid", operands, {{"alpha", 1.0F / 6}})});
    case kPrelu:
      if (kit::Enlarges(operands.back(), x)) return {};
      break;
    case kMaximum:
    case kMinimum:  // They broadcast from the opset that brought Expand.
      if (!Has(edit, "Expand")) return {};
      break;
    default:
      break;
  }
  return StageOp(edit, kFunctions[kind], operands);
}

std::optional<Clamp> ReadClamp(Node node) {
  if (node.is("onnx.Relu")) return Clamp{node.operand(0), {.low = 0}};
  const NodeCall call(node);
  const std::optional<double> low = ClipBound(call, true), high = ClipBound(call, false);
  const bool is_exact = IsFloat(node.type().dtype()) || BitWidth(node.type().dtype()) <= 32;
  return low && high && *low <= *high && is_exact
             ? std::optional(Clamp{node.operand(0), {*low, *high}})
             : std::nullopt;
}

Value BuildClamp(Edit& edit, const Clamp& wanted) {
  const auto& [x, bounds] = wanted;
  if (!IsCommonFloat(x)) return {};
  if (bounds == Bounds{.low = 0}) return StageOp(edit, "Relu", {x});
  if (OpsetOf(edit.graph()) < kOpsetOfBoundsAsOperands)
    return StageOp(edit, "Clip", {x}, {{"min", bounds.low}, {"max", bounds.high}});
  const auto scalar = [&, dtype = x.dtype()](double bound) {
    return edit.Constant(Tensor::FromDoubles({dtype, {}}, {&bound, 1}));
  };
  return StageOp(edit, "Clip", {x, scalar(bounds.low), scalar(bounds.high)});
}

// Casts to floats of 8 bits saturate.
std::optional<Cast> ReadCast(Node node) {
  const DType dtype = node.type().dtype();
  return IsFloat(dtype) && BitWidth(dtype) == 8 ? std::nullopt : internal::ReadCast(node);
}

Value BuildCast(Edit& edit, const Cast& wanted) {
  const int64_t code = CodeOf({wanted.dtype, {}});
  return code != 0 ? StageOp(edit, "Cast", {wanted.input}, {{"to", code}}) : Value();
}

std::optional<Reduce> ReadReduce(Node node, Reduce::Kind kind) {
  const Value x = node.operand(0);
  const std::optional<Dims> axes =
      kind == Reduce::kArgMax ? kit::NormalizeAxes(Dims{node.attr("axis").as_int()}, x.rank())
                              : ReducedAxes(NodeCall(node)).value_or(std::nullopt);
  if (!axes || axes->empty() || node.attr("select_last_index").as_bool()) return std::nullopt;
  return Reduce{kind, x, *axes, node.attr("keepdims").as_bool()};
}

Value BuildReduce(Edit& edit, const Reduce& wanted) {
  if (wanted.kind > Reduce::kMinimum || wanted.axes.empty()) return {};
  return StageOp(edit, kReductions[wanted.kind], {wanted.input},
                 {{"keepdims", int{wanted.keeps_dims}}}, {{"axes", wanted.axes}});
}

// Vector code and the code for the elements left over may round these differently.
std::optional<AnyLayout> ReadTranscendental(Node node) {
  std::optional<AnyLayout> layout = kit::ElementwiseLayout(node);
  if (layout) layout->rounds = true;
  return layout;
}

Value BuildElementwise(Edit& edit, const AnyLayout& layout) {
  return layout.like.has(Trait::kElementwise) ? kit::ClonePermuted(edit, layout, layout.inputs)
                                              : Value();
}

}  // namespace

void DefineArithmetic(internal::Definitions& all) {
  for (size_t i = 0; i < kFunctions.size(); ++i) {
    const auto kind = static_cast<Arithmetic::Kind>(i);
    const auto read = [kind](Node node) { return ReadArithmetic(node, kind); };
    if (!kFunctions[i].empty()) all.Add<Arithmetic>(kFunctions[i], {.read = read, .kind = kind});
  }
  all.Add<Arithmetic>("", {.build = BuildArithmetic});
  all.Add<Clamp>("Clip Relu", {.read = ReadClamp, .build = BuildClamp});
  all.Add<Cast>("Cast CastLike", {.read = ReadCast, .build = BuildCast});
  for (size_t i = 0; i < kReductions.size(); ++i) {
    const auto kind = static_cast<Reduce::Kind>(i);
    const auto read = [kind](Node node) { return ReadReduce(node, kind); };
    if (!kReductions[i].empty()) all.Add<Reduce>(kReductions[i], {.read = read, .kind = kind});
  }
  all.Add<Reduce>("", {.build = BuildReduce});
  all.Add<AnyLayout>(
      "Celu Cos Elu Erf Exp Gelu Log Mish Pow Selu Sigmoid Sin Softplus Sqrt Swish Tanh",
      {.read = ReadTranscendental, .build = BuildElementwise});
}

}  // namespace graft::onnx
