// The passes that serve every dialect: graft::generic_patterns, which links none.

#ifndef GRAFT_PATTERNS_GENERIC_H_
#define GRAFT_PATTERNS_GENERIC_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "graft/eval/facts.h"
#include "graft/ir/module.h"
#include "graft/pass/pass.h"
#include "graft/pass/pipeline.h"

#pragma GCC visibility push(default)
namespace graft::patterns {

absl::Status RegisterGenericPasses(PassRegistry& registry);

// Those that `--optimize` runs, in order.
std::vector<std::string> GenericOptimizePasses();

// What `--optimize` does, with these passes. Whatever the options say, it repeats until nothing
// changes, leaves out the passes of other dialects, and allows nothing less exact than `kRounding`.
// ShapeInference joins the passes if the options give it input shapes. Unless the options name
// targets, it keeps each one of the dialect that accepts the module. If built-in passes fail to
// settle, that is a warning. A module that came with a memory plan gets a new one.
absl::StatusOr<PipelineReport> Optimize(Module& module, const PassRegistry& registry,
                                        std::vector<std::string> passes,
                                        const PipelineOptions& options = {});

// Those of convolutions, dense layers and matrix products. An unknown dimension counts as 1.
int64_t CountMultiplications(const Module& module);

// For a rule: whether the shape that `value` states follows from the inputs of its module, at every
// size that they can have.
bool HasProvedShape(const Edit& edit, Value value);

// For a rule: what is known of `value`, with symbols for its unknown sizes (see eval/facts.h). They
// come from operators with Trait::kTakesSymbols, and hold within its graph and this run.
eval::Fact SymbolicFactOf(const Edit& edit, Value value);

}  // namespace graft::patterns
#pragma GCC visibility pop

#endif  // GRAFT_PATTERNS_GENERIC_H_
