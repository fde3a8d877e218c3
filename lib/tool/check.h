// --run-after-optimize and --verify.

#ifndef GRAFT_LIB_TOOL_CHECK_H_
#define GRAFT_LIB_TOOL_CHECK_H_

#include "absl/status/status.h"
#include "graft/ir/module.h"
#include "graft/pass/pipeline.h"
#include "lib/support/system.h"
#include "lib/tool/console.h"
#include "lib/tool/flags.h"
#include "lib/tool/runtimes.h"

namespace graft::tool {

// Says which interpreter ran and what it found. A check that cannot be made, as when the original
// does not run either, is a warning unless the flags are strict.
absl::Status CheckResult(const Original& original, const Module& after,
                         const PipelineReport& report, const Flags& flags, Console& console);

}  // namespace graft::tool

#endif  // GRAFT_LIB_TOOL_CHECK_H_
