// Chains of arithmetic with constants, and of reductions.

#include <cmath>
#include <optional>
#include <vector>

#include "generic/passes.h"
#include "graft/eval/tensors.h"
#include "graft/ir/status.h"

namespace graft::patterns {
namespace {

constexpr int64_t kMaxExpandedBytes = int64_t{64} << 20;

// (x * a + b) * c + d -> x * (a * c) + (b * c + d), wherever that takes fewer operators
Rule MergeAffineChain() {
  auto links =
      repeated(wildcard(), [](const ValuePattern& x) -> Pattern { return affine(x); }, 1, 2);
  auto last = affine(links);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const std::vector<Value> chain = match[links];
    std::optional<Affine> map = match[last];
    for (auto link = chain.rbegin(); map && link != chain.rend(); ++link) {
      const Clamped<Affine> first = *AffineOf(link->node());
      if (!first.clamp.is_open()) return Decline("a clamp is in the way");
      map = Compose(first, *map);
    }
    if (!map) return Decline("a constant would overflow, vanish or grow");
    const Value x = map->input, scale = edit.Constant(map->scale),
                shift = edit.Constant(map->shift);
    const auto finish = [&](Arithmetic::Kind kind, Value a, Value b) {
      return edit.Replace(match.root().result(),
                          Build(edit, Clamped<Arithmetic>{{kind, {a, b}}, match[last].clamp}));
    };
    if (!map->shifts()) return finish(kMultiply, x, scale);
    if (!map->scales()) return finish(kAdd, x, shift);
    if (map->scale.splat() == -1) return finish(kSubtract, shift, x);
    if (chain.size() == 1) return Decline("it takes two operators");
    return finish(kAdd, Build(edit, Arithmetic{kMultiply, {x, scale}}), shift);
  };
  return Rule("MergeAffineChain", last, rewrite, kLocalRounding);
}

// x / c -> x * (1 / c)
Rule DivideToMultiply() {
  auto x = wildcard();
  auto c = is_constant().has_dtype(DType::kFloat32);
  auto quotient = or_clamped<Arithmetic>(op_for<Arithmetic>({kDivide})(x, c));
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    // The bound on growth would decline this too, but only after each user had read all of it.
    if (std::ssize(match[c].tensor().bytes()) > 2 * kHarmlessBytes && !match[c].has_one_use()) {
      return Decline("a large divisor that others share would be copied");
    }
    const Tensor inverse =
        MapNumbers(match[c].tensor(), [](double divisor) { return 1 / divisor; });
    if (!AllNumbers(inverse, IsNormal)) return Decline("a reciprocal is not a normal number");
    const bool exact = AllNumbers(match[c].tensor(), [](double value) {
      int exponent = 0;
      return std::abs(std::frexp(value, &exponent)) == 0.5;
    });
    const Clamped<Arithmetic> product = {{kMultiply, {match[x], edit.Constant(inverse)}},
                                         match[quotient].clamp};
    return edit.Replace(match.root(), Build(edit, product),
                        exact ? Exactness::kExact : Exactness::kRounding);
  };
  return Rule("DivideToMultiply", quotient, rewrite, kRounding);
}

// 0 - x -> -x
Rule SubtractionToNegation() {
  auto x = wildcard();
  return Equation("SubtractionToNegation", sub(scalar(0), x), arithmetic(kNegate, x), kLocal);
}

// a + (-b) -> a - b and a - (-b) -> a + b
Rule AbsorbNegation() {
  auto a = wildcard(), b = wildcard();
  auto sum =
      or_clamped<Arithmetic>(op_for<Arithmetic>({kAdd, kSubtract})(a, arithmetic(kNegate, b)));
  return Rule(
      "AbsorbNegation", sum,
      [=](const Match& match, Edit& edit) {
        const Arithmetic other = {match[sum].kind == kAdd ? kSubtract : kAdd, {match[a], match[b]}};
        return edit.Replace(match.root(),
                            Build(edit, Clamped<Arithmetic>{other, match[sum].clamp}));
      },
      kLocal);
}

// mean(mean(x, a), b) -> mean(x, a ∪ b), and the same for other reductions
Rule MergeReductions() {
  auto inner = is_a<Reduce>({Reduce::kSum, Reduce::kMean}).has_dtype(DType::kFloat32) |
               is_a<Reduce>({Reduce::kMaximum, Reduce::kMinimum});
  auto outer = is_a<Reduce>(inner);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const std::optional<Reduce> both = Compose(match[inner], match[outer]);
    if (!both) return Decline("the reductions differ");
    return edit.Replace(match.root(), Build(edit, *both),
                        both->kind <= Reduce::kMean ? Exactness::kRounding : Exactness::kExact);
  };
  return Rule("MergeReductions", outer, rewrite, kLocalRounding);
}

// op(x, c) -> op(x, broadcast(c))
Rule ExpandConstant() {
  auto c = is_constant();
  auto op = op_for<Arithmetic>(
      {kAdd, kSubtract, kMultiply, kDivide, kMaximum, kMinimum, kSquaredDifference});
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
  Stage stage = Guarded({ExpandConstant()});
  stage.max_growth.reset();
  return {
      .name = "ExpandBroadcastConstants",
      .index = 134,
      .description =
          "Gives constant operands their full shape, for back ends that cannot broadcast",
      .stages = {stage},
  };
}

}  // namespace graft::patterns
