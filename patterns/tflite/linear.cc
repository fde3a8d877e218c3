#include "tflite/linear.h"

#include "tflite/guards.h"

namespace graft::patterns::tfl {
namespace {

bool HasPlainWeights(Node node) {
  const Value weights = node.operand(1);
  const bool is_matrix = node.is("tfl.fully_connected");
  return weights && weights.rank() == (is_matrix ? 2 : 4) && weights.shape().num_elements() > 0 &&
         !weights.node().has(Trait::kStorage) &&
         (!is_matrix || node.attr("weights_format").as_string() == "DEFAULT");
}

std::vector<float> ToVector(const Tensor& tensor) {
  return {tensor.elements<float>().begin(), tensor.elements<float>().end()};
}

}  // namespace

NodePattern linear(const Pattern& x) {
  auto forward = is_op({"tfl.conv_2d", "tfl.depthwise_conv_2d", "tfl.fully_connected"});
  auto transposed = is_op("tfl.transpose_conv");
  return (forward(x, variadic()) | transposed(wildcard(), wildcard(), x, variadic()))
      .where("made with plain weights", HasPlainWeights);
}

int64_t Linear::inputs() const {
  const int64_t channels = data().shape()[-1], width = weights().shape()[-1];
  const bool fits = is_depthwise() ? channels > 0 && width % channels == 0 : channels == width;
  return fits ? channels : 0;
}

bool Linear::pads_nothing() const {
  if (node_.is("tfl.fully_connected")) return true;
  if (node_.is("tfl.transpose_conv")) return false;
  const Shape& kernel = weights().shape();
  return node_.attr("padding").as_string() == "VALID" || (kernel[1] == 1 && kernel[2] == 1);
}

std::optional<std::vector<float>> Linear::FloatWeights() const {
  if (!weights().constant() || !IsFloat32(weights())) return std::nullopt;
  return ToVector(*weights().constant());
}

std::optional<std::vector<float>> Linear::FloatBias() const {
  if (!bias()) return std::vector<float>(outputs());
  if (!IsFloatConstant(bias()) || bias().shape().num_elements() != outputs()) return std::nullopt;
  return ToVector(FloatsOf(bias()));
}

Values Linear::Operands(Value data, Value weights, Value bias) const {
  Values operands = node_.operands();
  if (bias) operands.resize(bias_index() + 1);
  operands[data_index()] = data;
  operands[1] = weights;
  if (bias) operands[bias_index()] = bias;
  return operands;
}

std::optional<std::vector<double>> PerChannel(const Tensor& constant, int64_t channels) {
  if (const auto all = constant.splat()) return std::vector<double>(channels, *all);
  if (constant.num_elements() != channels || constant.shape()[-1] != channels) return std::nullopt;
  return constant.ToDoubles();
}

}  // namespace graft::patterns::tfl
