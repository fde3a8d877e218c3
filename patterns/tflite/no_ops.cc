// Operators that give back their operand.

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <utility>

#include "generic/forward.h"
#include "tflite/bounds.h"
#include "tflite/builders.h"
#include "tflite/families.h"
#include "tflite/guards.h"
#include "tflite/stage.h"
#include "tflite/syntax.h"

namespace graft::patterns::tfl {
namespace {

// `pattern` -> x
Rule Identity(std::string name, const Pattern& pattern, const ValuePattern& x) {
  return Rule(std::move(name), pattern, [=](const Match& match, Edit& edit) {
    return Forward(edit, match.root(), match[x]);
  });
}

bool CountsUp(const Dims& indices, int64_t extent) {
  return std::ssize(indices) == extent && indices == Permutation::Identity(extent).axes();
}

// cast(x) -> x and quantize(x) -> x, where the type stays
Rule RemoveIdentityConversion() {
  auto x = wildcard();
  return Identity("RemoveIdentityConversion", moves(is_op({"tfl.cast", "tfl.quantize"}), x), x);
}

// x[:] -> x
Rule RemoveFullSlice() {
  auto x = wildcard();
  auto full = slice(x).where("all of its operand", [](Node node) {
    const Window window = *WindowOf(node);
    for (int axis = 0; axis < std::ssize(window); ++axis) {
      if (window[axis].dropped || !window[axis].covers(node.operand(0).shape()[axis])) return false;
    }
    return true;
  });
  return Identity("RemoveFullSlice", full, x);
}

// x[[0, 1, ..., n - 1]] -> x
Rule RemoveIdentityGather() {
  auto x = wildcard();
  auto all = gather(x).where("every index in order", [](Node node) {
    const Selection selection = *SelectionOf(node);
    return CountsUp(selection.indices, node.operand(0).shape()[selection.axis]);
  });
  return Identity("RemoveIdentityGather", all, x);
}

// split(x) into one part -> x, and concatenation([x]) -> x
Rule RemoveSinglePart() {
  auto x = wildcard();
  auto one = is_op("tfl.split")(wildcard(), x) | is_op("tfl.split_v")(x, variadic()) |
             is_op("tfl.concatenation")(x);
  const auto is_single = [](Node node) { return node.num_results() == 1 && HasNoActivation(node); };
  return Identity("RemoveSinglePart", one.where("a single part", is_single), x);
}

// pad(x, 0) -> x and tile(x, 1) -> x
Rule RemoveEmptyGrowth() {
  auto x = wildcard();
  auto pad = is_op({"tfl.pad", "tfl.padv2", "tfl.mirror_pad"})(x, is_constant(0), variadic());
  auto broadcast = is_op("tfl.broadcast_to")(x, is_constant()).where("idle", [](Node node) {
    return IntsOf(node.operand(1)) == node.operand(0).shape().dims();
  });
  return Identity("RemoveEmptyGrowth", pad | is_op("tfl.tile")(x, is_constant(1)) | broadcast, x);
}

// resize(x) to the same size -> x, and pool(x) over single pixels -> x
Rule RemoveIdentityResampling() {
  auto x = wildcard().has_rank(4);
  auto resize = (is_op("tfl.resize_nearest_neighbor")(x, is_constant()) |
                 is_op("tfl.resize_bilinear")(x, is_constant()).has_dtype(DType::kFloat32))
                    .where("of the same size", [](Node node) {
                      const Shape& shape = node.operand(0).shape();
                      // With both flags the kernel shifts the image by a pixel.
                      return IntsOf(node.operand(1)) == Dims{shape[1], shape[2]} &&
                             !(node.attr("align_corners").as_bool() &&
                               node.attr("half_pixel_centers").as_bool());
                    });
  auto pool = is_op({"tfl.max_pool_2d", "tfl.average_pool_2d"})(x).has_attr({
      {"filter_height", 1},
      {"filter_width", 1},
      {"stride_h", 1},
      {"stride_w", 1},
      {kActivation, "NONE"},
  });
  return Identity("RemoveIdentityResampling", resize | pool, x);
}

// -(-x) -> x and not(not(x)) -> x
Rule RemoveDoubleNegation() {
  auto x = wildcard().is_quantized(false);
  auto neg = is_op("tfl.neg"), logical_not = is_op("tfl.logical_not");
  return Identity("RemoveDoubleNegation",
                  neg(neg(x).shared()) | logical_not(logical_not(x).shared()), x);
}

// Whether `constant` is `neutral` for the operator. Between equal 8-bit scales, a factor that is
// off by less than a quarter step over the whole range moves no result, and neither does a zero
// whose scale leaves the kernel's fixed-point sum its precision.
bool IsNeutral(Value constant, double neutral, Node op) {
  const auto value = SplatOf(constant);
  if (!value || !op.type().is_quantized()) return value == neutral;
  if (!IsQuantizedByte(op) || !IsQuantizedByte(constant) || op.is("tfl.div")) return false;
  const float scale = constant.type().quantization()->scales[0];
  if (neutral == 0) return *value == 0 && scale <= 16 * op.type().quantization()->scales[0];
  return std::abs(*value - 1) < 0.25 / 256 && (scale <= 0.125F || scale == 1);
}

// x + 0, x - 0, x * 1, x / 1, x ^ 1, x and true, x or false -> x, or just their fused activation
Rule RemoveNeutralOperand() {
  auto x = wildcard();
  auto c = is_constant() | is_op("tfl.dequantize").shared();
  auto with_zero = is_op({"tfl.add", "tfl.logical_or"})(x, c) | is_op("tfl.sub")(x, c);
  auto with_one = is_op({"tfl.mul", "tfl.logical_and"})(x, c) | is_op({"tfl.div", "tfl.pow"})(x, c);
  return Rule(
      "RemoveNeutralOperand", with_zero | with_one,
      [=](const Match& match, Edit& edit) -> Outcome {
        const Node op = match.root();
        if (!IsNeutral(match[c], match.has(with_one) ? 1 : 0, op)) {
          return Decline("the constant is not neutral");
        }
        if (Enlarges(match[c], match[x])) return Decline("the constant enlarges x");
        if (HasNoActivation(op)) return Forward(edit, op, match[x]);
        const Activation* activation = ActivationFor(FusedBounds(op).value_or(Bounds()));
        if (!activation || !IsFloat32(op)) return Decline("it has a fused activation");
        return ReplaceByOp(edit, op, activation->op, {match[x]});
      },
      kLocal);
}

// reduce(x) over axes of size 1 -> x or reshape(x)
Rule RemoveUnitReduction() {
  auto x = wildcard();
  auto arithmetic = moves(is_op({"tfl.mean", "tfl.sum", "tfl.reduce_prod"}), x).is_quantized(false);
  auto choice =
      moves(is_op({"tfl.reduce_max", "tfl.reduce_min", "tfl.reduce_any", "tfl.reduce_all"}), x);
  return Rule("RemoveUnitReduction", arithmetic | choice,
              [=](const Match& match, Edit& edit) -> Outcome {
                const Node root = match.root();
                const auto axes = ReducedAxes(root);
                const auto is_unit = [&](int64_t axis) { return match[x].shape()[axis] == 1; };
                if (!axes || axes->empty() || !std::ranges::all_of(*axes, is_unit)) {
                  return Decline("it reduces more than one element");
                }
                if (root.attr("keep_dims").as_bool()) return Forward(edit, root, match[x]);
                if (!IsSettledByCount(root.type().shape())) return Decline("the shape is dynamic");
                return Forward(edit, root, Reshape(edit, match[x], root.type().shape()));
              });
}

// select(true, a, b) -> a and select(false, a, b) -> b
Rule ResolveConstantSelect() {
  auto condition = is_constant();
  auto a = wildcard(), b = wildcard();
  return Rule("ResolveConstantSelect", is_op({"tfl.select", "tfl.select_v2"})(condition, a, b),
              [=](const Match& match, Edit& edit) -> Outcome {
                const auto truth = SplatOf(match[condition]);
                if (!truth) return Decline("the condition is mixed");
                const Value taken = match[*truth != 0 ? a : b], other = match[*truth != 0 ? b : a];
                if (match.root().is("tfl.select_v2") &&
                    (Enlarges(other, taken) || Enlarges(match[condition], taken))) {
                  return Decline("the branch is broadcast");
                }
                return Forward(edit, match.root(), taken);
              });
}

// select(not(c), a, b) -> select(c, b, a)
Rule SwapNegatedSelect() {
  auto c = wildcard(), a = wildcard(), b = wildcard();
  return Rule("SwapNegatedSelect",
              is_op({"tfl.select", "tfl.select_v2"})(is_op("tfl.logical_not")(c).shared(), a, b),
              [=](const Match& match, Edit& edit) {
                const Node select = match.root();
                return ReplaceByClone(edit, select, select, {match[c], match[b], match[a]});
              });
}

// arg_max(softmax(x)) -> arg_max(x), along the last axis
Rule SkipSoftmaxBeforeArgMax() {
  auto x = wildcard().has_dtype(DType::kFloat32);
  auto softmax = is_op("tfl.softmax")(x).where(
      "increasing", [](Node node) { return node.attr("beta").as_float() > 0; });
  return Rule(
      "SkipSoftmaxBeforeArgMax",
      is_op("tfl.arg_max")(softmax | is_op("tfl.log_softmax")(x), is_constant()),
      [=](const Match& match, Edit& edit) -> Outcome {
        const Node root = match.root();
        if (ReducedAxes(root) != Dims{match[x].rank() - 1}) return Decline("not the last axis");
        return ReplaceByClone(edit, root, root, WithOperand(root, 0, match[x]));
      },
      kRounding);
}

}  // namespace

Pass RemoveNoOps() {
  return {
      .name = "RemoveNoOps",
      .index = 112,
      .description = "Removes operators that give back their operand, such as x + 0",
      .stages = {Guarded({RemoveIdentityConversion(), RemoveFullSlice(), RemoveIdentityGather(),
                          RemoveSinglePart(), RemoveEmptyGrowth(), RemoveIdentityResampling(),
                          RemoveDoubleNegation(), RemoveNeutralOperand(), RemoveUnitReduction(),
                          ResolveConstantSelect(), SwapNegatedSelect(),
                          SkipSoftmaxBeforeArgMax()})},
  };
}

}  // namespace graft::patterns::tfl
