// Applies one rule set to one graph.

#ifndef GRAFT_LIB_REWRITE_DRIVER_H_
#define GRAFT_LIB_REWRITE_DRIVER_H_

#include "absl/status/status.h"
#include "graft/ir/graph.h"
#include "graft/rewrite/context.h"
#include "graft/rewrite/rewrite.h"
#include "graft/rewrite/rule.h"

namespace graft::internal {

// Adds to `report`, which has an entry for each rule.
absl::Status Drive(Graph& graph, const RuleSet& rules, const RewriteOptions& options,
                   Context& context, Report& report);

}  // namespace graft::internal

#endif  // GRAFT_LIB_REWRITE_DRIVER_H_
