// Runs models on the real LiteRT, TFLite Micro or ONNX Runtime, each in a Python child process.
// That keeps them out of the build, and makes a crash of the runtime just a failed check.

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

// The model as it was read.
struct Original {
  const Module& module;
  // Its own bytes or its own path, where a runtime can take those. They show faults of the reader.
  ByteSource file = nullptr;
  std::string path = {};
};

struct RuntimeJob {
  Interpreter runtime;
  const Original& before;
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
