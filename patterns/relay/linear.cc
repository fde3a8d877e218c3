#include "relay/linear.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string_view>

namespace graft::patterns::relay {
namespace {

int64_t StrideOf(const Shape& shape, int axis) {
  int64_t stride = 1;
  for (int i = axis + 1; i < shape.rank(); ++i) stride *= shape[i];
  return stride;
}

int AxisIn(std::string_view layout, char name) { return static_cast<int>(layout.find(name)); }

}  // namespace

std::optional<Channels> ChannelAxis::OfBroadcast(const Tensor& constant) const {
  const int missing = rank - constant.type().rank();
  if (missing < 0) return std::nullopt;
  if (constant.num_elements() == 1) {
    return constant.splat() ? std::optional(Channels(size, *constant.splat())) : std::nullopt;
  }
  if (axis < missing || constant.shape()[axis - missing] != size) return std::nullopt;
  return constant.num_elements() == size ? constant.ToDoubles() : std::nullopt;
}

std::optional<Channels> ChannelAxis::OfVector(const Tensor& constant) const {
  return constant.shape() == Shape{size} ? constant.ToDoubles() : std::nullopt;
}

std::optional<Linear> Linear::Of(Node node) {
  const Value data = node.operand(0);
  const Tensor* weights = node.operand(1).constant();
  const DType dtype = node.type().dtype();
  if (weights == nullptr || weights->num_elements() == 0 || weights->dtype() != dtype ||
      data.dtype() != dtype || (dtype != DType::kFloat32 && dtype != DType::kFloat64) ||
      data.rank() < 1 || node.type().rank() != data.rank()) {
    return std::nullopt;
  }
  Linear linear;
  linear.weights_ = *weights;
  linear.inputs_ = linear.outputs_ = {.rank = data.rank(), .axis = data.rank() - 1};
  if (!node.is("nn.dense")) {
    const std::string_view in = node.attr("data_layout").as_string();
    const std::string_view out = node.attr("out_layout").as_string();
    linear.inputs_.axis = AxisIn(in, 'C');
    linear.outputs_.axis = AxisIn(out.empty() ? in : out, 'C');
    linear.o_axis_ = AxisIn(node.attr("kernel_layout").as_string(), 'O');
    linear.i_axis_ = AxisIn(node.attr("kernel_layout").as_string(), 'I');
    linear.groups_ = node.attr("groups").as_int();
  }
  linear.inputs_.size = data.shape()[linear.inputs_.axis];
  linear.outputs_.size = node.type().shape()[linear.outputs_.axis];
  linear.is_transposed_ = node.is("nn.conv2d_transpose");
  // Before TVM 0.12, the O of a transposed kernel counted inputs. The text names no version, so the
  // later default must show that it is the later meaning, or else the sizes must.
  if (linear.is_transposed_ && node.attr("kernel_layout").as_string() != "IOHW" &&
      (weights->shape()[linear.i_axis_] != linear.inputs_.size ||
       weights->shape()[linear.o_axis_] == linear.inputs_.size)) {
    return std::nullopt;
  }
  linear.is_depthwise_ = !linear.is_transposed_ && linear.groups_ > 1 &&
                         linear.groups_ == linear.inputs_.size &&
                         linear.groups_ == weights->shape()[linear.o_axis_];
  if (linear.groups_ == 1) linear.inputs_.size = weights->shape()[linear.i_axis_];
  const auto is_divided = [&](int64_t size) { return size > 0 && size % linear.groups_ == 0; };
  if (!is_divided(linear.inputs_.size) || !is_divided(linear.outputs_.size)) return std::nullopt;
  return linear;
}

std::optional<Tensor> Linear::ScaleInputs(const Channels& factors) const {
  const int64_t inputs = inputs_.size / groups_;
  const int64_t outputs = outputs_.size / groups_;
  return Scale([&](int64_t o, int64_t i) {
    if (is_depthwise_) return factors[o];
    return is_transposed_ ? factors[i] : factors[(o / outputs * inputs) + i];
  });
}

std::optional<Tensor> Linear::ScaleOutputs(const Channels& factors) const {
  const int64_t inputs = inputs_.size / groups_;
  const int64_t outputs = outputs_.size / groups_;
  return Scale([&](int64_t o, int64_t i) {
    if (is_depthwise_) return factors[(o * outputs) + i];
    return is_transposed_ ? factors[(i / inputs * outputs) + o] : factors[o];
  });
}

std::optional<Tensor> Linear::Scale(const std::function<double(int64_t, int64_t)>& factor) const {
  const Shape& shape = weights_.shape();
  const int64_t o_stride = StrideOf(shape, o_axis_);
  const int64_t i_stride = StrideOf(shape, i_axis_);
  std::vector<double> numbers = *weights_.ToDoubles();
  for (int64_t at = 0; at < std::ssize(numbers); ++at) {
    numbers[at] *= factor(at / o_stride % shape[o_axis_], at / i_stride % shape[i_axis_]);
  }
  return FiniteTensor(weights_.type(), numbers);
}

std::optional<Tensor> FiniteTensor(const Type& type, const std::vector<double>& numbers) {
  const double limit = type.dtype() == DType::kFloat32 ? std::numeric_limits<float>::max()
                                                       : std::numeric_limits<double>::max();
  if (!std::ranges::all_of(numbers, [&](double x) { return std::abs(x) <= limit; }))
    return std::nullopt;
  return Tensor::FromDoubles(type, numbers);
}

}  // namespace graft::patterns::relay
