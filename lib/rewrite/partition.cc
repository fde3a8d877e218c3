#include "graft/rewrite/partition.h"

#include <utility>
#include <vector>

#include "graft/ir/status.h"
#include "lib/pattern/search.h"
#include "lib/rewrite/copy.h"
#include "lib/rewrite/outline.h"
#include "lib/support/strings.h"

namespace graft {
namespace {

Outcome OutlineMatch(const PartitionOptions& options, const Match& match, Edit& edit) {
  if (edit.graph().attrs().Find(internal::kPartitionAttr) != nullptr) {
    return Decline("the graph is the body of a partition");
  }
  if (options.check) {
    if (Outcome verdict = options.check(match); !verdict.accepted()) return verdict;
  }
  std::vector<Node> nodes = match.covered();
  if (nodes.empty()) return Decline("the match covers no operator");
  const internal::Bindings& bindings = internal::Search::BindingsOf(match);
  bindings.ForEach([&](internal::StepId step, internal::Id id) {
    const Value value = bindings.storage->Make<Value>(id);
    if (options.embed_constants && value.is_constant() &&
        bindings.program->steps[step].kind == internal::Step::Kind::kLeaf) {
      nodes.push_back(value.node());
    }
  });
  return internal::OutlineAt(match.root(), edit, nodes, options);
}

absl::StatusOr<Report> RunRule(Module& module, Rule rule, const RewriteOptions& options) {
  GRAFT_ASSIGN_OR_RETURN(const RuleSet rules,
                         RuleSet::Compile(module.registry(), {std::move(rule)}));
  return Rewrite(module, rules, options);
}

}  // namespace

Rule PartitionRule(const Pattern& pattern, PartitionOptions options) {
  std::string name = Cat("Partition(", options.name, ")");
  return {std::move(name), pattern, [options = std::move(options)](const Match& match, Edit& edit) {
            return OutlineMatch(options, match, edit);
          }};
}

absl::StatusOr<Report> Partition(Module& module, const Pattern& pattern, PartitionOptions options) {
  return RunRule(module, PartitionRule(pattern, std::move(options)), RewriteOptions::Relay());
}

Rule InlineRule(const NodePattern& calls) {
  return {"Inline", calls, [](const Match& match, Edit& edit) -> Outcome {
            const Node call = match.root();
            const Module* module = edit.graph().module();
            if (!call.has(Trait::kCall) || call.op().graph_attrs.empty() || module == nullptr) {
              return Decline("it is not a call of a graph in this module");
            }
            const Graph* callee = module->Find(call.attr(call.op().graph_attrs[0]).as_graph());
            if (callee == nullptr) return Decline("its callee is missing");
            if (callee == &edit.graph()) return Decline("the graph calls itself");
            const Values outputs = edit.Inline(*callee, call.operands());
            if (!edit.status().ok()) return Decline(ToStd(edit.status().message()));
            return edit.Replace(call, outputs);
          }};
}

absl::StatusOr<Report> Inline(Module& module, const NodePattern& calls) {
  internal::Orphans orphans(module);
  GRAFT_ASSIGN_OR_RETURN(Report report, RunRule(module, InlineRule(calls), {}));
  orphans.Remove();
  return report;
}

}  // namespace graft
