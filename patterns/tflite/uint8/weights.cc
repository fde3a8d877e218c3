#include "tflite/uint8/weights.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <utility>

namespace graft::patterns::tfl {

SymmetricWeights MakeSymmetric(const Tensor& weights, int channel_axis) {
  const Quantization& old = *weights.type().quantization();
  const std::span<const uint8_t> stored = weights.elements<uint8_t>();
  const size_t channels = weights.shape()[channel_axis];
  size_t stride = 1;
  for (int axis = channel_axis + 1; axis < weights.type().rank(); ++axis)
    stride *= weights.shape()[axis];
  const auto centred = [&](size_t i) {
    return stored[i] - static_cast<double>(old.zero_points[0]);
  };

  std::vector<double> factors(channels, 1);
  for (size_t i = 0; i < stored.size(); ++i) {
    double& factor = factors[i / stride % channels];
    factor = std::max(factor, std::abs(centred(i)) / 127);
  }
  std::vector<int8_t> elements(stored.size());
  for (size_t i = 0; i < stored.size(); ++i) {
    elements[i] = static_cast<int8_t>(std::round(centred(i) / factors[i / stride % channels]));
  }

  Quantization quantization = Quantization::PerTensor(old.scales[0], 0);
  if (std::ranges::any_of(factors, [](double factor) { return factor != 1; })) {
    quantization = {{}, std::vector<int64_t>(channels), channel_axis};
    for (const double factor : factors)
      quantization.scales.push_back(static_cast<float>(old.scales[0] * factor));
  }
  const Type type(DType::kInt8, weights.shape(), std::move(quantization));
  return {Tensor::Adopt(type, std::move(elements)), std::move(factors)};
}

Tensor RescaleBias(const Tensor& bias, float input_scale, const SymmetricWeights& weights) {
  const std::span<const int32_t> stored = bias.elements<int32_t>();
  std::vector<int32_t> elements(stored.size());
  for (size_t i = 0; i < stored.size(); ++i) {
    elements[i] = static_cast<int32_t>(std::round(stored[i] / weights.factors[i]));
  }
  Quantization quantization = *weights.tensor.type().quantization();
  quantization.axis = 0;
  for (float& scale : quantization.scales) scale *= input_scale;
  const Type type(DType::kInt32, {bias.num_elements()}, std::move(quantization));
  return Tensor::Adopt(type, std::move(elements));
}

}  // namespace graft::patterns::tfl
