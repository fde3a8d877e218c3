// The passes that come with Graft. docs/passes.md lists them.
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

namespace graft::patterns {

// Registers the passes of every dialect. A pass runs only on modules whose dialect it is for.
absl::Status RegisterPasses(PassRegistry& registry);

// The passes of `--optimize`, for all dialects, in order.
std::vector<std::string> OptimizePasses();

// What `--optimize` does. Whatever the options say, it repeats until nothing changes, leaves out
// the passes of other dialects, and allows nothing less exact than `kRounding`. ShapeInference
// joins the passes if the options give it input shapes. Unless the options name targets, it keeps
// each built-in one that accepts the module. If built-in passes fail to settle, that is a warning.
absl::StatusOr<PipelineReport> Optimize(Module& module, const PipelineOptions& options = {});
// The same with other passes, from a registry that `RegisterPasses` has filled.
absl::StatusOr<PipelineReport> Optimize(Module& module, const PassRegistry& registry,
                                        std::vector<std::string> passes,
                                        const PipelineOptions& options = {});

}  // namespace graft::patterns

#endif  // GRAFT_PATTERNS_PASSES_H_
