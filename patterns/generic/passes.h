// The passes that work from the definitions and meanings of operators, and so serve every dialect.

#ifndef GRAFT_PATTERNS_GENERIC_PASSES_H_
#define GRAFT_PATTERNS_GENERIC_PASSES_H_

#include <cstdint>
#include <vector>

#include "graft/meaning/kit.h"
#include "graft/pass/pass.h"

namespace graft::patterns {

using namespace kit;  // NOLINT(google-build-using-namespace): rules read like their equations.
using enum Arithmetic::Kind;

// The most that one run of a pass may add to the constants of a module.
inline constexpr int64_t kMaxAddedBytes = int64_t{2} << 30;

Pass CommonSubexpressionElimination();
Pass ComputeInStripes();
Pass ConstantPropagation();
Pass DeadCodeElimination();
Pass ExpandBroadcastConstants();
Pass FoldIntoWeights();
Pass FoldPadding();
Pass FuseActivations();
Pass InlineCalls();
Pass InlineConstantBranches();
Pass InsertDuplicateConstants();
Pass KeepConstantTensors();
Pass KeepVariableTensors();
Pass LegalizePass();
Pass MoveTransposes();
Pass OrderForMemory();
Pass PlanMemory();
Pass RecognizeComposites();
Pass RefineShapes();
Pass RemoveDuplicateConstants();
Pass RemoveNoOps();
Pass RemoveRedundantReshapes();
Pass ShapeInference();
Pass SimplifyArithmetic();
Pass SimplifyConversions();
Pass SimplifyLinearOperators();
Pass SimplifyLoops();
Pass SimplifyReshapes();
Pass SimplifySlices();
Pass StripDebugInfo();

// Plans the memory of a module anew, if it came with a plan.
absl::Status RenewMemoryPlan(Module& module);

// Parts of those passes that have a file of their own.
std::vector<Stage> RegionStages();
Stage SymbolStage();
Rule NarrowCaptures();
Rule RemoveExplicitBroadcast();
Rule RemoveBroadcastBeforeMatMul();

// The given positions along one axis.
absl::StatusOr<Tensor> Pick(const Tensor& x, int64_t axis, const Dims& positions);
Dims PositionsOf(const Range& range);

// Any function of two operands that broadcasts them, clamped or not, in either order.
OpPattern broadcasting();

}  // namespace graft::patterns

#endif  // GRAFT_PATTERNS_GENERIC_PASSES_H_
