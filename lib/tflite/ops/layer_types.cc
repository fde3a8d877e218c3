// Type rules of convolutions, pooling, matrix products and recurrent layers.

#include <array>

#include "graft/ir/status.h"
#include "lib/eval/numbers.h"
#include "lib/support/strings.h"
#include "lib/tflite/ops/geometry.h"
#include "lib/tflite/ops/operands.h"
#include "lib/tflite/ops/tables.h"

namespace graft::tflite {
namespace {

using enum DType;

// Float activations take float or quantized weights, and integer ones only integer weights.
absl::Status CheckWeights(const OpCall& call, int input, int weights) {
  GRAFT_RETURN_IF_ERROR(
      CheckDType(call, input, {kFloat32, kFloat16, kBFloat16, kInt8, kUInt8, kInt16}));
  const DType dtype = call.type(weights).dtype();
  const bool fits = dtype == kUnknown || IsInteger(dtype) ||
                    (IsFloat(dtype) && !IsInteger(call.type(input).dtype()));
  if (fits) return absl::OkStatus();
  return Invalid("weights of ", DTypeName(dtype), " do not fit an input of ",
                 DTypeName(call.type(input).dtype()));
}

// The number of output channels, which the bias must have too.
absl::StatusOr<int64_t> WithBias(const OpCall& call, int input, int bias, int64_t channels) {
  if (!call.has_operand(bias)) return channels;
  if (IsInteger(call.type(input).dtype())) {
    GRAFT_RETURN_IF_ERROR(CheckDType(call, bias, {kInt32, kInt64}));
  } else if (IsFloat(call.type(input).dtype())) {
    GRAFT_RETURN_IF_ERROR(CheckDType(call, bias, {kFloat32, kFloat16, kBFloat16}));
  }
  return Agree(channels, call.type(bias).shape().num_elements(),
               "the channels of weights and bias");
}

absl::StatusOr<Shape> Slid(const OpCall& call, const Dims& image, std::span<const int64_t> size,
                           int64_t channels) {
  GRAFT_ASSIGN_OR_RETURN(const auto window,
                         WindowOf(call, std::span(image).subspan(1, size.size()), size));
  Dims dims = {image[0]};
  for (const eval::WindowAxis& axis : window) dims.push_back(axis.output);
  dims.push_back(channels);
  return Shape(dims);
}

absl::Status Misfit(const OpCall& call, int input, int weights) {
  return Invalid("the weights ", ToString(call.type(weights).shape()), " do not fit the input ",
                 ToString(call.type(input).shape()));
}

bool MayEqual(int64_t a, int64_t b) { return a == b || a == kDynamic || b == kDynamic; }

absl::StatusOr<Type> Convolved(const OpCall& call, const Dims& image, std::span<const int64_t> size,
                               int64_t channels) {
  GRAFT_RETURN_IF_ERROR(CheckWeights(call, 0, 1));
  GRAFT_ASSIGN_OR_RETURN(channels, WithBias(call, 0, 2, channels));
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, Slid(call, image, size, channels));
  return Type(call.type(0).dtype(), shape);
}

absl::StatusOr<Type> Conv2D(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Dims image, DimsOf(call, 0, 4));
  GRAFT_ASSIGN_OR_RETURN(const Dims filter, DimsOf(call, 1, 4));
  const absl::StatusOr<int64_t> groups = DivideExactly(image[3], filter[3]);
  if (!groups.ok() || !DivideExactly(filter[0], *groups).ok()) return Misfit(call, 0, 1);
  return Convolved(call, image, std::span(filter).subspan(1, 2), filter[0]);
}

// The runtime works the depth multiplier out from the shapes.
absl::StatusOr<Type> DepthwiseConv2D(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Dims image, DimsOf(call, 0, 4));
  GRAFT_ASSIGN_OR_RETURN(const Dims filter, DimsOf(call, 1, 4));
  if (!MayEqual(filter[0], 1) || !DivideExactly(filter[3], image[3]).ok()) {
    return Misfit(call, 0, 1);
  }
  return Convolved(call, image, std::span(filter).subspan(1, 2), filter[3]);
}

absl::StatusOr<Type> Conv3D(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Dims image, DimsOf(call, 0, 5));
  GRAFT_ASSIGN_OR_RETURN(const Dims filter, DimsOf(call, 1, 5));
  if (!MayEqual(filter[3], image[4])) return Misfit(call, 0, 1);
  return Convolved(call, image, std::span(filter).first(3), filter[4]);
}

// The operands are the result's shape, the weights, the input and the bias.
template <int kRank, int kOutputAxis>
absl::StatusOr<Type> TransposeConv(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckWeights(call, 2, 1));
  GRAFT_ASSIGN_OR_RETURN(const Dims filter, DimsOf(call, 1, kRank));
  GRAFT_ASSIGN_OR_RETURN(const Dims image, DimsOf(call, 2, kRank));
  if (!MayEqual(filter.back(), image.back())) return Misfit(call, 2, 1);
  Dims dims(kRank, kDynamic);
  dims[0] = image[0];
  GRAFT_ASSIGN_OR_RETURN(dims.back(), WithBias(call, 2, 3, filter[kOutputAxis]));
  GRAFT_ASSIGN_OR_RETURN(const Shape stated, ShapeIn(call, 0));
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, Agree(stated, dims));
  return Type(call.type(2).dtype(), shape);
}

absl::StatusOr<Type> Pool(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Dims image, DimsOf(call, 0, 4));
  Dims size;
  for (const char* key : {"filter_height", "filter_width"}) {
    GRAFT_ASSIGN_OR_RETURN(size.emplace_back(), SizeIn(call.attr(key).as_int()));
  }
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, Slid(call, image, size, image[3]));
  return Copied(call, 0, shape);
}

absl::StatusOr<Type> FullyConnected(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckWeights(call, 0, 1));
  GRAFT_ASSIGN_OR_RETURN(const Dims weights, DimsOf(call, 1, 2));
  GRAFT_ASSIGN_OR_RETURN(const int64_t units, WithBias(call, 0, 2, weights[0]));
  const Shape& input = call.type(0).shape();
  const DType dtype = ProductDType(call, 0);
  if (!call.attr("keep_num_dims").as_bool()) {
    const absl::StatusOr<int64_t> rows = DivideExactly(input.num_elements(), weights[1]);
    if (!rows.ok()) return Misfit(call, 0, 1);
    return Type(dtype, {*rows, units});
  }
  if (!input.has_rank()) return Type(dtype, input);
  if (input.rank() == 0 || !MayEqual(input[-1], weights[1])) return Misfit(call, 0, 1);
  Dims dims = input.dims();
  dims.back() = units;
  return Type(dtype, dims);
}

// Shuffled weights need scratch memory, which is a second result.
absl::StatusOr<Types> FullyConnectedResults(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(Type type, FullyConnected(call));
  Types results = {std::move(type)};
  if (call.results.size() == 2) results.push_back(call.results[1]);
  return results;
}

absl::StatusOr<Type> BatchMatMul(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckWeights(call, 0, 1));
  GRAFT_RETURN_IF_ERROR(CheckMinRank(call, 0, 2));
  GRAFT_RETURN_IF_ERROR(CheckMinRank(call, 1, 2));
  const DType dtype =
      call.type(0).dtype() == kInt8 && StatedDType(call) == kInt32 ? kInt32 : call.type(0).dtype();
  if (call.type(0).rank() < 0 || call.type(1).rank() < 0) return Type(dtype, Shape::Unranked());
  Dims a = call.type(0).shape().dims();
  Dims b = call.type(1).shape().dims();
  if (call.attr("adj_x").as_bool()) std::swap(a.end()[-2], a.back());
  if (call.attr("adj_y").as_bool()) std::swap(b.end()[-2], b.back());
  const bool depths_fit = MayEqual(a.back(), b.end()[-2]);
  a.back() = 1;
  b.end()[-2] = 1;
  const std::optional<Shape> shape = Broadcast(a, b);
  if (depths_fit && shape) return Type(dtype, *shape);
  return Invalid("cannot multiply ", ToString(call.type(0).shape()), " and ",
                 ToString(call.type(1).shape()));
}

absl::StatusOr<Type> Rfft2d(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckDType(call, 0, {kFloat32}));
  GRAFT_RETURN_IF_ERROR(CheckMinRank(call, 0, 2));
  GRAFT_ASSIGN_OR_RETURN(const MaybeInts lengths, ElementsOf(call, 1, 2));
  if (call.type(0).rank() < 0) return Type(kComplex64, Shape::Unranked());
  Dims dims = call.type(0).shape().dims();
  GRAFT_ASSIGN_OR_RETURN(dims.end()[-2], SizeIn(lengths[0]));
  GRAFT_ASSIGN_OR_RETURN(const int64_t width, SizeIn(lengths[1]));
  dims.back() = width == kDynamic ? kDynamic : (width / 2) + 1;
  return Type(kComplex64, dims);
}

// The input, with `units` along its last axis.
absl::StatusOr<Type> WithUnits(const OpCall& call, int64_t units) {
  GRAFT_RETURN_IF_ERROR(CheckMinRank(call, 0, 2));
  const Type& input = call.type(0);
  if (input.rank() < 0) return Type(input.dtype(), input.shape());
  Dims dims = input.shape().dims();
  dims.back() = units;
  return Type(input.dtype(), dims);
}

// The weights from the output back to the output gate are [cells, outputs].
constexpr int kLstmWeights = 8;
constexpr int kBackwardLstmWeights = 25;

absl::Status CheckFeatures(const OpCall& call, int weights) {
  if (MayEqual(call.type(0).shape()[-1], call.type(weights).shape()[1])) return absl::OkStatus();
  return Misfit(call, 0, weights);
}

absl::StatusOr<Type> Rnn(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckFeatures(call, 1));
  return WithUnits(call, call.type(1).shape()[0]);
}

absl::StatusOr<Type> Svdf(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckFeatures(call, 1));
  GRAFT_ASSIGN_OR_RETURN(const int64_t units,
                         DivideExactly(call.type(1).shape()[0], call.attr("rank").as_int()));
  return WithUnits(call, units);
}

absl::StatusOr<Types> Lstm(const OpCall& call) {
  if (call.attr("kernel_type").as_string() != "BASIC") {
    GRAFT_RETURN_IF_ERROR(CheckFeatures(call, 4));
    GRAFT_ASSIGN_OR_RETURN(const Type type, WithUnits(call, call.type(kLstmWeights).shape()[1]));
    return Types{type};
  }
  // The activation, the state, and two arrays of scratch memory.
  const int64_t batch = call.type(0).shape()[0];
  const Shape& weights = call.type(2).shape();
  return Types{Type(call.type(1).dtype(), call.type(1).shape()),
               Type(call.type(4).dtype(), call.type(4).shape()),
               Type(StatedDType(call, kUnknown, 2), {batch, weights[1]}),
               Type(StatedDType(call, kUnknown, 3), {batch, weights[0]})};
}

template <int kForward, int kBackward, int kAxis>
absl::StatusOr<Types> Bidirectional(const OpCall& call) {
  Dims units = {call.type(kForward).shape()[kAxis], call.type(kBackward).shape()[kAxis]};
  if (call.attr("merge_outputs").as_bool()) units = {Plus(units[0], units[1])};
  Types results;
  for (const int64_t count : units) {
    GRAFT_ASSIGN_OR_RETURN(results.emplace_back(), WithUnits(call, count));
  }
  return results;
}

// The operands are the input, the initial value, and the window's size, strides and dilations.
absl::StatusOr<Type> ReduceWindow(const OpCall& call) {
  const Type& input = call.type(0);
  if (input.rank() < 0) return Type(input.dtype(), input.shape());
  GRAFT_ASSIGN_OR_RETURN(const MaybeInts sizes, ElementsOf(call, 2, input.rank()));
  GRAFT_ASSIGN_OR_RETURN(const MaybeInts strides, ElementsOf(call, 3, input.rank()));
  GRAFT_ASSIGN_OR_RETURN(const MaybeInts dilations, ElementsOf(call, 4, input.rank()));
  Dims dims = input.shape().dims();
  for (int i = 0; i < input.rank(); ++i) {
    if (!sizes[i] || !strides[i] || !dilations[i] || dims[i] == kDynamic) {
      dims[i] = kDynamic;
      continue;
    }
    if (std::min({*sizes[i], *strides[i], *dilations[i]}) < 1) return Invalid("a window is empty");
    const int64_t extent = Plus(Times(*sizes[i] - 1, *dilations[i]), 1);
    dims[i] = extent == kDynamic || extent > dims[i] ? 0 : ((dims[i] - extent) / *strides[i]) + 1;
  }
  return Type(input.dtype(), dims);
}

constexpr auto kLayerRules = std::to_array<RuleEntry>({
    {"conv_2d", Conv2D},
    {"depthwise_conv_2d", DepthwiseConv2D},
    {"conv_3d", Conv3D},
    {"transpose_conv", TransposeConv<4, 0>},
    {"conv_3d_transpose", TransposeConv<5, 3>},
    {"average_pool_2d l2_pool_2d max_pool_2d", Pool},
    {"fully_connected", FullyConnectedResults},
    {"batch_matmul", BatchMatMul},
    {"rfft2d", Rfft2d},
    {"rnn unidirectional_sequence_rnn", Rnn},
    {"svdf", Svdf},
    {"lstm unidirectional_sequence_lstm", Lstm},
    {"bidirectional_sequence_rnn", Bidirectional<1, 5, 0>},
    {"bidirectional_sequence_lstm", Bidirectional<kLstmWeights, kBackwardLstmWeights, 1>},
    {"reduce_window", ReduceWindow},
});

}  // namespace

std::span<const RuleEntry> LayerRules() { return kLayerRules; }

}  // namespace graft::tflite
