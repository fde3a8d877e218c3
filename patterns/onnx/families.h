// What only ONNX has. docs/onnx.md names the attributes and annotations that these read.

#ifndef GRAFT_PATTERNS_ONNX_FAMILIES_H_
#define GRAFT_PATTERNS_ONNX_FAMILIES_H_

#include <vector>

#include "graft/graft.h"
#include "graft/meaning/kit.h"
#include "graft/onnx/onnx.h"

namespace graft::patterns::ox {

using namespace kit;  // NOLINT(google-build-using-namespace): rules read like their equations.
using onnx::Int64s;

inline Stage ForOnnx(const std::vector<Rule>& rules) { return GuardedFor("onnx", rules); }

Pass FreezeListedWeights();
Pass InlineFunctions();

// What the generic passes gain.
Stage ActivationStage();
Stage CompositeStage();
Stage ConstantStage();
Stage LinearStage();
Stage NoOpStage();
Stage ScatterStage();
Stage SequenceStage();
Stage ShapeStage();

}  // namespace graft::patterns::ox

#endif  // GRAFT_PATTERNS_ONNX_FAMILIES_H_
