// Pooling and resizing of two-dimensional images.

#include <algorithm>
#include <cmath>
#include <utility>

#include "graft/eval/tensors.h"
#include "graft/ir/limits.h"
#include "lib/eval/convolution.h"
#include "lib/eval/elementwise.h"
#include "lib/eval/movement.h"
#include "lib/eval/reduction.h"
#include "lib/relay/op_tools.h"
#include "lib/relay/window.h"

namespace graft::relay {
namespace {

constexpr int kRank = 2;

// These work on [batch, height, width, channels].
using SizeRule = absl::StatusOr<Ints> (*)(const OpCall& call, const Dims& image);
using ImageKernel = TensorOr (*)(const OpCall& call, const Tensor& image, const Ints& size);

void AddImageOp(Ops& ops, const char* name, SizeRule size_of, ImageKernel run, Attrs defaults) {
  const auto infer = [=](const OpCall& call) -> TypeOr {
    const ImageLayout layout(call, "layout", kRank);
    GRAFT_ASSIGN_OR_RETURN(const Dims image, layout.In(call.type(0).shape()));
    GRAFT_ASSIGN_OR_RETURN(const Ints size, size_of(call, image));
    GRAFT_ASSIGN_OR_RETURN(const DType dtype, DTypeAttr(call, "out_dtype", call.type(0).dtype()));
    return layout.Out(dtype, {image[0], size[0], size[1], image[3]});
  };
  const auto kernel = [=](const OpCall& call) -> TensorOr {
    const ImageLayout layout(call, "layout", kRank);
    GRAFT_ASSIGN_OR_RETURN(Tensor image, layout.In(Operand(call, 0)));
    if (image.num_elements() == 0) return Invalid("the image is empty");
    GRAFT_ASSIGN_OR_RETURN(const Ints size, size_of(call, image.shape().dims()));
    GRAFT_ASSIGN_OR_RETURN(image, run(call, image, size));
    GRAFT_ASSIGN_OR_RETURN(image, eval::Cast(image, call.results[0].dtype()));
    return layout.Out(image);
  };
  defaults.Set("layout", "NCHW");
  Add(ops, {name, 1, infer, kernel, std::move(defaults)});
}

absl::StatusOr<Window> PoolWindow(const OpCall& call, const Dims& image) {
  GRAFT_RETURN_IF_ERROR(RequiredInts(call, "pool_size").status());
  GRAFT_ASSIGN_OR_RETURN(const Ints sizes, PerAxis(call, "pool_size", kRank, 1));
  return Window::Of(call, image, sizes);
}

absl::StatusOr<Ints> PooledSize(const OpCall& call, const Dims& image) {
  GRAFT_ASSIGN_OR_RETURN(const Window window, PoolWindow(call, image));
  return Ints{window.axes[0].output, window.axes[1].output};
}

TensorOr MaxPool(const OpCall& call, const Tensor& image, const Ints& /*size*/) {
  GRAFT_ASSIGN_OR_RETURN(const Window window, PoolWindow(call, image.shape().dims()));
  return eval::Pool(eval::Pooling::kMaximum, image, window.axes);
}

// What each window's sum is divided by, as [height, width, 1].
Tensor Divisors(const OpCall& call, const Shape& image, const Window& window) {
  const bool with_padding = call.attr("count_include_pad").as_bool();
  const auto taps = [&](int i, int64_t position) {
    const eval::WindowAxis& axis = window.axes[i];
    const int64_t start = (position * axis.stride) - axis.padding;
    const auto taps_below = [&](int64_t limit) {
      return std::clamp<int64_t>((limit - start + axis.dilation - 1) / axis.dilation, 0, axis.size);
    };
    return with_padding ? taps_below(image[i + 1] + window.padding_after[i])
                        : taps_below(image[i + 1]) - taps_below(0);
  };
  std::vector<double> divisors;
  for (int64_t y = 0; y < window.axes[0].output; ++y) {
    for (int64_t x = 0; x < window.axes[1].output; ++x) {
      divisors.push_back(std::max<int64_t>(taps(0, y) * taps(1, x), 1));
    }
  }
  return Tensor::Of({window.axes[0].output, window.axes[1].output, 1}, std::move(divisors));
}

// Sums are taken as float64. Casting the quotient back cuts integers toward zero, as TVM does.
TensorOr AveragePool(const OpCall& call, const Tensor& image, const Ints& /*size*/) {
  GRAFT_ASSIGN_OR_RETURN(const Window window, PoolWindow(call, image.shape().dims()));
  GRAFT_ASSIGN_OR_RETURN(const Tensor wide, eval::Cast(image, DType::kFloat64));
  GRAFT_ASSIGN_OR_RETURN(Tensor sums, eval::Pool(eval::Pooling::kSum, wide, window.axes));
  if (IsInteger(image.dtype())) {
    // TVM sums in the element type, which wraps.
    for (const DType dtype : {DType::kInt64, image.dtype(), DType::kFloat64}) {
      GRAFT_ASSIGN_OR_RETURN(sums, eval::Cast(sums, dtype));
    }
  }
  return eval::Binary(eval::BinaryOp::kDivide, sums, Divisors(call, image.shape(), window));
}

TypeOr GradientType(const OpCall& call) { return call.type(1); }

// Spreads each element of the first operand evenly over its window in the second.
TensorOr AveragePoolGradient(const OpCall& call) {
  const ImageLayout layout(call, "layout", kRank);
  GRAFT_ASSIGN_OR_RETURN(const Dims image, layout.In(call.type(1).shape()));
  GRAFT_ASSIGN_OR_RETURN(Window window, PoolWindow(call, image));
  GRAFT_ASSIGN_OR_RETURN(Tensor x, layout.In(Operand(call, 0)));
  const int64_t height = window.axes[0].size;
  const int64_t width = window.axes[1].size;
  if (x.shape() != Shape(window.Result(image[0], image[3])) || height * width > 1 << 20) {
    return Invalid("the gradient does not fit the window");
  }
  GRAFT_ASSIGN_OR_RETURN(x, eval::ZipFloats(x, Divisors(call, image, window), std::divides<>()));
  GRAFT_ASSIGN_OR_RETURN(x, Relayout(x, "NHWC", "NCHW"));
  GRAFT_ASSIGN_OR_RETURN(x, eval::Reshape(x, window.Result(image[0] * image[3], 1)));
  for (int i = 0; i < kRank; ++i) window.axes[i].output = image[i + 1];
  const Tensor ones = Filled(x.type().WithShape({1, height, width, 1}), 1);
  GRAFT_ASSIGN_OR_RETURN(x, eval::ConvolveTransposed(x, ones, window.axes, x.dtype()));
  GRAFT_ASSIGN_OR_RETURN(x, eval::Reshape(x, {image[0], image[3], image[1], image[2]}));
  return Relayout(x, "NCHW", call.attr("layout").as_string());
}

absl::StatusOr<Ints> GlobalSize(const OpCall& /*call*/, const Dims& /*image*/) {
  return Ints{1, 1};
}

absl::StatusOr<Ints> AdaptiveSize(const OpCall& call, const Dims& image) {
  GRAFT_ASSIGN_OR_RETURN(const Ints size, IntsAttr(call, "output_size"));
  return size.empty() ? Ints{image[1], image[2]} : PerAxis(call, "output_size", kRank, 1);
}

template <eval::Reduction kReduction>
TensorOr AdaptivePool(const OpCall& /*call*/, const Tensor& image, const Ints& size) {
  // Both axes at once, since a mean of integers rounds.
  const auto cell = [&](const Tensor& x, int axis, int64_t i) {
    const int64_t length = image.shape()[axis];
    const int64_t count = size[axis - 1];
    return eval::Slice(x, axis, i * length / count, (((i + 1) * length) + count - 1) / count);
  };
  std::vector<Tensor> cells;
  for (int64_t y = 0; y < size[0]; ++y) {
    GRAFT_ASSIGN_OR_RETURN(const Tensor rows, cell(image, 1, y));
    for (int64_t x = 0; x < size[1]; ++x) {
      GRAFT_ASSIGN_OR_RETURN(const Tensor patch, cell(rows, 2, x));
      GRAFT_ASSIGN_OR_RETURN(Tensor pooled, eval::Reduce(kReduction, patch, Ints{1, 2}, false));
      cells.push_back(std::move(pooled));
    }
  }
  GRAFT_ASSIGN_OR_RETURN(const Tensor all, eval::Stack(cells, 1));
  return eval::Reshape(all, {image.shape()[0], size[0], size[1], image.shape()[3]});
}

struct Resizing {
  std::string_view method;
  std::string_view coordinates;
  std::string_view rounding;

  // Where position `i` of `output` lies among `input`. TVM computes this as float32.
  std::optional<float> Source(float i, float input, float output) const {
    const float scale = input / output;
    if (coordinates == "asymmetric") return scale * i;
    if (coordinates == "align_corners") return output > 1 ? (input - 1) / (output - 1) * i : 0;
    if (coordinates == "tf_half_pixel_for_nn") return (i + 0.5F) * scale;
    if (coordinates == "pytorch_half_pixel" && output == 1) return 0;
    if (coordinates.ends_with("half_pixel")) return ((i + 0.5F) * scale) - 0.5F;
    return std::nullopt;
  }

  float Nearest(float source) const {
    constexpr float kEpsilon = 1e-5F;
    if (rounding == "round_prefer_floor") return std::ceil(source - 0.5F);
    if (rounding == "round_prefer_ceil") return std::floor(source + 0.5F);
    if (rounding == "ceil") return std::ceil(source - kEpsilon);
    const bool rounds = rounding.empty() ? coordinates == "align_corners" : rounding == "round";
    return rounds ? std::round(source) : std::floor(source + kEpsilon);
  }

  TensorOr Along(const Tensor& x, int axis, int64_t size) const {
    const bool linear = method.ends_with("linear");
    const int64_t length = x.shape()[axis];
    Ints below;
    Ints above;
    std::vector<float> weights;
    for (int64_t i = 0; i < size; ++i) {
      const std::optional<float> source = Source(i, length, size);
      if (!source || (!linear && method != "nearest_neighbor")) {
        return Unimplemented("there is no kernel for ", method, " with ", coordinates);
      }
      const auto position = static_cast<int64_t>(linear ? std::floor(*source) : Nearest(*source));
      below.push_back(std::clamp<int64_t>(position, 0, length - 1));
      above.push_back(std::clamp<int64_t>(position + 1, 0, length - 1));
      weights.push_back(*source - position);
    }
    if (!linear) return eval::Take(x, axis, below);
    GRAFT_ASSIGN_OR_RETURN(const Tensor real, eval::Cast(x, DType::kFloat32));
    GRAFT_ASSIGN_OR_RETURN(const Tensor low, eval::Take(real, axis, below));
    GRAFT_ASSIGN_OR_RETURN(const Tensor high, eval::Take(real, axis, above));
    GRAFT_ASSIGN_OR_RETURN(const Tensor weight, AlongAxis(Tensor::Of({size}, weights), axis, 4));
    GRAFT_ASSIGN_OR_RETURN(Tensor step, eval::Binary(eval::BinaryOp::kSubtract, high, low));
    GRAFT_ASSIGN_OR_RETURN(step, eval::Multiply(step, weight));
    return eval::Add(low, step);
  }

  TensorOr Run(const Tensor& image, const Ints& size) const {
    // The axis that grows less goes first, so that nothing between is larger than both ends.
    const int first = size[0] * image.shape()[2] < size[1] * image.shape()[1] ? 1 : 2;
    GRAFT_ASSIGN_OR_RETURN(const Tensor half, Along(image, first, size[first - 1]));
    return Along(half, 3 - first, size[2 - first]);
  }
};

absl::StatusOr<Ints> ResizedSize(const OpCall& call, const Dims& /*image*/) {
  GRAFT_RETURN_IF_ERROR(RequiredInts(call, "size").status());
  return PerAxis(call, "size", kRank, 1);
}

TensorOr Resize(const OpCall& call, const Tensor& image, const Ints& size) {
  return Resizing{call.attr("method").as_string(),
                  call.attr("coordinate_transformation_mode").as_string(),
                  call.attr("rounding_method").as_string()}
      .Run(image, size);
}

absl::StatusOr<Ints> UpsampledSize(const OpCall& call, const Dims& image) {
  Ints size;
  for (const char* key : {"scale_h", "scale_w"}) {
    const double scale = call.attr(key).as_float();
    const int64_t input = image[size.size() + 1];
    if (std::isnan(scale) || scale <= 0 || scale > 1 << 20) return Invalid(key, " does not fit");
    size.push_back(input == kDynamic ? kDynamic : std::llround(input * scale));
  }
  return size;
}

TensorOr Upsample(const OpCall& call, const Tensor& image, const Ints& size) {
  const bool aligned = call.attr("align_corners").as_bool();
  return Resizing{call.attr("method").as_string(), aligned ? "align_corners" : "asymmetric", ""}
      .Run(image, size);
}

}  // namespace

void AddImageOps(Ops& ops) {
  const Attrs global = {{"out_layout", ""}};
  const Attrs adaptive = global.With({{"output_size", Ints()}});
  const Attrs pool = global.With({{"strides", Ints{1, 1}},
                                  {"dilation", Ints{1, 1}},
                                  {"padding", Ints{0, 0}},
                                  {"ceil_mode", false}});
  const Attrs average = pool.With({{"count_include_pad", false}, {"layout", "NCHW"}});
  constexpr ImageKernel kMean = AdaptivePool<eval::Reduction::kMean>;
  constexpr ImageKernel kMaximum = AdaptivePool<eval::Reduction::kMaximum>;
  AddImageOp(ops, "nn.max_pool2d", PooledSize, MaxPool, pool);
  AddImageOp(ops, "nn.avg_pool2d", PooledSize, AveragePool, average);
  AddImageOp(ops, "nn.global_avg_pool2d", GlobalSize, kMean, global);
  AddImageOp(ops, "nn.global_max_pool2d", GlobalSize, kMaximum, global);
  AddImageOp(ops, "nn.adaptive_avg_pool2d", AdaptiveSize, kMean, adaptive);
  AddImageOp(ops, "nn.adaptive_max_pool2d", AdaptiveSize, kMaximum, adaptive);
  Add(ops, {"nn.avg_pool2d_grad", 2, GradientType, AveragePoolGradient, average});
  AddImageOp(ops, "nn.upsampling", UpsampledSize, Upsample,
             {{"method", "nearest_neighbor"}, {"align_corners", false}});
  AddImageOp(ops, "image.resize2d", ResizedSize, Resize,
             {{"size", Attr()},
              {"roi", Attr()},
              {"method", "linear"},
              {"coordinate_transformation_mode", "half_pixel"},
              {"rounding_method", "round"},
              {"cubic_alpha", -0.5},
              {"cubic_exclude", 0},
              {"extrapolation_value", 0.0},
              {"out_dtype", ""}});
}

}  // namespace graft::relay
