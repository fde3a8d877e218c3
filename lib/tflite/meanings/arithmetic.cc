// Arithmetic, clamps, casts and reductions.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>

#include "lib/tflite/builtins.h"
#include "lib/tflite/meanings/meanings.h"

namespace graft::tflite {
namespace {

struct Activation {
  Bounds bounds;
  std::string_view op;
  std::string_view fused;  // Empty if operators cannot have it fused.
};

constexpr std::array<Activation, 5> kActivations = {{
    {{}, "", "NONE"},
    {{.low = 0}, "tfl.relu", "RELU"},
    {{0, 6}, "tfl.relu6", "RELU6"},
    {{-1, 1}, "tfl.relu_n1_to_1", "RELU_N1_TO_1"},
    {{0, 1}, "tfl.relu_0_to_1", ""},
}};

// The bounds in steps of a quantized type. Nothing for one that lies half way between two steps, as
// kernel sets round that in different directions.
std::optional<Bounds> InSteps(const Bounds& bounds, const Type& type) {
  if (!type.is_quantized()) return bounds;
  Bounds steps = bounds.Then(kit::RangeOf(type));
  for (double* bound : {&steps.low, &steps.high}) {
    *bound /= type.quantization()->scales[0];
    if (std::abs(*bound - std::floor(*bound) - 0.5) < 0.01) return std::nullopt;
    *bound = std::round(*bound);
  }
  return steps;
}

// One with these very bounds is preferred.
const Activation* FindActivation(const Bounds& bounds, const Type& type) {
  const std::optional<Bounds> steps = InSteps(bounds, type);
  const auto* found = std::ranges::find(kActivations, bounds, &Activation::bounds);
  if (found == kActivations.end()) {
    found = std::ranges::find(kActivations, steps,
                              [&](const Activation& each) { return InSteps(each.bounds, type); });
  }
  return steps && found != kActivations.end() ? found : nullptr;
}

// A quantized RELU also rescales, so it is a mere clamp only between equal scales.
std::optional<Clamp> ReadClamp(Node node) {
  const Bounds& bounds = std::ranges::find(kActivations, node.op().name, &Activation::op)->bounds;
  if (!kit::KeepsElements(node) || !InSteps(bounds, node.type())) return std::nullopt;
  return Clamp{node.operand(0), bounds};
}

Value BuildClamp(Edit& edit, const Clamp& wanted) {
  const Type& type = wanted.input.type();
  const Activation* activation = FindActivation(wanted.bounds, type);
  if (activation == nullptr || activation->op.empty()) return {};
  if (!type.is_quantized() && type.dtype() != DType::kFloat32) return {};
  return edit.Op(activation->op, {wanted.input}, {}, type);
}

// The types between any two of which every runtime can cast.
bool IsCommon(DType dtype) {
  using enum DType;
  constexpr std::array kCommon = {kBool, kUInt8, kInt8, kInt16, kInt32, kInt64, kFloat32};
  return std::ranges::count(kCommon, dtype) > 0;
}

Value BuildCast(Edit& edit, const Cast& wanted) {
  const auto& [x, dtype] = wanted;
  if (!IsCommon(x.dtype()) || !IsCommon(dtype)) return {};
  return edit.Op("tfl.cast", {x}, {}, Type(dtype, x.shape()));
}

// By kind. The first four can have a fused activation.
// clang-format off
constexpr std::array<std::string_view, Arithmetic::kL2Normalization + 1> kFunctions = {
    "add", "sub", "mul", "div", "maximum", "minimum", "pow", "squared_difference", "logical_and",
    "logical_or", "equal", "not_equal", "less", "less_equal", "greater", "greater_equal", "prelu",
    "select_v2", "neg", "logical_not", "abs", "square", "sqrt", "rsqrt", "exp", "log", "tanh",
    "logistic", "leaky_relu", "hard_swish", "gelu", "softmax", "log_softmax", "l2_normalization"};
constexpr std::array<std::string_view, Reduce::kArgMax + 1> kReductions = {
    "sum", "mean", "reduce_prod", "reduce_max", "reduce_min", "reduce_any", "reduce_all", "arg_max"};
// clang-format on

std::optional<Arithmetic> ReadArithmetic(Node node, Arithmetic::Kind kind) {
  Arithmetic op = {kind, node.operands()};
  if (kind == Arithmetic::kLeakyRelu) op.factor = node.attr("alpha").as_float();
  if (kind == Arithmetic::kSoftmax) op.factor = node.attr("beta").as_float();
  if (kind == Arithmetic::kTanhGelu && !node.attr("approximate").as_bool()) return std::nullopt;
  if (kind == Arithmetic::kL2Normalization && !HasNoActivation(node)) return std::nullopt;
  return op;
}

// The first SELECT lines a short condition up with the first axis, not the last.
std::optional<Arithmetic> ReadFirstSelect(Node node) {
  const int rank = node.operand(0).rank();
  if (rank < 0 || (rank > 0 && rank != node.operand(1).rank())) return std::nullopt;
  return Arithmetic{Arithmetic::kSelect, node.operands()};
}

Value BuildArithmetic(Edit& edit, const Arithmetic& wanted, std::string_view activation) {
  using enum Arithmetic::Kind;
  const auto& [kind, operands, factor] = wanted;
  if (kind >= kFunctions.size()) return {};
  int rank = 0;
  for (const Value operand : operands)
    rank = operand.rank() < 0 ? INT32_MAX : std::max(rank, operand.rank());
  const bool needs_axes = kind == kPrelu || kind == kL2Normalization;
  if ((needs_axes || kind == kSquaredDifference) &&
      (rank > kit::kCommonRank || rank < needs_axes)) {
    return {};
  }
  Attrs attrs;
  if (activation != "NONE") {
    if (kind > kDivide) return {};
    attrs.Set(kActivation, activation);
  }
  if (kind == kLeakyRelu || kind == kSoftmax)
    attrs.Set(kind == kSoftmax ? "beta" : "alpha", factor);
  if (kind == kTanhGelu) attrs.Set("approximate", true);
  return edit.Op(Cat(kPrefix, kFunctions[kind]), operands, attrs);
}

std::optional<Reduce> ReadReduce(Node node, Reduce::Kind kind) {
  const auto axes = kit::NormalizeAxes(kit::IntsOf(node.operand(1)), node.operand(0).rank());
  const bool picks = kind >= Reduce::kMaximum && kind != Reduce::kArgMax;
  if (!axes || node.operand(0).rank() < 0 || (picks && !kit::KeepsElements(node)))
    return std::nullopt;
  return Reduce{kind, node.operand(0), *axes, node.attr("keep_dims").as_bool()};
}

Value BuildReduce(Edit& edit, const Reduce& wanted) {
  if (wanted.kind == Reduce::kArgMax) return {};
  return edit.Op(Cat(kPrefix, kReductions[wanted.kind]), {wanted.input, Int32s(edit, wanted.axes)},
                 {{"keep_dims", wanted.keeps_dims}});
}

}  // namespace

bool HasNoActivation(Node node) {
  const Attr* activation = node.attrs().Find(kActivation);
  return activation == nullptr || activation->as_string() == "NONE";
}

std::optional<Bounds> FusedBounds(Node node) {
  if (HasNoActivation(node)) return Bounds();
  const std::string_view name = node.attr(kActivation).as_string();
  const auto* found = std::ranges::find(kActivations, name, &Activation::fused);
  return found == kActivations.end() || name.empty() ? std::nullopt : std::optional(found->bounds);
}

std::optional<std::string_view> ActivationFor(const Bounds& bounds, const Type& type) {
  const Activation* found = FindActivation(bounds, type);
  return found == nullptr || found->fused.empty() ? std::nullopt : std::optional(found->fused);
}

void DefineArithmetic(internal::Definitions& all) {
  for (size_t i = 0; i < kFunctions.size(); ++i) {
    const auto kind = static_cast<Arithmetic::Kind>(i);
    const auto read = [kind](Node node) { return ReadArithmetic(node, kind); };
    if (kind <= Arithmetic::kDivide) {
      AddFusing<Arithmetic>(all, kFunctions[i], read, {}, kind);
    } else {
      all.Add<Arithmetic>(kFunctions[i], {.read = read, .kind = kind});
    }
  }
  all.Add<Arithmetic>("select", {.read = ReadFirstSelect, .kind = Arithmetic::kSelect});
  AddFusingBuilder(all, BuildArithmetic);
  all.Add<Clamp>("relu relu6 relu_n1_to_1 relu_0_to_1", {.read = ReadClamp, .build = BuildClamp});
  all.Add<Cast>("cast", {.read = internal::ReadCast, .build = BuildCast});
  for (size_t i = 0; i < kReductions.size(); ++i) {
    const auto kind = static_cast<Reduce::Kind>(i);
    const auto read = [kind](Node node) { return ReadReduce(node, kind); };
    all.Add<Reduce>(kReductions[i], {.read = read, .kind = kind});
  }
  all.Add<Reduce>("", {.build = BuildReduce});
}

}  // namespace graft::tflite
