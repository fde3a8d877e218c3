// uint8 weights as int8 kernels need them: with a zero point of 0, which most silently assume.

#ifndef GRAFT_PATTERNS_TFLITE_UINT8_WEIGHTS_H_
#define GRAFT_PATTERNS_TFLITE_UINT8_WEIGHTS_H_

#include <vector>

#include "graft/ir/tensor.h"

namespace graft::patterns::tfl {

struct SymmetricWeights {
  Tensor tensor;
  // Per channel, by how much the scale grew. Where this is 1 the weights are exact.
  std::vector<double> factors;
};

// Centres uint8 weights that have one scale, and rescales only the channels that then overflow.
SymmetricWeights MakeSymmetric(const Tensor& weights, int channel_axis);

// The int32 bias, with an element per channel, in the scale that kernels assume for these weights.
Tensor RescaleBias(const Tensor& bias, float input_scale, const SymmetricWeights& weights);

}  // namespace graft::patterns::tfl

#endif  // GRAFT_PATTERNS_TFLITE_UINT8_WEIGHTS_H_
