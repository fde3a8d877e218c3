// Rewrites that hold only for inputs that the user vouches for.

#include "graft/eval/tensors.h"
#include "graft/ir/status.h"
#include "tflite/families.h"

namespace graft::patterns::tfl {
namespace {

// The kernel of L2_NORMALIZATION divides by no norm below the root of this.
constexpr double kLeastSumOfSquares = 1e-12;

// x[(i + n) mod n] and x[i < 0 ? i + n : i] -> x[i]
Rule DropIndexGuard() {
  auto x = wildcard(), i = wildcard();
  auto n = is_constant(), modulus = is_constant(), zero = is_constant(0);
  auto raised = is_op("tfl.add")(i, n).where("unclamped", HasNoActivation);
  auto wrapped = is_op("tfl.floor_mod")(raised, modulus);
  auto chosen = is_op({"tfl.select", "tfl.select_v2"})(is_op("tfl.less")(i, zero), raised, i);
  auto guarded = wrapped | chosen;
  auto indices = guarded | reshape(guarded);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    if (root.is("tfl.gather_nd") && root.operand(1).shape()[-1] != 1) {
      return Decline("it indexes several axes");
    }
    const double extent = match[x].shape()[root.attr("axis").as_int()];
    for (const ConstantPattern& constant : {n, modulus, zero}) {
      if (!match.has(constant)) continue;
      const bool fits = match[constant] == match[zero] || SplatOf(match[constant]) == extent;
      if (!fits || Enlarges(match[constant], match[i])) return Decline("it is no mere guard");
    }
    Value plain = match[i];
    if (const Node outer = match[indices]; outer != match[guarded]) {
      plain = CloneAs(edit, outer, WithOperand(outer, 0, plain), outer.type().shape());
    }
    return ReplaceByClone(edit, root, root, {match[x], plain});
  };
  return Rule("DropIndexGuard", is_op({"tfl.gather", "tfl.gather_nd"})(x, indices), rewrite,
              kLossy);
}

// fully_connected(one_hot(i), w) -> wᵀ[i]
Rule OneHotToLookup() {
  auto i = wildcard();
  auto w = is_constant().has_dtype(DType::kFloat32).has_rank(2);
  auto bias = maybe(is_constant().has_dtype(DType::kFloat32).has_rank(1));
  auto one_hot = is_op("tfl.one_hot")(i, is_constant(), is_constant(1), is_constant(0));
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const int rank = match[one_hot].type().rank();
    if (NormalizeAxis(match[one_hot].attr("axis").as_int(), rank) != rank - 1 ||
        match[one_hot].type().shape()[-1] != match[w].shape()[1] ||
        match.root().type().rank() != rank) {
      return Decline("the product does not run along the new axis");
    }
    GRAFT_ASSIGN_OR_RETURN(Tensor table, eval::Transpose(match[w].tensor(), Dims{1, 0}));
    if (match[bias]) {
      GRAFT_ASSIGN_OR_RETURN(table, eval::Add(table, match[bias]->tensor()));
    }
    return ReplaceByOp(edit, match.root(), "tfl.gather", {edit.Constant(table), match[i]});
  };
  return Rule("OneHotToLookup",
              is_op("tfl.fully_connected")(one_hot, w, bias).has_attr(kActivation, "NONE"), rewrite,
              kLossy);
}

// x / √sum(x²) -> l2_normalization(x), with or without a tiny floor under the norm
Rule RecognizeUnflooredNormalization() {
  auto x = wildcard();
  auto tiny = is_constant(0, 2 * kLeastSumOfSquares).has_dtype(DType::kFloat32);
  const auto floored = [&](const Pattern& norm) {
    return norm | arithmetic(Arithmetic::kMaximum, norm, tiny) | add(norm, tiny);
  };
  auto squares = floored(over_last_axis(Reduce::kSum, squared(x)));
  return Equation("RecognizeUnflooredNormalization",
                  mul(x, arithmetic(Arithmetic::kRsqrt, squares)) |
                      divide(x, floored(arithmetic(Arithmetic::kSqrt, squares))),
                  arithmetic(Arithmetic::kL2Normalization, x), kLossy);
}

}  // namespace

Pass AssumeOrdinaryInputs() {
  return {
      .name = "AssumeOrdinaryInputs",
      .index = 133,
      .description = "Simplifies on your word that indices are in range and norms above 1e-6",
      .stages = {ForTflite(
          {DropIndexGuard(), OneHotToLookup(), RecognizeUnflooredNormalization()})},
  };
}

}  // namespace graft::patterns::tfl
