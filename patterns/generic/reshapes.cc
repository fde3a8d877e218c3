#include "generic/forward.h"
#include "generic/passes.h"

namespace graft::patterns {
namespace {

NodePattern reshapes(const Pattern& x) {
  return is_op(Trait::kReshapes)(x, variadic()).where("a plain change of shape", [](Node node) {
    return !node.has_effects() && SameElements(node.operand(0).type(), node.type());
  });
}

bool SurelySameShape(Value a, Value b) {
  return a.shape() == b.shape() && IsSettledByCount(a.shape());
}

// reshape(x) -> x and reshape(reshape(x)) -> x, where the result has the shape of x
Rule RemoveIdentityReshape() {
  auto x = wildcard();
  return Rule("RemoveIdentityReshape", reshapes(x) | reshapes(reshapes(x).shared()),
              [=](const Match& match, Edit& edit) -> Outcome {
                if (!SurelySameShape(match.root(), match[x])) return Decline("the shape changes");
                return Forward(edit, match.root(), match[x]);
              },
              {.is_local = true});
}

// reshape(reshape(x)) -> reshape(x)
Rule MergeReshapes() {
  auto x = wildcard();
  return Rule("MergeReshapes", reshapes(reshapes(x).shared()),
              [=](const Match& match, Edit& edit) -> Outcome {
                Values operands = match.root().operands();
                operands[0] = match[x];
                const Node merged = edit.Clone(match.root(), operands);
                if (!edit.status().ok() || !SurelySameShape(merged, match.root())) {
                  return Decline("the outer shape depends on the inner one");
                }
                return edit.Replace(match.root(), merged);
              });
}

}  // namespace

Pass RemoveRedundantReshapes() {
  return {
      .name = "RemoveRedundantReshapes",
      .index = 109,
      .description = "Merges chains of reshapes, and removes those that keep the shape",
      .stages = {{.rules = {RemoveIdentityReshape(), MergeReshapes()},
                  .repeat = Repeat::kUntilStable}},
  };
}

}  // namespace graft::patterns
