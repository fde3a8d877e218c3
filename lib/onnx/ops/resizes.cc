// Resize and Upsample, one axis at a time.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "graft/ir/limits.h"
#include "graft/ir/status.h"
#include "graft/meaning/permutation.h"
#include "lib/eval/movement.h"
#include "lib/eval/numbers.h"
#include "lib/onnx/ops/operands.h"
#include "lib/onnx/ops/table.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

// Upsample and the Resize of opset 10 have only scales, and the simplest coordinates.
bool IsOldResize(const OpCall& call) { return call.num_operands() <= 2; }

struct Scaling {
  Dims sizes;
  std::vector<double> scales;
};

std::optional<std::vector<double>> GivenScales(const OpCall& call) {
  if (call.num_operands() > 1) {
    const Tensor* scales = call.value(IsOldResize(call) ? 1 : 2);
    return scales != nullptr ? scales->ToDoubles() : std::nullopt;
  }
  std::vector<double> scales;
  for (const Attr& scale : call.attr("scales").as_list()) scales.push_back(scale.as_float());
  return scales;
}

// For an input of known rank.
absl::StatusOr<Scaling> ScalingOf(const OpCall& call) {
  const Shape& shape = ShapeOf(call);
  Dims axes = *ListOf(call, -1, "axes").ints;
  if (axes.empty()) axes = Permutation::Identity(shape.rank()).axes();
  GRAFT_ASSIGN_OR_RETURN(axes, ResolveAxes(axes, shape.rank()));
  Scaling scaling = {shape.dims(), std::vector<double>(shape.rank(), 1)};
  const bool has_sizes = call.has_operand(3) && ShapeOf(call, 3).num_elements() != 0;
  const Dims sizes = has_sizes ? MarksOf(call, 3).value_or(Dims()) : Dims();
  const std::vector<double> scales = GivenScales(call).value_or(std::vector<double>());
  const bool is_plain =
      has_sizes ? call.attr("keep_aspect_ratio_policy").as_string() == "stretch"
                : call.attr("coordinate_transformation_mode").as_string() != "tf_crop_and_resize";
  for (size_t i = 0; i < axes.size(); ++i) {
    int64_t& size = scaling.sizes[axes[i]];
    double& scale = scaling.scales[axes[i]];
    if (!is_plain || (has_sizes ? sizes.size() : scales.size()) != axes.size()) {
      size = kDynamic;
    } else if (has_sizes) {
      scale = static_cast<double>(sizes[i]) / static_cast<double>(size);
      size = SizeFrom(sizes[i]);
    } else if (scale = scales[i]; scale != 1) {
      // Runtimes multiply as float32 or as float64.
      const double exact = std::floor(scale * static_cast<double>(size));
      const bool is_sure =
          exact == std::floor(static_cast<float>(scale) * static_cast<float>(size));
      size = size >= 0 && is_sure && exact >= 0 && exact <= kMaxElements
                 ? static_cast<int64_t>(exact)
                 : kDynamic;
    }
  }
  return scaling;
}

absl::StatusOr<Type> InferResize(const OpCall& call) {
  if (!ShapeOf(call).has_rank()) return call.type(0);
  GRAFT_ASSIGN_OR_RETURN(const Scaling scaling, ScalingOf(call));
  return Shaped(call, scaling.sizes);
}

// Where position `to` of the result lies in the input.
std::optional<double> Origin(std::string_view mode, double to, double scale, double from_size,
                             double to_size) {
  if (mode == "asymmetric") return to / scale;
  if (mode == "align_corners" && to_size == scale * from_size)
    return to_size > 1 ? to * (from_size - 1) / (to_size - 1) : 0;
  if (mode == "pytorch_half_pixel" && to_size == 1) return 0;
  if (mode == "half_pixel" || mode == "pytorch_half_pixel") return ((to + 0.5) / scale) - 0.5;
  return std::nullopt;
}

double Nearest(std::string_view mode, double origin) {
  if (mode == "floor") return std::floor(origin);
  if (mode == "ceil") return std::ceil(origin);
  return mode == "round_prefer_ceil" ? std::floor(origin + 0.5) : std::ceil(origin - 0.5);
}

absl::StatusOr<Tensor> ResizeAxis(const OpCall& call, const Tensor& x, int axis, int64_t size,
                                  double scale) {
  const bool is_old = IsOldResize(call), is_nearest = call.attr("mode").as_string() == "nearest";
  const auto last = static_cast<double>(x.shape()[axis] - 1);
  std::vector<int64_t> below, above;
  std::vector<double> shares;
  for (int64_t i = 0; i < size; ++i) {
    std::optional<double> origin =
        Origin(is_old ? "asymmetric" : call.attr("coordinate_transformation_mode").as_string(),
               static_cast<double>(i), scale, last + 1, static_cast<double>(size));
    if (!origin || last < 0 || (is_old && scale < 1))
      return Unimplemented("its coordinates are not covered");
    if (is_nearest)
      origin = Nearest(is_old ? "floor" : call.attr("nearest_mode").as_string(), *origin);
    const double place = std::clamp(*origin, 0.0, last);
    below.push_back(static_cast<int64_t>(std::floor(place)));
    above.push_back(static_cast<int64_t>(std::ceil(place)));
    shares.push_back(place - std::floor(place));
  }
  GRAFT_ASSIGN_OR_RETURN(Tensor low, eval::Take(x, axis, below));
  if (is_nearest) return low;
  GRAFT_ASSIGN_OR_RETURN(const Tensor high, eval::Take(x, axis, above));
  std::vector<double> numbers = eval::Doubles(low);
  const std::vector<double> others = eval::Doubles(high);
  const int64_t inner = eval::AxisSplit(low.shape(), axis).inner;
  for (int64_t i = 0; i < std::ssize(numbers); ++i)
    numbers[i] += shares[i / inner % size] * (others[i] - numbers[i]);
  return eval::StoreDoubles(low.type(), numbers);
}

absl::StatusOr<Tensor> RunResize(const OpCall& call) {
  const std::string_view mode = call.attr("mode").as_string();
  GRAFT_ASSIGN_OR_RETURN(const Scaling scaling, ScalingOf(call));
  if (!Shape(scaling.sizes).is_static() || call.attr("antialias").as_bool() ||
      (mode != "nearest" && (mode != "linear" || !IsFloat(In(call).dtype())))) {
    return Unimplemented("this kind of resizing is not covered");
  }
  Tensor x = In(call);
  // Axes that shrink go first, so that no step is larger than the input and the result.
  Dims axes = Permutation::Identity(x.shape().rank()).axes();
  std::ranges::stable_sort(axes, {}, [&](int64_t axis) { return scaling.scales[axis] > 1; });
  for (const int64_t axis : axes) {
    GRAFT_ASSIGN_OR_RETURN(
        x, ResizeAxis(call, x, static_cast<int>(axis), scaling.sizes[axis], scaling.scales[axis]));
  }
  return x;
}

}  // namespace

void AddResizes(OpTable& table) {
  table.Add({"Upsample", {1, 2}, Trait::kNone, InferResize, RunResize, {{"mode", "nearest"}}});
  table.Add({"Resize",
             {1, 4},
             Trait::kNone,
             InferResize,
             RunResize,
             {{"antialias", 0},
              {"coordinate_transformation_mode", "half_pixel"},
              {"keep_aspect_ratio_policy", "stretch"},
              {"mode", "nearest"},
              {"nearest_mode", "round_prefer_floor"}}});
}

}  // namespace graft::onnx
