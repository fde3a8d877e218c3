// Kernels of convolutions and matrix products: float, quantized, and hybrid, where float
// activations are quantized on the fly to meet quantized weights.

#include <array>
#include <cmath>

#include "graft/eval/tensors.h"
#include "lib/eval/convolution.h"
#include "lib/eval/fixed_point.h"
#include "lib/tflite/ops/geometry.h"
#include "lib/tflite/ops/kernels.h"

namespace graft::tflite {
namespace {

using eval::Multiplier;

// Sums products of an input and weights, with the output channels along the last axis.
using Product =
    absl::FunctionRef<absl::StatusOr<Tensor>(const Tensor& x, const Tensor& weights, DType result)>;

enum class Rounding : uint8_t {
  kTwice,  // By a fixed-point multiplier.
  kWide,   // By a 16-bit multiplier, for sums of more than 32 bits.
  kFloatingPoint,
};

struct Layer {
  Tensor input;
  Tensor weights;
  const Tensor* bias = nullptr;
  int channel_axis = 0;  // Of the weights.

  // For quantized activations.
  Rounding rounding = Rounding::kTwice;
  bool rounds_product_of_scales = false;
  bool takes_weight_zero_point = false;

  // For hybrid layers: how many equal parts of the input get a scale each, and how.
  int64_t parts = 1;
  bool is_asymmetric = true;
};

absl::StatusOr<std::vector<float>> WeightScales(const Layer& layer, int64_t channels) {
  const Quantization* quantization = layer.weights.type().quantization();
  if (quantization == nullptr) return Unimplemented("the weights have no scale");
  const auto is_zero = [](int64_t zero_point) { return zero_point == 0; };
  if (!std::ranges::all_of(quantization->zero_points, is_zero) &&
      !(layer.takes_weight_zero_point && quantization->is_per_tensor())) {
    return Unimplemented("the weights of this layer must have zero point 0");
  }
  if (quantization->is_per_tensor()) {
    GRAFT_ASSIGN_OR_RETURN(const Affine affine, Affine::Of(layer.weights.type()));
    return std::vector(channels, affine.scale);
  }
  if (quantization->axis == layer.channel_axis) return quantization->scales;
  return Unimplemented("the scales of the weights are not along the output channels");
}

std::vector<double> BiasOf(const Layer& layer, int64_t channels) {
  return layer.bias != nullptr ? eval::Doubles(*layer.bias) : std::vector<double>(channels);
}

// Adds the bias to float32 `sums`, and applies the activation.
absl::StatusOr<Tensor> FinishFloats(const OpCall& call, const Layer& layer,
                                    std::vector<float> sums) {
  GRAFT_ASSIGN_OR_RETURN(const Bounds bounds, FusedBounds(call));
  const std::vector<double> wide_bias = BiasOf(layer, ResultShape(call)[-1]);
  const std::vector<float> bias(wide_bias.begin(), wide_bias.end());
  for (size_t start = 0; start < sums.size(); start += bias.size()) {
    for (size_t c = 0; c < bias.size(); ++c) {
      sums[start + c] = std::min(std::max(sums[start + c] + bias[c], bounds.low), bounds.high);
    }
  }
  return eval::Cast(Tensor::Of(ResultShape(call), std::move(sums)), ResultType(call).dtype());
}

absl::StatusOr<Tensor> RunHybrid(const OpCall& call, const Layer& layer, Product product) {
  if (IsUnsigned(layer.weights.dtype()) || BitWidth(layer.weights.dtype()) > 8)
    return NotCovered(call);
  const int64_t channels = ResultShape(call)[-1];
  GRAFT_ASSIGN_OR_RETURN(const std::vector<float> scales, WeightScales(layer, channels));
  std::vector<double> numbers = eval::Doubles(layer.input);
  const size_t part_size = numbers.size() / layer.parts;
  std::vector<float> steps;
  steps.reserve(layer.parts);
  for (int64_t part = 0; part < layer.parts; ++part) {
    steps.push_back(QuantizeOnTheFly(std::span(numbers).subspan(part * part_size, part_size),
                                     layer.is_asymmetric));
  }
  const Tensor input = Tensor::Of(layer.input.shape(), std::move(numbers));
  GRAFT_ASSIGN_OR_RETURN(const Tensor exact, product(input, layer.weights, DType::kFloat32));
  const std::span<const float> sums = exact.elements<float>();
  std::vector<float> scaled(sums.size());
  for (size_t i = 0; i < sums.size(); ++i) {
    scaled[i] = sums[i] * (steps[i / (sums.size() / layer.parts)] * scales[i % channels]);
  }
  return FinishFloats(call, layer, std::move(scaled));
}

// Whether float32 holds every partial sum exactly. Its products are twice as fast as float64's.
bool SumsFitFloat32(const Affine& in, const Tensor& centered_weights, int channel_axis) {
  const eval::AxisSplit split(centered_weights.shape(), channel_axis);
  std::vector<int64_t> magnitudes(split.size);
  const float* weight = centered_weights.elements<float>().data();
  for (int64_t outer = 0; outer < split.outer; ++outer) {
    for (int64_t& magnitude : magnitudes) {
      for (int64_t i = 0; i < split.inner; ++i) magnitude += std::abs(static_cast<int>(*weight++));
    }
  }
  return std::ranges::max(magnitudes) * std::max(in.max - in.zero, in.zero - in.min) <= 1 << 24;
}

// Turns sums of products into elements of the result.
struct Requantizer {
  Affine out;
  Rounding rounding;
  std::vector<int64_t> bias;
  std::vector<double> factors = {};
  std::vector<Multiplier> multipliers = {};

  int64_t operator()(int64_t sum, size_t channel) const {
    sum = eval::WrappingAdd(sum, bias[channel]);
    if (rounding == Rounding::kTwice) return out.Element(multipliers[channel].Apply(sum));
    if (rounding == Rounding::kWide) return out.Element(multipliers[channel].ApplyWide(sum));
    return out.ElementAt(std::round(static_cast<double>(sum) * factors[channel]));
  }

  template <typename Sum>
  std::vector<int16_t> All(std::span<const Sum> sums) const {
    std::vector<int16_t> elements(sums.size());
    for (size_t start = 0; start < sums.size(); start += bias.size()) {
      for (size_t c = 0; c < bias.size(); ++c) {
        elements[start + c] =
            static_cast<int16_t>((*this)(static_cast<int64_t>(sums[start + c]), c));
      }
    }
    return elements;
  }
};

absl::StatusOr<Tensor> RunQuantized(const OpCall& call, const Layer& layer, Product product) {
  const Type& result = ResultType(call);
  const int64_t channels = result.shape()[-1];
  GRAFT_ASSIGN_OR_RETURN(const Affine in, Affine::Of(layer.input.type()));
  GRAFT_ASSIGN_OR_RETURN(const Affine out, Affine::OfResult(call));
  GRAFT_ASSIGN_OR_RETURN(const std::vector<float> scales, WeightScales(layer, channels));
  if (!IsQuantized(layer.weights.type()) || BitWidth(result.dtype()) < 8) return NotCovered(call);
  Requantizer requantize = {
      out, layer.rounding,
      layer.bias != nullptr ? eval::Ints(*layer.bias) : std::vector<int64_t>(channels)};
  for (const float scale : scales) {
    const double unit =
        layer.rounds_product_of_scales ? in.scale * scale : double{in.scale} * scale;
    requantize.factors.push_back(unit / out.scale);
    requantize.multipliers.push_back(Multiplier::Of(unit / out.scale));
  }

  GRAFT_ASSIGN_OR_RETURN(const Tensor weights, eval::Centered(layer.weights, DType::kFloat32));
  const bool is_narrow = SumsFitFloat32(in, weights, layer.channel_axis);
  const DType wide = is_narrow ? DType::kFloat32 : DType::kFloat64;
  GRAFT_ASSIGN_OR_RETURN(const Tensor input, eval::Centered(layer.input, wide));
  GRAFT_ASSIGN_OR_RETURN(const Tensor sums, product(input, weights, wide));
  std::vector<int16_t> elements =
      is_narrow ? requantize.All(sums.elements<float>()) : requantize.All(sums.elements<double>());
  if (BitWidth(result.dtype()) == 16) return Tensor::Adopt(result, std::move(elements));
  return Tensor::Adopt(result, std::vector<uint8_t>(elements.begin(), elements.end()));
}

absl::StatusOr<Tensor> Run(const OpCall& call, const Layer& layer, Product product) {
  if (!IsFloat(layer.input.dtype())) return RunQuantized(call, layer, product);
  if (!IsFloat(layer.weights.dtype())) return RunHybrid(call, layer, product);
  GRAFT_ASSIGN_OR_RETURN(const Tensor result, product(layer.input, layer.weights, DType::kFloat32));
  const std::span<const float> sums = result.elements<float>();
  return FinishFloats(call, layer, {sums.begin(), sums.end()});
}

Layer ConvolutionLayer(const OpCall& call, int input, int bias, int channel_axis) {
  const DType dtype = call.type(input).dtype();
  const bool has_narrow_sums = call.has_operand(bias)
                                   ? call.type(bias).dtype() == DType::kInt32
                                   : call.attr("quantized_bias_type").as_string() == "INT32";
  return {
      .input = *call.value(input),
      .weights = *call.value(1),
      .bias = call.value(bias),
      .channel_axis = channel_axis,
      .rounding = dtype == DType::kInt16 && !has_narrow_sums ? Rounding::kWide : Rounding::kTwice,
      .rounds_product_of_scales = dtype == DType::kUInt8,
      .takes_weight_zero_point = dtype == DType::kUInt8,
      .parts = call.type(input).shape()[0]};
}

std::span<const int64_t> Spatial(const Shape& shape) {
  return std::span(shape.dims()).subspan(1, shape.rank() - 2);
}

absl::StatusOr<Tensor> Convolve(const OpCall& call, Layer layer) {
  const Shape filter = layer.weights.shape();
  GRAFT_ASSIGN_OR_RETURN(const auto window,
                         WindowOf(call, Spatial(layer.input.shape()), Spatial(filter)));
  const int64_t groups = layer.input.shape()[-1] / std::max<int64_t>(filter[-1], 1);
  if (const Quantization* quantization = layer.weights.type().quantization()) {
    const auto [smallest, largest] = std::ranges::minmax(quantization->scales);
    layer.is_asymmetric = smallest != largest || groups != 1;
  }
  return Run(call, layer, [&](const Tensor& x, const Tensor& weights, DType result) {
    return eval::Convolve(x, weights, window, groups, result);
  });
}

absl::StatusOr<Tensor> Conv2D(const OpCall& call) {
  return Convolve(call, ConvolutionLayer(call, 0, 2, 0));
}

absl::StatusOr<Tensor> Conv3D(const OpCall& call) {
  if (!IsFloat(call.type(1).dtype())) return NotCovered(call);
  Layer layer = ConvolutionLayer(call, 0, 2, 0);
  GRAFT_ASSIGN_OR_RETURN(layer.weights, eval::Transpose(layer.weights, Dims{4, 0, 1, 2, 3}));
  return Convolve(call, layer);
}

absl::StatusOr<Tensor> DepthwiseConv2D(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const auto window, WindowOf(call, Spatial(call.type(0).shape()),
                                                     Spatial(call.type(1).shape())));
  return Run(call, ConvolutionLayer(call, 0, 2, 3),
             [&](const Tensor& x, const Tensor& weights, DType result) {
               return eval::ConvolveDepthwise(x, weights, window, result);
             });
}

// The padding is that of the convolution which leads from the result to the input.
absl::StatusOr<Tensor> ConvolveTransposed(const OpCall& call, const Layer& layer) {
  const std::span<const int64_t> size = Spatial(ResultShape(call));
  GRAFT_ASSIGN_OR_RETURN(auto window, WindowOf(call, size, Spatial(layer.weights.shape())));
  for (size_t axis = 0; axis < size.size(); ++axis) window[axis].output = size[axis];
  return Run(call, layer, [&](const Tensor& x, const Tensor& weights, DType result) {
    return eval::ConvolveTransposed(x, weights, window, result);
  });
}

absl::StatusOr<Tensor> TransposeConv(const OpCall& call) {
  return ConvolveTransposed(call, ConvolutionLayer(call, 2, 3, 0));
}

absl::StatusOr<Tensor> Conv3DTranspose(const OpCall& call) {
  if (!IsFloat(call.type(1).dtype())) return NotCovered(call);
  Layer layer = ConvolutionLayer(call, 2, 3, 0);
  GRAFT_ASSIGN_OR_RETURN(layer.weights, eval::Transpose(layer.weights, Dims{3, 0, 1, 2, 4}));
  return ConvolveTransposed(call, layer);
}

absl::StatusOr<Tensor> FullyConnected(const OpCall& call) {
  if (call.attr("weights_format").as_string() != "DEFAULT") {
    return Unimplemented("there is no kernel for shuffled weights");
  }
  const Shape matrix = {ResultShape(call).num_elements() / ResultShape(call)[-1],
                        call.type(1).shape()[1]};
  Layer layer = {.weights = *call.value(1),
                 .bias = call.value(2),
                 .rounding = Rounding::kFloatingPoint,
                 .takes_weight_zero_point = IsInteger(call.type(0).dtype()),
                 .parts = matrix[0],
                 .is_asymmetric = call.attr("asymmetric_quantize_inputs").as_bool()};
  GRAFT_ASSIGN_OR_RETURN(layer.input, eval::Reshape(*call.value(0), matrix));
  return Run(call, layer, [](const Tensor& x, const Tensor& weights, DType result) {
    return eval::MatMul(x, weights, false, true, result);
  });
}

absl::StatusOr<Tensor> BatchMatMul(const OpCall& call) {
  const bool swaps_weights = call.attr("adj_y").as_bool();
  const Shape& shape = ResultShape(call);
  Layer layer = {
      .input = *call.value(0),
      .weights = *call.value(1),
      .channel_axis = call.type(1).rank() - (swaps_weights ? 2 : 1),
      .rounding = call.type(0).dtype() == DType::kInt16 ? Rounding::kWide : Rounding::kTwice,
      .rounds_product_of_scales = true,
      .takes_weight_zero_point = IsInteger(call.type(0).dtype()),
      .parts = shape.num_elements() / shape[-1],
      .is_asymmetric = call.attr("asymmetric_quantize_inputs").as_bool()};
  if (call.attr("adj_x").as_bool()) {
    Dims order;
    for (int axis = 0; axis < call.type(0).rank(); ++axis) order.push_back(axis);
    std::swap(order.end()[-2], order.back());
    GRAFT_ASSIGN_OR_RETURN(layer.input, eval::Transpose(layer.input, order));
  }
  if (IsFloat(layer.input.dtype()) && !IsFloat(layer.weights.dtype())) {
    // The runtime mixes up the scales of rows if several batch axes are longer than 1.
    if (std::ranges::count_if(std::span(shape.dims()).first(shape.rank() - 2),
                              [](int64_t dim) { return dim > 1; }) > 1) {
      return Unimplemented("there is no hybrid kernel for several batch axes");
    }
    // Each row of the result needs a row of the input to take its scale from.
    Dims rows = shape.dims();
    rows.back() = layer.input.shape()[-1];
    GRAFT_ASSIGN_OR_RETURN(layer.input, eval::BroadcastTo(layer.input, rows));
  }
  return Run(call, layer, [&](const Tensor& x, const Tensor& weights, DType result) {
    return eval::MatMul(x, weights, false, swaps_weights, result);
  });
}

constexpr auto kLayerKernels = std::to_array<KernelEntry>({
    {"conv_2d", Conv2D},
    {"conv_3d", Conv3D},
    {"depthwise_conv_2d", DepthwiseConv2D},
    {"transpose_conv", TransposeConv},
    {"conv_3d_transpose", Conv3DTranspose},
    {"fully_connected", FullyConnected},
    {"batch_matmul", BatchMatMul},
});

}  // namespace

std::span<const KernelEntry> LayerKernels() { return kLayerKernels; }

}  // namespace graft::tflite
