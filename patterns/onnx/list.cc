#include <utility>

#include "graft/ir/status.h"
#include "graft/patterns/onnx.h"
#include "onnx/families.h"

namespace graft::patterns {

absl::Status RegisterOnnxPasses(PassRegistry& registry) {
  for (const auto make : {ox::FreezeListedWeights, ox::InlineFunctions})
    GRAFT_RETURN_IF_ERROR(registry.Register(make()));
  for (const auto& [name, make] : {std::pair("ConstantPropagation", &ox::ConstantStage),
                                   {"FuseActivations", ox::ActivationStage},
                                   {"RecognizeComposites", ox::CompositeStage},
                                   {"RefineShapes", ox::ShapeStage},
                                   {"RemoveNoOps", ox::NoOpStage},
                                   {"SimplifyLinearOperators", ox::LinearStage},
                                   {"SimplifySlices", ox::ScatterStage},
                                   {"SimplifySlices", ox::SequenceStage}}) {
    GRAFT_RETURN_IF_ERROR(registry.Extend({.name = name, .stages = {make()}}));
  }
  return absl::OkStatus();
}

}  // namespace graft::patterns
