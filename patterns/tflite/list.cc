#include "lists.h"
#include "tflite/families.h"

namespace graft::patterns {

std::vector<Pass> TflitePasses() {
  return {
      tfl::FuseActivations(),
      tfl::FoldPadding(),
      tfl::RemoveNoOps(),
      tfl::SimplifyReshapes(),
      tfl::SimplifySlices(),
      tfl::MoveTransposes(),
      tfl::FoldIntoWeights(),
      tfl::SimplifyLinearOperators(),
      tfl::RecognizeComposites(),
      tfl::SimplifyArithmetic(),
      tfl::SimplifyConversions(),
      tfl::SimplifyLoops(),
      tfl::FuseQuantizedArithmetic(),
      tfl::SymmetrizeWeights(),
      tfl::RemoveSimulatedQuantization(),
      tfl::AssumeOrdinaryInputs(),
      tfl::ExpandBroadcastConstants(),
      tfl::StripBoundaryQuantization(),
      tfl::ConvertInterfaceToNhwc(),
  };
}

}  // namespace graft::patterns
