#include "absl/container/flat_hash_set.h"
#include "generic/callers.h"
#include "generic/forward.h"
#include "generic/passes.h"
#include "graft/ir/module.h"

namespace graft::patterns {
namespace {

// if(true, f, g)(x) -> f(x) and if(false, f, g)(x) -> g(x)
Rule InlineTakenBranch() {
  auto condition = is_constant();
  auto arguments = variadic();
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    const auto truth = match[condition].tensor().splat();
    if (!truth || root.op().graph_attrs.size() != 2) return Decline("the choice is not known");
    const GraphRef taken = root.attr(root.op().graph_attrs[*truth != 0 ? 0 : 1]).as_graph();
    if (!HasOneCaller(edit, taken)) return Decline("the branch would stay for other callers");
    const Values results = edit.Inline(*edit.graph().module()->Find(taken), match[arguments]);
    if (!edit.status().ok() || std::ssize(results) != root.num_results()) {
      return Decline("the branch does not fit its caller");
    }
    absl::flat_hash_set<Value> outputs;
    for (int i = 0; i < root.num_results(); ++i) {
      if (!Unify(results[i].type(), root.result(i).type())) return Decline("the types differ");
      if (root.result(i).is_output() &&
          (IsInterface(results[i]) || !outputs.insert(results[i]).second)) {
        return Decline(kKeepsOutputApart);
      }
    }
    return edit.Replace(root, results);
  };
  return {"InlineTakenBranch", is_op(Trait::kConditional)(condition, arguments), rewrite};
}

}  // namespace

Pass InlineConstantBranches() {
  return {
      .name = "InlineConstantBranches",
      .index = 108,
      .description = "Replaces a conditional on a constant by the branch that it takes",
      .stages = {{.rules = {InlineTakenBranch()}}},
      .post_hooks = {"DeadCodeElimination"},
  };
}

}  // namespace graft::patterns
