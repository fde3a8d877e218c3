// What only ONNX has: graft::onnx_patterns.

#ifndef GRAFT_PATTERNS_ONNX_H_
#define GRAFT_PATTERNS_ONNX_H_

#include "absl/status/status.h"
#include "graft/pass/pass.h"
#include "graft/patterns/generic.h"

#pragma GCC visibility push(default)
namespace graft::patterns {

// Adds passes, and rules to the generic passes, which must be registered already.
absl::Status RegisterOnnxPasses(PassRegistry& registry);

}  // namespace graft::patterns
#pragma GCC visibility pop

#endif  // GRAFT_PATTERNS_ONNX_H_
