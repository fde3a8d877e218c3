// Clamps: merged with each other, and removed where they do nothing.

#include "generic/passes.h"

namespace graft::patterns {
namespace {

bool IsIdleClamp(Node node) {
  const auto clamp = ClampOf(node);
  return clamp && RangeOf(clamp->input.type()).high <= clamp->bounds.high &&
         LowerBound(clamp->input) >= clamp->bounds.low;
}

// clamp(x) -> x, where x is within the bounds anyway
Rule RemoveIdleClamp() {
  auto x = wildcard();
  // No upper bound of a float is known.
  auto upper = op_for<Arithmetic>({kMinimum}).commutative()(x.is_quantized(), is_constant());
  auto lower = op_for<Arithmetic>({kMaximum}).commutative()(x, is_constant() | floats());
  return Equation("RemoveIdleClamp",
                  (op_for<Clamp>()(x) | lower | upper).where("an idle clamp", IsIdleClamp), x,
                  {.priority = 2});
}

// min(max(x, 0), 6) -> clamp(x, 0, 6)
Rule MergeClamps() {
  auto inner = clamp(wildcard()), outer = clamp(inner);
  return Rule(
      "MergeClamps", outer,
      [=](const Match& match, Edit& edit) {
        const auto [x, bounds] = match[inner];
        return edit.Replace(match.root(), Build(edit, Clamp{x, bounds.Then(match[outer].bounds)}));
      },
      kLocal);
}

// max(x, 0) -> clamp(x, 0, ∞)
Rule MaximumToRelu() {
  auto limit = extract<ClampOf>(op_for<Arithmetic>({kMaximum}), "a clamp");
  return Rule(
      "MaximumToRelu", limit,
      [=](const Match& match, Edit& edit) {
        return edit.Replace(match.root(), Build(edit, match[limit]));
      },
      kLocal);
}

}  // namespace

Pass FuseActivations() {
  return {
      .name = "FuseActivations",
      .index = 110,
      .description = "Merges clamps, and fuses them into their producer where a format can",
      .stages = {Guarded({RemoveIdleClamp(), MergeClamps(), MaximumToRelu()})},
  };
}

}  // namespace graft::patterns
