#include <algorithm>

#include "generic/passes.h"
#include "graft/ir/status.h"
#include "graft/patterns/generic.h"
#include "graft/rewrite/meaning.h"

namespace graft::patterns {
namespace {

constexpr int kLastBuiltInIndex = 179;

}  // namespace

// The list runs until it settles, so its order matters only where two passes want the same nodes.
std::vector<std::string> GenericOptimizePasses() {
  return {
      // Find out what is known, and drop what is not needed.
      "DeadCodeElimination",
      "RefineShapes",
      "ConstantPropagation",
      "InlineConstantBranches",
      "SimplifyLoops",
      "RemoveDuplicateConstants",
      "CommonSubexpressionElimination",
      "RemoveNoOps",
      "SimplifyConversions",
      // Formulas are recognized before fusion takes them apart.
      "RecognizeComposites",
      // Layout comes next, as transposes and reshapes stand between operators that could fuse.
      "MoveTransposes",
      "SimplifyReshapes",
      "RemoveRedundantReshapes",
      "SimplifySlices",
      "SimplifyLinearOperators",
      "FoldPadding",
      "FoldIntoWeights",
      "SimplifyArithmetic",
      "FuseActivations",
      // Rules make constants freely. Merging them here leaves the next round only to confirm.
      "RemoveDuplicateConstants",
  };
}

absl::StatusOr<PipelineReport> Optimize(Module& module, const PassRegistry& registry,
                                        std::vector<std::string> passes,
                                        const PipelineOptions& options) {
  const auto is_built_in = [&](const std::string& name) {
    const absl::StatusOr<const Pass*> pass = registry.Find(name);
    return pass.ok() && (*pass)->index <= kLastBuiltInIndex;
  };
  PipelineOptions bounded = options;
  if (std::ranges::all_of(passes, is_built_in)) bounded.must_settle = false;
  if (!bounded.targets) bounded.targets = AcceptingTargets(module);
  if (!options.flags["shape-inference-input-shapes"].as_string().empty()) {
    passes.insert(passes.begin(), "ShapeInference");
  }
  bounded.skip_other_dialects = true;
  bounded.repeat = Repeat::kUntilStable;
  bounded.allow = std::min(options.allow, Exactness::kRounding);
  GRAFT_ASSIGN_OR_RETURN(PipelineReport report, RunPasses(module, registry, passes, bounded));
  if (report.commits > 0) GRAFT_RETURN_IF_ERROR(RenewMemoryPlan(module));
  return report;
}

}  // namespace graft::patterns
