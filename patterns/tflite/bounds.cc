#include "tflite/bounds.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <initializer_list>

#include "tflite/guards.h"

namespace graft::patterns::tfl {
namespace {

constexpr std::array<Activation, 4> kActivations = {{
    {{0, kInfinity}, "tfl.relu", "RELU"},
    {{0, 6}, "tfl.relu6", "RELU6"},
    {{-1, 1}, "tfl.relu_n1_to_1", "RELU_N1_TO_1"},
    {{0, 1}, "tfl.relu_0_to_1", ""},
}};

constexpr int kMaxProducers = 8;

bool IsAny(Node node, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, node.op().name) > 0;
}

// The lower bound that a node gives whatever its operands are.
double OwnLowerBound(Node node) {
  if (const auto clamp = ClampOf(node)) return clamp->low;
  // CONCATENATION and the recurrent operators have the attribute too, but do not clamp with it.
  if (IsAny(node, {"tfl.conv_2d", "tfl.depthwise_conv_2d", "tfl.fully_connected", "tfl.add",
                   "tfl.sub", "tfl.mul", "tfl.div"}) &&
      !HasNoActivation(node)) {
    return FusedBounds(node).value_or(Bounds()).low;
  }
  const bool is_square = node.is("tfl.mul") && node.operand(0) == node.operand(1);
  const bool never_negative = IsAny(node, {"tfl.abs", "tfl.exp", "tfl.logistic", "tfl.softmax",
                                           "tfl.sqrt", "tfl.square", "tfl.squared_difference"});
  return is_square || never_negative ? 0 : -kInfinity;
}

}  // namespace

Bounds Bounds::Then(const Bounds& next) const {
  return {std::clamp(low, next.low, next.high), std::clamp(high, next.low, next.high)};
}

const Activation* ActivationFor(const Bounds& bounds) {
  const auto* found = std::ranges::find(kActivations, bounds, &Activation::bounds);
  return found == kActivations.end() ? nullptr : found;
}

std::optional<Bounds> FusedBounds(Node node) {
  if (HasNoActivation(node)) return Bounds();
  const auto* found =
      std::ranges::find(kActivations, node.attr(kActivation).as_string(), &Activation::fused);
  return found == kActivations.end() ? std::nullopt : std::optional(found->bounds);
}

std::optional<Bounds> ClampOf(Node node) {
  if (!node.is("tfl.maximum") && !node.is("tfl.minimum")) {
    const auto* found = std::ranges::find(kActivations, node.op().name, &Activation::op);
    return found == kActivations.end() ? std::nullopt : std::optional(found->bounds);
  }
  if (!IsFloat32(node)) return std::nullopt;
  const int side = IsFloatConstant(node.operand(1)) ? 1 : 0;
  const Value x = node.operand(1 - side);
  const auto limit = SplatOf(node.operand(side));
  if (!limit || std::isnan(*limit) || IsFloatConstant(x) || Enlarges(node.operand(side), x)) {
    return std::nullopt;
  }
  return node.is("tfl.maximum") ? Bounds{.low = *limit} : Bounds{.high = *limit};
}

Bounds RangeOf(const Type& type) {
  if (!type.is_quantized() || !type.quantization()->is_per_tensor()) return {};
  const double count = std::ldexp(1, BitWidth(type.dtype()));
  const double lowest = (IsUnsigned(type.dtype()) ? 0 : -count / 2) -
                        static_cast<double>(type.quantization()->zero_points[0]);
  const double scale = type.quantization()->scales[0];
  return {scale * lowest, scale * (lowest + count - 1)};
}

double LowerBound(Value value) {
  if (!IsFloat32(value)) return RangeOf(value.type()).low;
  double added = 0;
  // Below a sum, the bound of its terms counts only if it is not negative.
  bool summed = false;
  for (int i = 0; i < kMaxProducers; ++i) {
    const Node node = value.node();
    if (const double own = OwnLowerBound(node); own > -kInfinity) {
      return summed ? (own >= 0 ? added : -kInfinity) : own + added;
    }
    if (node.is("tfl.add") && !summed && added == 0) {
      const int side = IsFloatConstant(node.operand(1)) ? 1 : 0;
      const auto addend = SplatOf(node.operand(side));
      if (!addend) break;
      added = *addend;
      value = node.operand(1 - side);
    } else if (IsAny(node, {"tfl.mean", "tfl.sum"})) {
      summed = true;
      value = node.operand(0);
    } else if (node.has(Trait::kReshapes) || node.is("tfl.transpose") ||
               (node.is("tfl.max_pool_2d") && HasNoActivation(node))) {
      value = node.operand(0);
    } else {
      break;
    }
  }
  return -kInfinity;
}

}  // namespace graft::patterns::tfl
