#include "graft/patterns/passes.h"

#include <algorithm>

#include "graft/ir/status.h"
#include "graft/patterns/onnx.h"
#include "graft/patterns/relay.h"
#include "graft/patterns/tflite.h"

namespace graft::patterns {

absl::Status RegisterPasses(PassRegistry& registry) {
  GRAFT_RETURN_IF_ERROR(RegisterGenericPasses(registry));
  GRAFT_RETURN_IF_ERROR(RegisterTflitePasses(registry));
  GRAFT_RETURN_IF_ERROR(RegisterOnnxPasses(registry));
  return RegisterRelayPasses(registry);
}

std::vector<std::string> OptimizePasses() {
  std::vector<std::string> passes = GenericOptimizePasses();
  passes.insert(passes.begin(), {"FreezeListedWeights", "InlineFunctions"});
  passes.emplace(std::ranges::find(passes, "ConstantPropagation"), "ConvertShapeToConstant");
  for (const char* name : {"RemoveDropout", "DynamicToStatic", "SimplifyExpr", "SimplifyQnn",
                           "FoldExplicitPadding", "FoldScaleAxis"}) {
    passes.emplace(passes.end() - 1, name);
  }
  return passes;
}

absl::StatusOr<PipelineReport> Optimize(Module& module, const PipelineOptions& options) {
  PassRegistry passes;
  GRAFT_RETURN_IF_ERROR(RegisterPasses(passes));
  return Optimize(module, passes, OptimizePasses(), options);
}

}  // namespace graft::patterns
