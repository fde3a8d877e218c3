#include "generic/passes.h"
#include "graft/ir/status.h"
#include "graft/patterns/generic.h"

namespace graft::patterns {

absl::Status RegisterGenericPasses(PassRegistry& registry) {
  // A post hook comes before the passes that name it.
  for (const auto make : {DeadCodeElimination,
                          ConstantPropagation,
                          ShapeInference,
                          RemoveDuplicateConstants,
                          InsertDuplicateConstants,
                          KeepConstantTensors,
                          KeepVariableTensors,
                          CommonSubexpressionElimination,
                          RefineShapes,
                          InlineConstantBranches,
                          RemoveRedundantReshapes,
                          FuseActivations,
                          FoldPadding,
                          RemoveNoOps,
                          SimplifyReshapes,
                          SimplifySlices,
                          MoveTransposes,
                          FoldIntoWeights,
                          SimplifyLinearOperators,
                          RecognizeComposites,
                          SimplifyArithmetic,
                          SimplifyConversions,
                          SimplifyLoops,
                          ExpandBroadcastConstants,
                          StripDebugInfo,
                          LegalizePass,
                          InlineCalls,
                          OrderForMemory,
                          ComputeInStripes,
                          PlanMemory}) {
    GRAFT_RETURN_IF_ERROR(registry.Register(make()));
  }
  return absl::OkStatus();
}

}  // namespace graft::patterns
