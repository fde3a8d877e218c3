// All the passes that come with Graft. docs/passes.md lists them.
//
// They are written on the public headers alone, so whatever they do, a pass of your own can do.

#ifndef GRAFT_PATTERNS_PASSES_H_
#define GRAFT_PATTERNS_PASSES_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "graft/ir/module.h"
#include "graft/pass/pass.h"
#include "graft/pass/pipeline.h"
#include "graft/patterns/generic.h"  // IWYU pragma: export

#pragma GCC visibility push(default)
namespace graft::patterns {

// Registers the passes of every dialect. A pass runs only on modules whose dialect it is for.
absl::Status RegisterPasses(PassRegistry& registry);

// The passes of `--optimize`, for all dialects, in order.
std::vector<std::string> OptimizePasses();

// What `--optimize` does. generic.h has the same for other passes, and says more.
absl::StatusOr<PipelineReport> Optimize(Module& module, const PipelineOptions& options = {});

}  // namespace graft::patterns
#pragma GCC visibility pop

#endif  // GRAFT_PATTERNS_PASSES_H_
