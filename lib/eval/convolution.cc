#include "lib/eval/convolution.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "graft/ir/status.h"
#include "lib/eval/gemm.h"
#include "lib/eval/movement.h"
#include "lib/eval/numbers.h"
#include "lib/support/strings.h"

namespace graft::eval {
namespace {

// Elements of scratch memory for one GEMM. This many stay in the cache.
constexpr int64_t kTileElements = int64_t{1} << 17;

// The taps of a window that slides over an image. Positions are flat, and count the batch.
class Taps {
 public:
  struct Tap {
    int64_t index;     // In the window.
    int64_t position;  // In the image.
  };

  // `image` and `grid` are [batch, spatial..., channels]; the window stands once on each position
  // of the grid.
  Taps(Window window, const Shape& image, const Shape& grid)
      : window_(window), image_(image.dims()), grid_(grid.dims()), at_(window.size()) {}

  // Those that fall inside the image. The next call overwrites them.
  const std::vector<Tap>& At(int64_t position) {
    for (size_t axis = window_.size(); axis-- > 0; position /= grid_[axis + 1]) {
      at_[axis] = position % grid_[axis + 1];
    }
    taps_.assign(1, {.index = 0, .position = position});
    for (size_t axis = 0; axis < window_.size(); ++axis) {
      const WindowAxis& along = window_[axis];
      const int64_t size = image_[axis + 1];
      const int64_t origin = (at_[axis] * along.stride) - along.padding;
      const int64_t first = origin < 0 ? (along.dilation - 1 - origin) / along.dilation : 0;
      std::swap(taps_, outer_);
      taps_.clear();
      for (const Tap& outer : outer_) {
        for (int64_t t = first; t < along.size && origin + (t * along.dilation) < size; ++t) {
          taps_.push_back({.index = (outer.index * along.size) + t,
                           .position = (outer.position * size) + origin + (t * along.dilation)});
        }
      }
    }
    return taps_;
  }

 private:
  Window window_;
  Dims image_;
  Dims grid_;
  Dims at_;
  std::vector<Tap> taps_;
  std::vector<Tap> outer_;
};

int64_t NumPositions(const Shape& image) { return Product(image, 0, image.rank() - 1); }

absl::StatusOr<Shape> ResultShape(const Tensor& x, Window window, int64_t channels) {
  GRAFT_RETURN_IF_ERROR(CheckNumbers(x));
  if (x.shape().rank() != std::ssize(window) + 2) {
    return Invalid(ToString(x.shape()), " is no image with ", window.size(), " spatial axes");
  }
  constexpr int64_t kLargest = std::numeric_limits<int32_t>::max();
  Dims dims = {x.shape()[0]};
  Dims sizes;
  for (const WindowAxis& axis : window) {
    if (std::min({axis.size, axis.stride, axis.dilation}) < 1 || axis.padding < -kLargest ||
        std::max({axis.size, axis.stride, axis.dilation, axis.padding, axis.output}) > kLargest) {
      return Invalid("a window cannot have ", axis.size, " taps, stride ", axis.stride,
                     ", dilation ", axis.dilation, " and padding ", axis.padding);
    }
    dims.push_back(axis.output);
    sizes.push_back(axis.size);
  }
  dims.push_back(channels);
  GRAFT_RETURN_IF_ERROR(CheckShape(sizes));
  GRAFT_RETURN_IF_ERROR(CheckShape(dims));
  return Shape(dims);
}

absl::Status CheckFilter(const Tensor& x, const Tensor& filter, Window window, bool channels_fit) {
  bool fits = channels_fit && filter.shape().rank() > std::ssize(window);
  for (int i = 0; fits && i < std::ssize(window); ++i) {
    fits = filter.shape()[i - std::ssize(window) - 1] == window[i].size;
  }
  if (fits) return absl::OkStatus();
  return Invalid("the filter ", ToString(filter.shape()), " does not fit ", ToString(x.shape()));
}

double LargestMagnitude(const Tensor& x) {
  double largest = 0;
  for (const double number : x.elements<double>()) largest = std::max(largest, std::abs(number));
  return largest;
}

// Lets `sum` add products of up to `depth` elements of `a` and `b` to a tensor of zeros.
template <typename Sum>
absl::StatusOr<Tensor> SumProducts(const Tensor& a, const Tensor& b, int64_t depth,
                                   const Type& result, const Sum& sum) {
  const auto is_narrow = [](DType dtype) { return IsFloat(dtype) && dtype != DType::kFloat64; };
  const DType wide =
      is_narrow(a.dtype()) && is_narrow(b.dtype()) ? DType::kFloat32 : DType::kFloat64;
  GRAFT_ASSIGN_OR_RETURN(const Tensor x, Cast(a, wide));
  GRAFT_ASSIGN_OR_RETURN(const Tensor y, Cast(b, wide));
  const auto run = [&]<typename Number>(std::vector<Number> sums) {
    if (!sums.empty() && x.num_elements() > 0 && y.num_elements() > 0) {
      sum(x.elements<Number>().data(), y.elements<Number>().data(), sums.data());
    }
    return Tensor::Of(result.shape(), std::move(sums));
  };
  const size_t count = result.shape().num_elements();
  Tensor sums =
      wide == DType::kFloat32 ? run(std::vector<float>(count)) : run(std::vector<double>(count));
  if (HoldsInts(a.dtype()) && HoldsInts(b.dtype())) {
    if (LargestMagnitude(x) * LargestMagnitude(y) * static_cast<double>(depth) >= 0x1p53) {
      return Unimplemented("the sums of products could pass 2^53");
    }
    GRAFT_ASSIGN_OR_RETURN(sums, Cast(sums, DType::kInt64));
  }
  return Cast(sums, result.dtype());
}

absl::StatusOr<Tensor> SwapLastTwo(const Tensor& x, bool swap) {
  GRAFT_RETURN_IF_ERROR(CheckNumbers(x));
  if (x.shape().rank() < 2) return Invalid(ToString(x.shape()), " is no matrix");
  if (!swap) return Raw(x);
  Dims order(x.shape().rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[order.size() - 2], order.back());
  return Transpose(Raw(x), order);
}

Shape BatchOf(const Tensor& x) {
  return Shape(std::span(x.shape().dims()).first(x.shape().rank() - 2));
}

// For each matrix of the broadcast `batch`, which matrix of `x` it is.
absl::StatusOr<Tensor> MatrixNumbers(const Tensor& x, const Shape& batch) {
  std::vector<int64_t> numbers(BatchOf(x).num_elements());
  std::iota(numbers.begin(), numbers.end(), 0);
  return BroadcastTo(Tensor::Of(BatchOf(x), std::move(numbers)), batch);
}

bool IsPointwise(Window window, const Shape& image) {
  for (int axis = 0; axis < std::ssize(window); ++axis) {
    const auto [size, stride, dilation, padding, output] = window[axis];
    if (size != 1 || stride != 1 || padding != 0 || output != image[axis + 1]) return false;
  }
  return true;
}

}  // namespace

absl::StatusOr<Tensor> MatMul(const Tensor& a, const Tensor& b, bool transpose_a, bool transpose_b,
                              DType result) {
  GRAFT_ASSIGN_OR_RETURN(const Tensor left, SwapLastTwo(a, transpose_a));
  GRAFT_ASSIGN_OR_RETURN(const Tensor right, SwapLastTwo(b, !transpose_b));
  const int64_t m = left.shape()[-2];
  const int64_t n = right.shape()[-2];
  const int64_t k = left.shape()[-1];
  const std::optional<Shape> batch = Broadcast(BatchOf(left), BatchOf(right));
  if (!batch || right.shape()[-1] != k) {
    return Invalid("cannot multiply ", ToString(a.shape()), " and ", ToString(b.shape()));
  }
  Dims dims = batch->dims();
  dims.insert(dims.end(), {m, n});
  GRAFT_RETURN_IF_ERROR(CheckShape(dims));
  if (Shape(dims).num_elements() == 0) return Zeros(Type(result, dims));
  GRAFT_ASSIGN_OR_RETURN(const Tensor lefts, MatrixNumbers(left, *batch));
  GRAFT_ASSIGN_OR_RETURN(const Tensor rights, MatrixNumbers(right, *batch));
  const auto sum = [&]<typename Number>(const Number* x, const Number* y, Number* sums) {
    for (int64_t i = 0; i < lefts.num_elements(); ++i) {
      AddProduct<Number>({x + (lefts.elements<int64_t>()[i] * m * k), m, k},
                         {y + (rights.elements<int64_t>()[i] * n * k), n, k},
                         {sums + (i * m * n), m, n});
    }
  };
  return SumProducts(left, right, k, Type(result, dims), sum);
}

absl::StatusOr<Tensor> Convolve(const Tensor& x, const Tensor& filter, Window window,
                                int64_t groups, DType result) {
  GRAFT_RETURN_IF_ERROR(CheckNumbers(filter));
  const int64_t outputs = filter.shape()[0];
  const int64_t inputs = x.shape()[-1];
  const int64_t group_inputs = filter.shape()[-1];
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, ResultShape(x, window, outputs));
  GRAFT_RETURN_IF_ERROR(CheckFilter(x, filter, window,
                                    filter.shape().rank() == shape.rank() && groups > 0 &&
                                        outputs % groups == 0 && inputs % groups == 0 &&
                                        inputs / groups == group_inputs));
  const int64_t group_outputs = outputs / groups;
  const int64_t depth = Product(filter.shape(), 1, shape.rank());
  const int64_t positions = NumPositions(shape);
  const auto sum = [&]<typename Number>(const Number* image, const Number* weights, Number* sums) {
    if (groups == 1 && IsPointwise(window, x.shape())) {
      AddProduct<Number>({image, positions, depth}, {weights, outputs, depth},
                         {sums, positions, outputs});
      return;
    }
    // Each row holds what the window covers at one position, group after group.
    const int64_t width = groups * depth;
    const int64_t tile = std::max<int64_t>(kTileElements / width, 16);
    Taps taps(window, x.shape(), shape);
    std::vector<Number> patches;
    for (int64_t first = 0; first < positions; first += tile) {
      const int64_t rows = std::min(tile, positions - first);
      patches.assign(rows * width, 0);
      for (int64_t row = 0; row < rows; ++row) {
        for (const auto [tap, position] : taps.At(first + row)) {
          for (int64_t g = 0; g < groups; ++g) {
            std::copy_n(image + (position * inputs) + (g * group_inputs), group_inputs,
                        &patches[(row * width) + (g * depth) + (tap * group_inputs)]);
          }
        }
      }
      for (int64_t g = 0; g < groups; ++g) {
        AddProduct<Number>(
            {&patches[g * depth], rows, depth, width},
            {weights + (g * group_outputs * depth), group_outputs, depth},
            {sums + (first * outputs) + (g * group_outputs), rows, group_outputs, outputs});
      }
    }
  };
  return SumProducts(x, filter, depth, Type(result, shape), sum);
}

absl::StatusOr<Tensor> ConvolveDepthwise(const Tensor& x, const Tensor& filter, Window window,
                                         DType result) {
  GRAFT_RETURN_IF_ERROR(CheckNumbers(filter));
  const int64_t channels = filter.shape()[-1];
  const int64_t inputs = x.shape()[-1];
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, ResultShape(x, window, channels));
  const int64_t leading = Product(filter.shape(), 0, filter.shape().rank() + 1 - shape.rank());
  GRAFT_RETURN_IF_ERROR(
      CheckFilter(x, filter, window, leading == 1 && inputs > 0 && channels % inputs == 0));
  Tensor repeated = x;
  if (channels != inputs) {
    std::vector<int64_t> sources(channels);
    for (int64_t i = 0; i < channels; ++i) sources[i] = i / (channels / inputs);
    GRAFT_ASSIGN_OR_RETURN(repeated, Take(x, -1, sources));
  }
  const auto sum = [&]<typename Number>(const Number* image, const Number* weights, Number* sums) {
    Taps taps(window, x.shape(), shape);
    for (int64_t at = 0, end = NumPositions(shape); at < end; ++at) {
      for (const auto [tap, position] : taps.At(at)) {
        AddElementProducts(image + (position * channels), weights + (tap * channels),
                           sums + (at * channels), channels);
      }
    }
  };
  return SumProducts(repeated, filter, NumPositions(filter.shape()), Type(result, shape), sum);
}

absl::StatusOr<Tensor> ConvolveTransposed(const Tensor& x, const Tensor& filter, Window window,
                                          DType result) {
  GRAFT_RETURN_IF_ERROR(CheckNumbers(filter));
  const int64_t outputs = filter.shape()[0];
  const int64_t inputs = x.shape()[-1];
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, ResultShape(x, window, outputs));
  GRAFT_RETURN_IF_ERROR(CheckFilter(
      x, filter, window, filter.shape().rank() == shape.rank() && filter.shape()[-1] == inputs));
  const int64_t num_taps = Product(filter.shape(), 1, shape.rank() - 1);
  const auto sum = [&]<typename Number>(const Number* image, const Number* weights, Number* sums) {
    // Each row holds what one input position adds, by output channel and tap.
    const int64_t width = outputs * num_taps;
    const int64_t tile = std::max<int64_t>(kTileElements / width, 16);
    const int64_t positions = NumPositions(x.shape());
    Taps taps(window, shape, x.shape());
    std::vector<Number> terms;
    for (int64_t first = 0; first < positions; first += tile) {
      const int64_t rows = std::min(tile, positions - first);
      terms.assign(rows * width, 0);
      AddProduct<Number>({image + (first * inputs), rows, inputs}, {weights, width, inputs},
                         {terms.data(), rows, width});
      for (int64_t row = 0; row < rows; ++row) {
        for (const auto [tap, position] : taps.At(first + row)) {
          for (int64_t c = 0; c < outputs; ++c) {
            sums[(position * outputs) + c] += terms[(row * width) + (c * num_taps) + tap];
          }
        }
      }
    }
  };
  return SumProducts(x, filter, num_taps * inputs, Type(result, shape), sum);
}

absl::StatusOr<Tensor> Pool(Pooling pooling, const Tensor& x, Window window) {
  const int64_t channels = x.shape()[-1];
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, ResultShape(x, window, channels));
  const std::vector<double> image = Doubles(x);
  const bool is_maximum = pooling == Pooling::kMaximum;
  std::vector<double> pooled(shape.num_elements(),
                             is_maximum ? -std::numeric_limits<double>::infinity() : 0);
  Taps taps(window, x.shape(), shape);
  for (int64_t at = 0; at * channels < std::ssize(pooled); ++at) {
    const std::span<double> out = std::span(pooled).subspan(at * channels, channels);
    const std::vector<Taps::Tap>& inside = taps.At(at);
    for (const Taps::Tap& tap : inside) {
      const double* in = &image[tap.position * channels];
      for (int64_t c = 0; c < channels; ++c) {
        const double term = pooling == Pooling::kRootMeanSquare ? in[c] * in[c] : in[c];
        out[c] = is_maximum ? std::max(out[c], term) : out[c] + term;
      }
    }
    if (is_maximum || pooling == Pooling::kSum) continue;
    if (inside.empty()) return Invalid("a window lies wholly in the padding");
    for (double& number : out) {
      number /= static_cast<double>(inside.size());
      if (pooling == Pooling::kRootMeanSquare) number = std::sqrt(number);
    }
  }
  const Type type(x.dtype(), shape);
  return IsFloat(x.dtype()) ? StoreDoubles(type, pooled) : Tensor::FromDoubles(type, pooled);
}

}  // namespace graft::eval
