#include "absl/container/flat_hash_set.h"
#include "generic/callers.h"
#include "generic/passes.h"
#include "generic/shape_analysis.h"
#include "graft/ir/module.h"

namespace graft::patterns {
namespace {

absl::flat_hash_set<const Graph*> FindBranchesOfConstants(const Edit& edit, const Module& module) {
  absl::flat_hash_set<const Graph*> branches;
  for (int i = 0; i < module.num_graphs(); ++i) {
    for (const Node node : module.graph(i).operators()) {
      if (!node.has(Trait::kConditional) || node.operand(0).constant() == nullptr) continue;
      for (const GraphRef ref : GraphsIn(node.attrs())) {
        if (HasOneCaller(edit, ref)) branches.insert(module.Find(ref));
      }
    }
  }
  return branches;
}

bool IsBranchOfConstant(const Edit& edit) {
  struct Branches {
    std::optional<absl::flat_hash_set<const Graph*>> graphs;
  };
  auto& branches = edit.context().state<Branches>().graphs;
  const Module* module = edit.graph().module();
  if (!branches && module != nullptr) branches = FindBranchesOfConstants(edit, *module);
  return branches && branches->contains(&edit.graph());
}

// if(true, f, g)(x) -> f(x) and if(false, f, g)(x) -> g(x)
Rule InlineTakenBranch() {
  auto condition = is_constant();
  auto arguments = variadic();
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    const auto truth = match[condition].tensor().splat();
    if (!truth || root.op().graph_attrs.size() != 2) return Decline("the choice is not known");
    // From the outside in, or else each level would copy all those within it.
    if (IsBranchOfConstant(edit)) return Decline("its own graph is to be inlined or dropped");
    const GraphRef taken = root.attr(root.op().graph_attrs[*truth != 0 ? 0 : 1]).as_graph();
    if (!HasOneCaller(edit, taken) || edit.graph().module()->Find(taken) == &edit.graph())
      return Decline("the branch would stay for other callers");
    const Values results = edit.Inline(*edit.graph().module()->Find(taken), match[arguments]);
    if (!edit.status().ok() || std::ssize(results) != root.num_results()) {
      return Decline("the branch does not fit its caller");
    }
    absl::flat_hash_set<Value> outputs;
    for (int i = 0; i < root.num_results(); ++i) {
      if (!Unify(results[i].type(), root.result(i).type())) return Decline("the types differ");
      const bool repeats = root.result(i).is_output() && !outputs.insert(results[i]).second;
      if (repeats || JoinsInterface(root.result(i), results[i])) {
        return Decline("the operator keeps an output apart from an input or another output");
      }
    }
    return edit.Replace(root, results);
  };
  return {"InlineTakenBranch", is_op(Trait::kConditional)(condition, arguments), rewrite};
}

// Whether an operator after `conditional`, in its graph, cannot take the ranks that it then gets.
bool FailsAfter(Node conditional, bool first) {
  bool fails = false;
  const auto note = [&](Value result, const absl::Status& why) -> absl::StatusOr<Shape> {
    fails |= absl::IsInvalidArgument(why) && &result.graph() == &conditional.graph() &&
             result.has_uses() && !MayMean<Concat>(result.node());  // Runtimes skip empty parts.
    return Shape::Unranked();
  };
  return ShapeFacts::Prove(*conditional.graph().module(), {&Value::shape, note, conditional, first})
             .ok() &&
         fails;
}

// if(c, f, g) -> if(true, f, g), where no run that takes g can end. Exporters so squeeze an axis
// "if its size is 1", before an operator that needs it to be gone.
Rule RuleOutFailingBranch() {
  constexpr int kMostTries = 32;  // Each one proves its graph twice.
  struct Tries {
    int count = 0;
  };
  const auto rewrite = [](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    const Value condition = root.operand(0);
    if (condition.is_constant() || !condition.shape().is_static() ||
        edit.graph().module() == nullptr || ++edit.context().state<Tries>().count > kMostTries) {
      return Decline("its condition is known or of no known shape, or too many were tried");
    }
    const bool first = FailsAfter(root, false);
    if (first == FailsAfter(root, true)) return Decline("the branches fare alike");
    edit.SetOperand(root, 0, edit.Constant(Tensor::FromInts(condition.type(), Dims{first})));
    return Accept();
  };
  const auto conditional = is_op(Trait::kConditional | Trait::kTakesSymbols);
  return {"RuleOutFailingBranch",
          conditional.where("of an unknown rank", [](Value value) { return value.rank() < 0; }),
          rewrite};
}

}  // namespace

Pass InlineConstantBranches() {
  return {
      .name = "InlineConstantBranches",
      .index = 108,
      .description =
          "Replaces a conditional on a constant by its branch, and moves constants into graphs",
      .stages = {{.rules = {InlineTakenBranch()}, .repeat = Repeat::kUntilStable, .is_lazy = true},
                 {.rules = {NarrowCaptures(), RuleOutFailingBranch()}, .is_lazy = true}},
      .post_hooks = {"DeadCodeElimination"},
  };
}

}  // namespace graft::patterns
