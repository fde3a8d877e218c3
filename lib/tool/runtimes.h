// Runs models on the real LiteRT or TFLite Micro, each in a Python child process. That keeps them
// out of the build, and makes a crash of the runtime just a failed check.

#ifndef GRAFT_LIB_TOOL_RUNTIMES_H_
#define GRAFT_LIB_TOOL_RUNTIMES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graft/eval/compare.h"
#include "graft/ir/module.h"
#include "lib/support/system.h"
#include "lib/tool/flags.h"

namespace graft::tool {

struct RuntimeJob {
  // `original` writes the file that `before` was read from.
  const Module& before;
  ByteSource original;
  const Module& after;
  // Without `verify`, `before` runs only to find out whom to blame.
  const Flags& flags;
};

// An entry per output of `before`, if they are compared. kNotFound means that the runtime is not
// installed, kFailedPrecondition that `before` does not run in time, and kAborted that only `after`
// fails.
absl::StatusOr<std::vector<eval::OutputDifference>> RunOnRuntime(const RuntimeJob& job);

}  // namespace graft::tool

#endif  // GRAFT_LIB_TOOL_RUNTIMES_H_
