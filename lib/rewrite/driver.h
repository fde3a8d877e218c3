// Applies one rule set to one graph.

#ifndef GRAFT_LIB_REWRITE_DRIVER_H_
#define GRAFT_LIB_REWRITE_DRIVER_H_

#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "graft/ir/graph.h"
#include "graft/rewrite/context.h"
#include "graft/rewrite/rewrite.h"
#include "graft/rewrite/rule.h"
#include "lib/rewrite/backlog.h"

namespace graft::internal {

// Adds to `report`, which has an entry for each rule. With a bookmark, it looks only at what may
// have changed since the run that left it.
absl::Status Drive(Graph& graph, const RuleSet& rules, const RewriteOptions& options,
                   Context& context, Report& report, Bookmark* bookmark);

// Adds the counts of one run to those of others.
void Accumulate(Report part, Report& sum);

// The error of rules that never settle, told apart from others of its code.
absl::Status Restless(std::string_view message);
bool IsRestless(const absl::Status& status);

// The bookmarks of one rule set, for the graphs of a module. Graphs keep a journal from the first
// run with bookmarks on, until `DropJournals`.
using Bookmarks = absl::flat_hash_map<const Graph*, Bookmark>;
absl::StatusOr<Report> RewriteChanged(Module& module, const RuleSet& rules,
                                      const RewriteOptions& options, Bookmarks* bookmarks);
void DropJournals(Module& module);

}  // namespace graft::internal

#endif  // GRAFT_LIB_REWRITE_DRIVER_H_
