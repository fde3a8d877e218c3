// Clamps: merged with each other, and fused into the operator before them.

#include <cmath>

#include "generic/forward.h"
#include "tflite/bounds.h"
#include "tflite/builders.h"
#include "tflite/families.h"
#include "tflite/guards.h"
#include "tflite/stage.h"
#include "tflite/syntax.h"

namespace graft::patterns::tfl {
namespace {

constexpr int kMaxMovesBetween = 3;

// Kernel sets round a bound that lies half way between two steps in different directions.
bool RoundsAlikeEverywhere(const Bounds& bounds, const Type& type) {
  if (!type.is_quantized()) return true;
  const Bounds range = RangeOf(type);
  for (const double bound : {bounds.low, bounds.high}) {
    if (bound <= range.low || bound >= range.high) continue;
    const double steps = bound / type.quantization()->scales[0];
    if (std::abs(steps - std::floor(steps) - 0.5) < 0.01) return false;
  }
  return true;
}

// A quantized RELU also rescales, so it is a mere clamp only between equal scales.
NodePattern clamp(const Pattern& x) {
  auto relu = is_op({"tfl.relu", "tfl.relu6", "tfl.relu_n1_to_1", "tfl.relu_0_to_1"});
  auto limit = is_op({"tfl.maximum", "tfl.minimum"});
  return (moves(relu, x) | limit(x, floats())).where("a clamp", [](Node node) {
    const auto bounds = ClampOf(node);
    return bounds && RoundsAlikeEverywhere(*bounds, node.type());
  });
}

// CONCATENATION and L2_NORMALIZATION have the attribute too, but their kernels refuse or ignore it,
// as Micro's does for an int32 ADD.
NodePattern fusable() {
  return is_op({"tfl.conv_2d", "tfl.depthwise_conv_2d", "tfl.transpose_conv", "tfl.fully_connected",
                "tfl.average_pool_2d", "tfl.max_pool_2d", "tfl.add", "tfl.sub", "tfl.mul",
                "tfl.div"})
      .where("able to clamp", [](Node node) {
        const bool quantized = node.type().is_quantized() && BitWidth(node.type().dtype()) <= 16;
        return (IsFloat32(node) || quantized) && FusedBounds(node);
      });
}

// clamp(op(x)) -> op(x) with a fused activation, also across reshapes and transposes
Rule FuseActivation() {
  auto op = fusable();
  auto chain = repeated(
      op, [](const ValuePattern& x) -> Pattern { return reshape(x) | transpose(x); }, 0,
      kMaxMovesBetween);
  return Rule(
      "FuseActivation", clamp(chain),
      [=](const Match& match, Edit& edit) -> Outcome {
        const Activation* both =
            ActivationFor(FusedBounds(match[op])->Then(*ClampOf(match.root())));
        if (both == nullptr || both->fused.empty()) return Decline("no fused activation clamps so");
        Value value = CloneAs(edit, match[op], match[op].operands(), match[op].type().shape(),
                              {{kActivation, both->fused}});
        for (const Value moved : match[chain]) {
          const Node move = moved.node();
          value = CloneAs(edit, move, WithOperand(move, 0, value), move.type().shape());
        }
        return edit.Replace(match.root(), value);
      },
      kLocal);
}

// clamp(x) -> x, where x is within the bounds anyway
Rule RemoveIdleClamp() {
  auto x = wildcard();
  return Rule("RemoveIdleClamp", clamp(x), [=](const Match& match, Edit& edit) -> Outcome {
    const Bounds bounds = *ClampOf(match.root());
    if (RangeOf(match[x].type()).high > bounds.high || LowerBound(match[x]) < bounds.low) {
      return Decline("the operand may lie outside the bounds");
    }
    return Forward(edit, match.root(), match[x]);
  });
}

Outcome ReplaceByActivation(Edit& edit, Node root, Value x, const Bounds& bounds) {
  const Activation* activation = ActivationFor(bounds);
  if (activation == nullptr) return Decline("no activation has these bounds");
  return ReplaceByOp(edit, root, activation->op, {x});
}

// min(max(x, 0), 6) -> relu6(x), and the like
Rule MergeClamps() {
  auto x = wildcard();
  auto inner = clamp(x);
  return Rule(
      "MergeClamps", clamp(inner),
      [=](const Match& match, Edit& edit) {
        const Bounds both = ClampOf(match[inner])->Then(*ClampOf(match.root()));
        return ReplaceByActivation(edit, match.root(), match[x], both);
      },
      kLocal);
}

// max(x, 0) -> relu(x)
Rule MaximumToRelu() {
  auto x = wildcard();
  return Rule(
      "MaximumToRelu", is_op("tfl.maximum")(x, floats()),
      [=](const Match& match, Edit& edit) {
        const Bounds bounds = ClampOf(match.root()).value_or(Bounds());
        return ReplaceByActivation(edit, match.root(), match[x], bounds);
      },
      kLocal);
}

}  // namespace

Pass FuseActivations() {
  return {
      .name = "FuseActivations",
      .index = 110,
      .description = "Merges clamps, and fuses RELU, RELU6 and RELU_N1_TO_1 into their producer",
      .stages = {Guarded({RemoveIdleClamp(), FuseActivation(), MergeClamps(), MaximumToRelu()})},
  };
}

}  // namespace graft::patterns::tfl
