// Runs models on the real LiteRT interpreter, each in a Python child process. That keeps LiteRT out
// of the build, and makes a crash of the runtime just a failed check.

#ifndef GRAFT_LIB_TOOL_LITERT_H_
#define GRAFT_LIB_TOOL_LITERT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graft/eval/compare.h"
#include "graft/ir/module.h"
#include "lib/support/system.h"

namespace graft::tool {

struct LiteRtJob {
  // `original` writes the file that `before` was read from.
  const Module& before;
  ByteSource original;
  const Module& after;
  // Without this, `before` runs only to find out whom to blame.
  bool compare = false;
};

// An entry per output of `before`, if they are compared. kNotFound means that LiteRT is not
// installed, kFailedPrecondition that `before` does not run, and kAborted that only `after` fails.
absl::StatusOr<std::vector<eval::OutputDifference>> RunOnLiteRt(const LiteRtJob& job);

}  // namespace graft::tool

#endif  // GRAFT_LIB_TOOL_LITERT_H_
