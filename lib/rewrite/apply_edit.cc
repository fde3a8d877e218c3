// Commits outside any rule.

#include <algorithm>
#include <vector>

#include "graft/ir/status.h"
#include "graft/rewrite/edit.h"
#include "lib/rewrite/change.h"
#include "lib/rewrite/commit.h"
#include "lib/rewrite/effects.h"
#include "lib/rewrite/keeper.h"
#include "lib/rewrite/supervisor.h"
#include "lib/support/strings.h"

namespace graft {
namespace {

using internal::Draft;
using internal::Supervisor;

absl::Status Apply(Draft& draft, internal::Committer& committer) {
  if (committer.Apply(0)) draft.Clear();
  return draft.status;
}

// Shows `commit` to the observers around `apply`, unless the pipeline's options rule it out.
absl::Status Supervise(Supervisor& supervisor, const Commit& commit, auto apply) {
  const RewriteOptions& options = supervisor.options;
  RuleReport& counts = supervisor.report.rules.front();
  if (commit.exactness > options.allow) {
    ++counts.declined;
    return absl::OkStatus();
  }
  for (Observer* observer : options.observers) {
    const Outcome outcome = observer->BeforeCommit(commit);
    if (outcome.accepted()) continue;
    ++counts.declined;
    return outcome.status();
  }
  if (supervisor.remaining() == 0) {
    supervisor.report.reached_max_rewrites = true;
    return absl::OkStatus();
  }
  GRAFT_RETURN_IF_ERROR(apply());
  ++counts.accepted, ++counts.commits, ++supervisor.report.commits;
  counts.exactness = std::max(counts.exactness, commit.exactness);
  for (Observer* observer : options.observers) GRAFT_RETURN_IF_ERROR(observer->AfterCommit(commit));
  return absl::OkStatus();
}

Supervisor* StartSupervised(const Graph& graph) {
  Supervisor* const supervisor = graph.storage().supervisor;
  if (supervisor != nullptr) {
    for (Observer* observer : supervisor->options.observers) observer->BeforeRun(graph);
  }
  return supervisor;
}

absl::Status CheckOrder(const Graph& graph, std::span<const Node> operators) {
  if (std::ssize(operators) != graph.storage().operators.size) {
    return Invalid("the order lists ", operators.size(), " of ", graph.storage().operators.size,
                   " operators");
  }
  std::vector<bool> has_run(graph.id_limit());
  internal::Effects effects;
  Node latest_effect;
  for (const Node node : operators) {
    if (!graph.storage().Owns(node) || !node.is_operator() || has_run[node.id()]) {
      return Invalid(Label(node), " is listed twice, or is no operator of this graph");
    }
    for (const Value operand : node.operands()) {
      if (!operand.node().is_operator() || has_run[operand.node().id()]) continue;
      return Invalid(Label(node), " would run before its operand ", Label(operand));
    }
    has_run[node.id()] = true;
    if (!effects.Of(node)) continue;
    if (latest_effect && node.is_before(latest_effect)) {
      return Invalid(Label(node), " would move across ", Label(latest_effect),
                     ", and both have effects");
    }
    latest_effect = node;
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ApplyEdit(Graph& graph, const std::function<Outcome(Edit&)>& stage) {
  Supervisor* const supervisor = StartSupervised(graph);
  Context context;
  Draft draft(graph.storage(), context);
  Edit edit(draft);
  const Outcome outcome = stage(edit);
  GRAFT_RETURN_IF_ERROR(draft.mistake);
  if (draft.is_abandoned()) return absl::OkStatus();
  if (!outcome.accepted()) return outcome.status();
  if (!draft.status.ok() || !ChangesAnything(draft)) return draft.status;
  if (graph.storage().table().has_checks) {
    internal::Keeper keeper(draft);
    keeper.Survey(nullptr);
    GRAFT_RETURN_IF_ERROR(keeper.FindFault());
  }
  internal::Agenda no_sweep(graph.storage());
  internal::Committer committer(draft, no_sweep);
  if (supervisor == nullptr) return Apply(draft, committer);
  const Rule& rule = supervisor->rule;
  Commit commit = {
      graph, rule, outcome.exactness().value_or(rule.options().exactness), {}, "the graph", {}, {}};
  committer.Describe(commit);
  return Supervise(*supervisor, commit, [&] {
    GRAFT_RETURN_IF_ERROR(Apply(draft, committer));
    committer.Conclude(commit);
    return absl::OkStatus();
  });
}

absl::Status Reorder(Graph& graph, std::span<const Node> operators) {
  GRAFT_RETURN_IF_ERROR(CheckOrder(graph, operators));
  if (std::ranges::is_sorted(operators, &Node::is_before)) return absl::OkStatus();
  const auto apply = [&] {
    internal::Storage& storage = graph.storage();
    for (const Node node : operators) {
      storage.RemoveOperator(storage[node.id()]);
      storage.InsertOperator(node.id(), 0);
    }
    ++storage.version;
    storage.is_edited = true;
    return absl::OkStatus();
  };
  Supervisor* const supervisor = StartSupervised(graph);
  if (supervisor == nullptr) return apply();
  Commit commit = {graph, supervisor->rule, Exactness::kExact, {}, "the graph", {}, {}};
  commit.changed.assign(operators.begin(), operators.end());
  return Supervise(*supervisor, commit, apply);
}

}  // namespace graft
