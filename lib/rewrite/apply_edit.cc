#include <algorithm>

#include "graft/ir/status.h"
#include "graft/rewrite/edit.h"
#include "lib/rewrite/change.h"
#include "lib/rewrite/commit.h"
#include "lib/rewrite/keeper.h"
#include "lib/rewrite/supervisor.h"

namespace graft {
namespace {

using internal::Draft;
using internal::Supervisor;

absl::Status Apply(Draft& draft, internal::Committer& committer) {
  if (committer.Apply(0)) draft.Clear();
  return draft.status;
}

absl::Status ApplySupervised(Draft& draft, internal::Committer& committer, Supervisor& supervisor,
                             Exactness exactness) {
  const RewriteOptions& options = supervisor.options;
  RuleReport& counts = supervisor.report.rules.front();
  if (exactness > options.allow) {
    ++counts.declined;
    return absl::OkStatus();
  }
  Commit commit = {*draft.storage.graph, supervisor.rule, exactness, {}, "the graph", {}, {}};
  committer.Describe(commit);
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
  GRAFT_RETURN_IF_ERROR(Apply(draft, committer));
  ++counts.accepted, ++counts.commits, ++supervisor.report.commits;
  counts.exactness = std::max(counts.exactness, exactness);
  for (Observer* observer : options.observers) GRAFT_RETURN_IF_ERROR(observer->AfterCommit(commit));
  return absl::OkStatus();
}

}  // namespace

absl::Status ApplyEdit(Graph& graph, const std::function<Outcome(Edit&)>& stage) {
  Supervisor* const supervisor = graph.storage().supervisor;
  if (supervisor != nullptr) {
    for (Observer* observer : supervisor->options.observers) observer->BeforeRun(graph);
  }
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
  return ApplySupervised(draft, committer, *supervisor,
                         outcome.exactness().value_or(supervisor->rule.options().exactness));
}

}  // namespace graft
