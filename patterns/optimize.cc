#include <algorithm>

#include "graft/ir/status.h"
#include "graft/patterns/passes.h"
#include "graft/tflite/targets.h"

namespace graft::patterns {

// The list runs until it settles, so its order matters only where two passes want the same nodes.
std::vector<std::string> OptimizePasses() {
  return {
      // Find out what is known, and drop what is not needed.
      "DeadCodeElimination",
      "RefineShapes",
      "ConvertShapeToConstant",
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
      // Relay.
      "RemoveDropout",
      "DynamicToStatic",
      "SimplifyExpr",
      "SimplifyQnn",
      "FoldExplicitPadding",
      "FoldScaleAxis",
      // Rules make constants freely. Merging them here leaves the next round only to confirm.
      "RemoveDuplicateConstants",
  };
}

absl::StatusOr<PipelineReport> Optimize(Module& module, const PipelineOptions& options) {
  PassRegistry passes;
  GRAFT_RETURN_IF_ERROR(RegisterPasses(passes));
  return Optimize(module, passes, OptimizePasses(), options);
}

absl::StatusOr<PipelineReport> Optimize(Module& module, const PassRegistry& registry,
                                        std::vector<std::string> passes,
                                        const PipelineOptions& options) {
  const std::vector<std::string> built_in = OptimizePasses();
  const auto is_built_in = [&](const std::string& name) {
    return std::ranges::count(built_in, name) > 0;
  };
  PipelineOptions bounded = options;
  if (std::ranges::all_of(passes, is_built_in)) bounded.must_settle = false;
  if (!bounded.targets) bounded.targets = tflite::TargetsAccepting(module);
  if (!options.flags["shape-inference-input-shapes"].as_string().empty()) {
    passes.insert(passes.begin(), "ShapeInference");
  }
  bounded.skip_other_dialects = true;
  bounded.repeat = Repeat::kUntilStable;
  bounded.allow = std::min(options.allow, Exactness::kRounding);
  return RunPasses(module, registry, passes, bounded);
}

}  // namespace graft::patterns
