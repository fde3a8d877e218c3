// The passes that come with Graft. docs/passes.md lists them.
//
// They are written on the public headers alone, so whatever they do, a pass of your own can do.

#ifndef GRAFT_PATTERNS_PASSES_H_
#define GRAFT_PATTERNS_PASSES_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "graft/pass/pass.h"

namespace graft::patterns {

// Registers the passes of every dialect. A pass runs only on modules whose dialect it is for.
absl::Status RegisterPasses(PassRegistry& registry);

// The passes of `--optimize`, for all dialects, in order. Run them with
// `{.skip_other_dialects = true, .repeat = Repeat::kUntilStable, .allow = Exactness::kRounding}`.
std::vector<std::string> OptimizePasses();

}  // namespace graft::patterns

#endif  // GRAFT_PATTERNS_PASSES_H_
