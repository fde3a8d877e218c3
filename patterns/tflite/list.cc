#include <utility>

#include "graft/ir/status.h"
#include "graft/patterns/tflite.h"
#include "tflite/families.h"

namespace graft::patterns {

absl::Status RegisterTflitePasses(PassRegistry& registry) {
  for (const auto make :
       {tfl::AssumeOrdinaryInputs, tfl::ConvertInterfaceToNhwc, tfl::ConvertShapeToConstant,
        tfl::ConvertUint8ToInt8, tfl::FuseQuantizedArithmetic, tfl::RemoveSimulatedQuantization,
        tfl::RemoveUnusedReshapeShape, tfl::StripBoundaryQuantization, tfl::StripForMicro,
        tfl::SymmetrizeWeights}) {
    GRAFT_RETURN_IF_ERROR(registry.Register(make()));
  }
  for (const auto& [name, make] : {std::pair("FoldPadding", &tfl::PaddingStage),
                                   {"RemoveNoOps", tfl::NoOpStage},
                                   {"SimplifyConversions", tfl::ConversionStage},
                                   {"SimplifyLinearOperators", tfl::LinearStage},
                                   {"SimplifyReshapes", tfl::ReshapeStage},
                                   {"SimplifySlices", tfl::SliceStage},
                                   {"StripDebugInfo", tfl::DebugInfoStage}}) {
    GRAFT_RETURN_IF_ERROR(registry.Extend({.name = name, .stages = {make()}}));
  }
  GRAFT_RETURN_IF_ERROR(
      registry.Extend({.name = "FuseActivations", .stages = tfl::ActivationStages()}));
  GRAFT_RETURN_IF_ERROR(registry.Extend({.name = "Legalize", .stages = tfl::LoweringStages()}));
  return registry.Extend({.name = "ShapeInference",
                          .post_hooks = {"ConvertShapeToConstant", "RemoveUnusedReshapeShape"}});
}

}  // namespace graft::patterns
