// Kernels that pool, resize or transform images, and that choose among boxes.

#include <array>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>
#include <queue>

#include "lib/eval/convolution.h"
#include "lib/eval/movement.h"
#include "lib/tflite/ops/geometry.h"
#include "lib/tflite/ops/kernels.h"

namespace graft::tflite {
namespace {

using eval::Pooling;

template <Pooling kPooling>
absl::StatusOr<Tensor> Pool(const OpCall& call) {
  const Tensor x = Stored(call, 0);
  if (kPooling == Pooling::kRootMeanSquare && !IsFloat(x.dtype())) return NotCovered(call);
  const Dims size = {call.attr("filter_height").as_int(), call.attr("filter_width").as_int()};
  GRAFT_ASSIGN_OR_RETURN(const auto window, WindowOf(call, Dims{x.shape()[1], x.shape()[2]}, size));
  return Activate(call, eval::Pool(kPooling, x, window));
}

// How positions along one axis of the result map to the operand: `from` for every `to`.
struct Zoom {
  Zoom(const OpCall& call, int axis)
      : size(call.type(0).shape()[axis]),
        count(ResultShape(call)[axis]),
        aligns_corners(call.attr("align_corners").as_bool()),
        has_centres(call.attr("half_pixel_centers").as_bool()),
        from(aligns_corners && count > 1 ? size - 1 : size),
        to(aligns_corners && count > 1 ? count - 1 : count) {}

  // Of the position's middle, if pixels have centres.
  float Source(int64_t position) const {
    return (static_cast<float>(position) + (has_centres ? 0.5F : 0)) *
           (static_cast<float>(from) / static_cast<float>(to));
  }
  int64_t Inside(double position) const {
    return static_cast<int64_t>(std::clamp<double>(position, 0, size - 1));
  }

  int64_t size;
  int64_t count;
  bool aligns_corners;
  bool has_centres;
  int64_t from;
  int64_t to;
};

absl::StatusOr<Tensor> ResizeNearest(const OpCall& call) {
  Tensor image = Stored(call, 0);
  if (image.num_elements() == 0) return Invalid("the image is empty");
  // The axis that shrinks goes first, so that nothing in between is larger than both ends.
  const int first = ResultShape(call)[1] <= image.shape()[1] ? 1 : 2;
  for (const int axis : {first, 3 - first}) {
    const Zoom zoom(call, axis);
    std::vector<int64_t> sources(zoom.count);
    for (int64_t i = 0; i < zoom.count; ++i) {
      sources[i] = zoom.Inside(zoom.aligns_corners ? std::round(zoom.Source(i)) : zoom.Source(i));
    }
    GRAFT_ASSIGN_OR_RETURN(image, eval::Take(image, axis, sources));
  }
  return image;
}

// The two neighbours of a position, and the weight of the second.
struct Between {
  int64_t low;
  int64_t high;
  float weight;
};

// Signed integers find their positions in steps of 1/1024.
std::vector<Between> Neighbours(const Zoom& zoom, bool is_fixed_point) {
  std::vector<Between> all;
  const int64_t step = ((1024 * zoom.from) + (zoom.to / 2)) / zoom.to;
  for (int64_t i = 0; i < zoom.count; ++i) {
    const int64_t fixed = (i * step) + (zoom.has_centres ? (step / 2) - 512 : 0);
    const double at = is_fixed_point ? static_cast<double>(fixed) / 1024
                                     : zoom.Source(i) - (zoom.has_centres ? 0.5F : 0);
    const int64_t low = zoom.Inside(at);
    all.push_back(
        {low, zoom.Inside(std::ceil(at)), static_cast<float>(at - static_cast<double>(low))});
  }
  return all;
}

template <typename Real>
Real Blend(const std::array<double, 4>& corners, Real down, Real right) {
  const auto corner = [&](int i) { return static_cast<Real>(corners[i]); };
  return (corner(0) * (1 - down) * (1 - right)) + (corner(1) * down * (1 - right)) +
         (corner(2) * (1 - down) * right) + (corner(3) * down * right);
}

absl::StatusOr<Tensor> ResizeBilinear(const OpCall& call) {
  const Tensor x = Stored(call, 0);
  GRAFT_RETURN_IF_ERROR(eval::CheckNumbers(x));
  if (x.num_elements() == 0) return Invalid("the image is empty");
  if (call.attr("align_corners").as_bool() && call.attr("half_pixel_centers").as_bool()) {
    return Invalid("align_corners and half_pixel_centers exclude each other");
  }
  const bool is_fixed_point = x.dtype() == DType::kInt8 || x.dtype() == DType::kInt16;
  const std::vector<Between> rows = Neighbours(Zoom(call, 1), is_fixed_point);
  const std::vector<Between> columns = Neighbours(Zoom(call, 2), is_fixed_point);
  const std::vector<double> image = eval::Doubles(x);
  const int64_t channels = x.shape()[3];
  const int64_t row_size = x.shape()[2] * channels;
  const int64_t image_size = x.shape()[1] * row_size;
  std::vector<double> resized;
  resized.reserve(ResultShape(call).num_elements());
  for (int64_t start = 0; start < std::ssize(image); start += image_size) {
    for (const Between& row : rows) {
      for (const Between& column : columns) {
        for (int64_t c = start; c < start + channels; ++c) {
          const auto at = [&](int64_t y, int64_t z) {
            return image[c + (y * row_size) + (z * channels)];
          };
          const std::array corners = {at(row.low, column.low), at(row.high, column.low),
                                      at(row.low, column.high), at(row.high, column.high)};
          resized.push_back(is_fixed_point ? Blend<double>(corners, row.weight, column.weight)
                                           : Blend<float>(corners, row.weight, column.weight));
        }
      }
    }
  }
  if (x.dtype() == DType::kUInt8) {
    for (double& number : resized) number = std::trunc(static_cast<float>(number) + 0.5F);
  }
  return IsFloat(x.dtype()) ? eval::StoreDoubles(ResultType(call), resized)
                            : Tensor::FromDoubles(ResultType(call), resized);
}

// The discrete Fourier transform, in place, of `count` elements that lie `stride` apart.
void Transform(std::complex<double>* data, int64_t count, int64_t stride) {
  for (int64_t i = 0, reversed = 0; i < count; ++i) {
    if (i < reversed) std::swap(data[i * stride], data[reversed * stride]);
    int64_t bit = count / 2;
    for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
    reversed |= bit;
  }
  for (int64_t half = 1; half < count; half *= 2) {
    for (int64_t k = 0; k < half; ++k) {
      const auto turn =
          std::polar(1.0, -std::numbers::pi * static_cast<double>(k) / static_cast<double>(half));
      for (int64_t i = k; i < count; i += 2 * half) {
        const std::complex<double> odd = turn * data[(i + half) * stride];
        data[(i + half) * stride] = data[i * stride] - odd;
        data[i * stride] += odd;
      }
    }
  }
}

// The operand is cropped or padded with zeros to the lengths.
absl::StatusOr<Tensor> Rfft2d(const OpCall& call) {
  const int64_t height = IntsOf(call, 1)[0];
  const int64_t width = IntsOf(call, 1)[1];
  if (!std::has_single_bit<uint64_t>(height) || !std::has_single_bit<uint64_t>(width)) {
    return Invalid("the lengths must be powers of two");
  }
  const Shape& shape = call.type(0).shape();
  const std::span<const float> signal = call.value(0)->elements<float>();
  const int64_t kept = ResultShape(call)[-1];
  std::vector<std::complex<float>> spectra;
  for (int64_t plane = 0; plane < eval::Product(shape, 0, shape.rank() - 2); ++plane) {
    std::vector<std::complex<double>> grid(height * width);
    for (int64_t y = 0; y < std::min(height, shape[-2]); ++y) {
      std::copy_n(signal.begin() + (((plane * shape[-2]) + y) * shape[-1]),
                  std::min(width, shape[-1]), &grid[y * width]);
      Transform(&grid[y * width], width, 1);
    }
    for (int64_t x = 0; x < kept; ++x) Transform(&grid[x], height, width);
    for (int64_t i = 0; i < height * kept; ++i) {
      spectra.emplace_back(grid[(i / kept * width) + (i % kept)]);
    }
  }
  return Tensor::Adopt(ResultType(call), std::move(spectra));
}

// Intersection over union. A box is two opposite corners.
float Overlap(std::span<const float> a, std::span<const float> b) {
  float area_a = 1;
  float area_b = 1;
  float shared = 1;
  for (const int axis : {0, 1}) {
    const auto [a_low, a_high] = std::minmax(a[axis], a[axis + 2]);
    const auto [b_low, b_high] = std::minmax(b[axis], b[axis + 2]);
    area_a *= a_high - a_low;
    area_b *= b_high - b_low;
    shared *= std::max(std::min(a_high, b_high) - std::max(a_low, b_low), 0.0F);
  }
  return area_a <= 0 || area_b <= 0 ? 0 : shared / (area_a + area_b - shared);
}

// With a positive sigma, an overlap below the threshold lowers a box's score.
absl::StatusOr<Tensors> NonMaxSuppression(const OpCall& call) {
  std::array<float, 3> parameters = {};
  for (int i = 3; i < call.num_operands(); ++i) {
    const std::span<const float> scalar = call.value(i)->elements<float>();
    if (scalar.size() != 1) return Invalid("operand ", i, " must be one float32");
    parameters[i - 3] = scalar[0];
  }
  const auto [max_overlap, min_score, sigma] = parameters;
  if (sigma < 0) return Invalid("sigma is negative");
  struct Candidate {
    float score;
    int32_t box;
    size_t compared = 0;  // With this many of the chosen.
    bool operator<(const Candidate& other) const { return score < other.score; }
  };
  std::priority_queue<Candidate> candidates;
  const std::span<const float> boxes = call.value(0)->elements<float>();
  const std::span<const float> scores = call.value(1)->elements<float>();
  for (int32_t box = 0; box < std::ssize(scores); ++box) {
    if (scores[box] > min_score) candidates.push({scores[box], box});
  }
  const Shape& shape = ResultShape(call);
  std::vector<int32_t> chosen;
  std::vector<float> chosen_scores;
  while (std::ssize(chosen) < shape[0] && !candidates.empty()) {
    Candidate next = candidates.top();
    candidates.pop();
    const float before = next.score;
    bool survives = true;
    for (size_t i = chosen.size(); survives && i-- > next.compared;) {
      const float overlap = Overlap(boxes.subspan(4 * next.box), boxes.subspan(4 * chosen[i]));
      if (sigma > 0) next.score *= std::exp(-0.5F / sigma * overlap * overlap);
      survives = !(overlap >= max_overlap) && next.score > min_score;
    }
    next.compared = chosen.size();
    if (survives && next.score != before) {
      candidates.push(next);
    } else if (survives) {
      chosen.push_back(next.box);
      chosen_scores.push_back(next.score);
    }
  }
  const auto count = static_cast<int32_t>(chosen.size());
  chosen.resize(shape[0]);
  chosen_scores.resize(shape[0]);
  Tensors results = {Tensor::Of(shape, std::move(chosen))};
  if (call.results.size() == 3) results.push_back(Tensor::Of(shape, std::move(chosen_scores)));
  results.push_back(Tensor::Scalar(count));
  return results;
}

constexpr auto kImageKernels = std::to_array<KernelEntry>({
    {"average_pool_2d", Pool<Pooling::kAverage>},
    {"l2_pool_2d", Pool<Pooling::kRootMeanSquare>},
    {"max_pool_2d", Pool<Pooling::kMaximum>},
    {"resize_nearest_neighbor", ResizeNearest},
    {"resize_bilinear", ResizeBilinear},
    {"rfft2d", Rfft2d},
    {"non_max_suppression_v4 non_max_suppression_v5", NonMaxSuppression},
});

}  // namespace

std::span<const KernelEntry> ImageKernels() { return kImageKernels; }

}  // namespace graft::tflite
