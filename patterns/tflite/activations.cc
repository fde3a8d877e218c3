// Clamps, fused into the operator before them.

#include <algorithm>

#include "tflite/families.h"

namespace graft::patterns::tfl {
namespace {

constexpr int kMaxMovesBetween = 3;

// CONCATENATION and L2_NORMALIZATION have the attribute too, but their kernels refuse or ignore it,
// as Micro's does for an int32 ADD.
NodePattern fusable() {
  return is_op({"tfl.conv_2d", "tfl.depthwise_conv_2d", "tfl.transpose_conv", "tfl.fully_connected",
                "tfl.average_pool_2d", "tfl.max_pool_2d", "tfl.add", "tfl.sub", "tfl.mul",
                "tfl.div"})
      .where("able to clamp", [](Node node) {
        const bool quantized = node.type().is_quantized() && BitWidth(node.type().dtype()) <= 16;
        return IsFloat32(node) || quantized;
      });
}

// clamp(op(x)) -> op(x) with a fused activation, also across reshapes and transposes
Rule FuseActivation() {
  auto op = extract<FusedBounds>(fusable(), "fused with a clamp, if at all");
  auto chain = repeated(
      op, [](const ValuePattern& x) -> Pattern { return reshape(x) | is_a<Transpose>(x); }, 0,
      kMaxMovesBetween);
  auto limit = clamp(chain);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Node node = match[op.node()];
    const auto both = ActivationFor(match[op].Then(match[limit].bounds), node.type());
    if (!both) return Decline("no fused activation clamps so");
    Value value = CloneAs(edit, node, node.operands(), node.type().shape(), {{kActivation, *both}});
    for (const Value moved : match[chain]) value = MoveAgain(edit, moved.node(), value);
    return edit.Replace(match.root(), value);
  };
  return Rule("FuseActivation", limit, rewrite, {.priority = 1, .is_local = true});
}

// x * 0 -> x * [0, 0, ...], and the same for 0 / x
// XNNPACK takes the result for a single zero, even behind further operators, and then drops the
// broadcast of a MAXIMUM or MINIMUM that follows. Any rewrite may bring the two together.
Rule WidenZeroFactor() {
  auto x = wildcard(), zero = scalar(0);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    const Shape& shape = root.type().shape();
    const auto* least = std::ranges::min_element(
        shape.dims(), {}, [](int64_t size) { return size > 1 ? size : INT64_MAX; });
    if (least == shape.dims().end() || *least <= 1) return Decline("no axis is known to be longer");
    Dims dims(std::max<int64_t>(shape.dims().end() - least, match[zero].rank()), 1);
    dims.end()[least - shape.dims().end()] = *least;
    const Value zeros = edit.Constant(Tensor::FromInts({DType::kFloat32, dims}, Dims{0}));
    return ReplaceByClone(edit, root, root,
                          WithOperand(root, root.operand(0) == match[zero] ? 0 : 1, zeros));
  };
  return Rule("WidenZeroFactor", is_op("tfl.mul")(x, zero) | is_op("tfl.div")(zero, x), rewrite,
              kLocal);
}

}  // namespace

std::vector<Stage> ActivationStages() {
  Stage zeros = ForTflite({WidenZeroFactor()});
  zeros.needs = {"tfl.maximum", "tfl.minimum"};
  zeros.joins_previous = false;
  return {ForTflite({FuseActivation()}), zeros};
}

}  // namespace graft::patterns::tfl
