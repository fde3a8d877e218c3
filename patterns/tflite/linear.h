// One view of the operators that multiply by weights and add a bias: CONV_2D, DEPTHWISE_CONV_2D,
// TRANSPOSE_CONV and FULLY_CONNECTED.

#ifndef GRAFT_PATTERNS_TFLITE_LINEAR_H_
#define GRAFT_PATTERNS_TFLITE_LINEAR_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "graft/pattern/pattern.h"

namespace graft::patterns::tfl {

// Such an operator on `x`, with dense weights of a known shape.
NodePattern linear(const Pattern& x);

// For a node that matches `linear`.
class Linear {
 public:
  explicit Linear(Node node) : node_(node) {}

  Node node() const { return node_; }
  int data_index() const { return node_.is("tfl.transpose_conv") ? 2 : 0; }
  int bias_index() const { return node_.is("tfl.transpose_conv") ? 3 : 2; }
  Value data() const { return node_.operand(data_index()); }
  Value weights() const { return node_.operand(1); }
  Value bias() const { return node_.operand(bias_index()); }  // May be absent.

  bool is_depthwise() const { return node_.is("tfl.depthwise_conv_2d"); }
  // The axis of the weights along which output channels lie.
  int output_axis() const { return is_depthwise() ? 3 : 0; }
  int64_t outputs() const { return weights().shape()[output_axis()]; }
  // The size of the data's last axis, or 0 unless each weight meets just one position along it.
  int64_t inputs() const;
  // Whether every output reads the same weights of each input: neither depthwise nor grouped.
  bool is_dense() const { return !is_depthwise() && inputs() > 0; }
  // Whether no window reaches beyond the data.
  bool pads_nothing() const;

  // Calls `visit(index, output)` for each weight, with its flat index and its output channel.
  void ForEachWeight(auto visit) const {
    const int64_t count = weights().shape().num_elements(), channels = outputs();
    const int64_t run = is_depthwise() ? 1 : count / channels;
    for (int64_t index = 0; index < count;) {
      for (int64_t output = 0; output < channels; ++output) {
        for (const int64_t end = index + run; index < end; ++index) visit(index, output);
      }
    }
  }

  // Nothing unless the operand is a float32 constant. An absent bias is zeros.
  std::optional<std::vector<float>> FloatWeights() const;
  std::optional<std::vector<float>> FloatBias() const;

  // The node's operands, with the given ones in place of its own.
  Values Operands(Value data, Value weights, Value bias) const;

 private:
  Node node_;
};

// An entry per channel, if `constant` varies along its last axis at most.
std::optional<std::vector<double>> PerChannel(const Tensor& constant, int64_t channels);

}  // namespace graft::patterns::tfl

#endif  // GRAFT_PATTERNS_TFLITE_LINEAR_H_
