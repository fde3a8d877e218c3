// Chains of arithmetic with constants, and of reductions.

#include <cmath>
#include <optional>
#include <vector>

#include "generic/support.h"
#include "graft/eval/tensors.h"
#include "graft/ir/status.h"
#include "tflite/affine.h"
#include "tflite/builders.h"
#include "tflite/families.h"
#include "tflite/guards.h"
#include "tflite/stage.h"
#include "tflite/syntax.h"

namespace graft::patterns::tfl {
namespace {

constexpr int64_t kMaxExpandedBytes = int64_t{64} << 20;

// (x * a + b) * c + d -> x * (a * c) + (b * c + d), wherever that takes fewer operators
Rule MergeAffineChain() {
  auto x = wildcard();
  auto link = [](const ValuePattern& operand) -> Pattern {
    return affine(operand).where("unclamped", HasNoActivation);
  };
  auto links = repeated(x, link, 1, 2);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    std::vector<Value> chain = match[links];
    chain.push_back(match.root());
    std::optional<Affine> map = AffineOf(chain.front().node());
    for (size_t i = 1; map && i < chain.size(); ++i) map = map->Then(*AffineOf(chain[i].node()));
    if (!map) return Decline("a constant would overflow, vanish or grow");
    const Node root = match.root();
    const Attrs clamp =
        HasNoActivation(root) ? Attrs() : Attrs{{kActivation, root.attr(kActivation)}};
    const Value scale = edit.Constant(map->scale), shift = edit.Constant(map->shift);
    if (!map->shifts()) return ReplaceByOp(edit, root, "tfl.mul", {match[x], scale}, clamp);
    if (!map->scales()) return ReplaceByOp(edit, root, "tfl.add", {match[x], shift}, clamp);
    if (map->scale.splat() == -1)
      return ReplaceByOp(edit, root, "tfl.sub", {shift, match[x]}, clamp);
    if (chain.size() == 2) return Decline("it takes two operators");
    const Value scaled = edit.Op("tfl.mul", {match[x], scale}, {}, root.type());
    return ReplaceByOp(edit, root, "tfl.add", {scaled, shift}, clamp);
  };
  return Rule("MergeAffineChain", affine(links), rewrite, kLocalRounding);
}

// x / c -> x * (1 / c)
Rule DivideToMultiply() {
  auto x = wildcard();
  auto c = is_constant().has_dtype(DType::kFloat32);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    // The bound on growth would decline this too, but only after each user had read all of it.
    if (std::ssize(match[c].tensor().bytes()) > 2 * kHarmlessBytes && !match[c].has_one_use()) {
      return Decline("a large divisor that others share would be copied");
    }
    const Tensor inverse = MapFloats(match[c].tensor(), [](float divisor) { return 1 / divisor; });
    if (!AllFloats(inverse, [](float value) { return std::isnormal(value); })) {
      return Decline("a reciprocal is not a normal number");
    }
    ReplaceByOp(edit, match.root(), "tfl.mul", {match[x], edit.Constant(inverse)},
                {{kActivation, match.root().attr(kActivation)}});
    const auto is_power_of_two = [](float value) {
      int exponent = 0;
      return std::abs(std::frexp(value, &exponent)) == 0.5F;
    };
    const bool exact = AllFloats(match[c].tensor(), is_power_of_two);
    return Accept(exact ? Exactness::kExact : Exactness::kRounding);
  };
  return Rule("DivideToMultiply", is_op("tfl.div")(x, c), rewrite, kRounding);
}

// 0 - x -> -x
Rule SubtractionToNegation() {
  auto x = wildcard(), zero = scalar(0);
  return Rule(
      "SubtractionToNegation", sub(zero, x),
      [=](const Match& match, Edit& edit) -> Outcome {
        if (Enlarges(match[zero], match[x])) return Decline("the constant enlarges x");
        return ReplaceByOp(edit, match.root(), "tfl.neg", {match[x]});
      },
      kLocal);
}

// a + (-b) -> a - b and a - (-b) -> a + b
Rule AbsorbNegation() {
  auto a = wildcard(), b = wildcard();
  auto minus_b = unary("tfl.neg", b);
  return Rule("AbsorbNegation", is_op({"tfl.add", "tfl.sub"})(a, minus_b),
              [=](const Match& match, Edit& edit) {
                const Node root = match.root();
                return ReplaceByOp(edit, root, root.is("tfl.add") ? "tfl.sub" : "tfl.add",
                                   {match[a], match[b]}, {{kActivation, root.attr(kActivation)}});
              });
}

// mean(mean(x, a), b) -> mean(x, a ∪ b), and the same for other reductions
Rule MergeReductions() {
  auto x = wildcard();
  auto inner = is_op({"tfl.mean", "tfl.sum"})(x, is_constant()).has_dtype(DType::kFloat32) |
               moves(is_op({"tfl.reduce_max", "tfl.reduce_min"}), x);
  auto outer = moves(is_op({"tfl.mean", "tfl.sum", "tfl.reduce_max", "tfl.reduce_min"}), inner);
  return Rule(
      "MergeReductions", outer,
      [=](const Match& match, Edit& edit) {
        const Node root = match.root();
        const bool sums = root.is("tfl.mean") || root.is("tfl.sum");
        return WithExactness(ReduceOnce(edit, match[inner], root),
                             sums ? Exactness::kRounding : Exactness::kExact);
      },
      kRounding);
}

// op(x, c) -> op(x, broadcast(c))
Rule ExpandConstant() {
  auto c = is_constant();
  auto op = is_op({"tfl.add", "tfl.sub", "tfl.mul", "tfl.div", "tfl.maximum", "tfl.minimum",
                   "tfl.squared_difference"});
  return Rule(
      "ExpandConstant", op.commutative()(wildcard(), c).has_static_shape(),
      [=](const Match& match, Edit& edit) -> Outcome {
        const Node root = match.root();
        const Shape& shape = root.type().shape();
        if (match[c].shape() == shape) return Decline("it has the full shape");
        if (root.type().byte_size() > kMaxExpandedBytes) return Decline("it is too large");
        GRAFT_ASSIGN_OR_RETURN(const Tensor full, eval::BroadcastTo(match[c].tensor(), shape));
        const int side = root.operand(1) == match[c] ? 1 : 0;
        return ReplaceByClone(edit, root, root, WithOperand(root, side, edit.Constant(full)));
      });
}

}  // namespace

Pass SimplifyArithmetic() {
  return {
      .name = "SimplifyArithmetic",
      .index = 119,
      .description = "Merges chains of float arithmetic with constants, and chains of reductions",
      .stages = {Guarded({MergeAffineChain(), DivideToMultiply(), SubtractionToNegation(),
                          AbsorbNegation(), MergeReductions()})},
  };
}

Pass ExpandBroadcastConstants() {
  return {
      .name = "ExpandBroadcastConstants",
      .index = 134,
      .description =
          "Gives constant operands their full shape, for back ends that cannot broadcast",
      .stages = {AllowingGrowth(Guarded({ExpandConstant()}))},
  };
}

}  // namespace graft::patterns::tfl
