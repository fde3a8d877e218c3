// What only TFLite has. Each family of rules is a file.

#ifndef GRAFT_PATTERNS_TFLITE_FAMILIES_H_
#define GRAFT_PATTERNS_TFLITE_FAMILIES_H_

#include <vector>

#include "graft/pass/pass.h"
#include "graft/patterns/generic.h"
#include "graft/tflite/kit.h"

namespace graft::patterns::tfl {

// NOLINTBEGIN(google-build-using-namespace): rules read like their equations.
using namespace kit;
using namespace tflite;
// NOLINTEND(google-build-using-namespace)

inline Stage ForTflite(const std::vector<Rule>& rules) { return GuardedFor("tflite", rules); }

// Additions to generic passes.
std::vector<Stage> ActivationStages();
Stage ConversionStage();
Stage DebugInfoStage();
Stage LinearStage();
std::vector<Stage> LoweringStages();
Stage NoOpStage();
Stage PaddingStage();
Stage ReshapeStage();
Stage SliceStage();

// Parts of the stage of lowerings.
std::vector<Rule> ProductLowerings();
std::vector<Rule> Uint8Lowerings();
std::vector<Rule> WindowLowerings();

Pass AssumeOrdinaryInputs();
Pass ConvertInterfaceToNhwc();
Pass ConvertShapeToConstant();
Pass ConvertUint8ToInt8();
Pass FuseQuantizedArithmetic();
Pass RemoveSimulatedQuantization();
Pass RemoveUnusedReshapeShape();
Pass StripBoundaryQuantization();
Pass StripForMicro();
Pass SymmetrizeWeights();

}  // namespace graft::patterns::tfl

#endif  // GRAFT_PATTERNS_TFLITE_FAMILIES_H_
