// A convolution or a dense layer, as far as scaling its channels needs to know it.

#ifndef GRAFT_PATTERNS_RELAY_LINEAR_H_
#define GRAFT_PATTERNS_RELAY_LINEAR_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "graft/graft.h"

namespace graft::patterns::relay {

// A number per channel.
using Channels = std::vector<double>;

// The channels of one axis of a tensor of known rank.
struct ChannelAxis {
  int rank = 0;
  int axis = 0;
  int64_t size = 0;

  bool Is(int64_t other) const { return other == axis || other == axis - rank; }
  // Nothing unless `constant`, when broadcast, varies along this axis alone and enlarges nothing.
  std::optional<Channels> OfBroadcast(const Tensor& constant) const;
  // Nothing unless `constant` is a vector of this size.
  std::optional<Channels> OfVector(const Tensor& constant) const;
};

class Linear {
 public:
  // Nothing unless the weights are at hand, and everything is float32 or float64.
  static std::optional<Linear> Of(Node node);

  const ChannelAxis& inputs() const { return inputs_; }
  const ChannelAxis& outputs() const { return outputs_; }

  // The weights, with those of each channel times its factor. Nothing if one is then not finite.
  std::optional<Tensor> ScaleInputs(const Channels& factors) const;
  std::optional<Tensor> ScaleOutputs(const Channels& factors) const;

 private:
  // `factor` takes a weight's positions along the axes O and I.
  std::optional<Tensor> Scale(const std::function<double(int64_t, int64_t)>& factor) const;

  Tensor weights_;
  ChannelAxis inputs_;
  ChannelAxis outputs_;
  int o_axis_ = 0;
  int i_axis_ = 1;
  int64_t groups_ = 1;
  bool is_transposed_ = false;
  bool is_depthwise_ = false;
};

// Nothing if a number is not finite in that type.
std::optional<Tensor> FiniteTensor(const Type& type, const std::vector<double>& numbers);

}  // namespace graft::patterns::relay

#endif  // GRAFT_PATTERNS_RELAY_LINEAR_H_
