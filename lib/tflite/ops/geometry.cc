#include "lib/tflite/ops/geometry.h"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "graft/ir/limits.h"
#include "graft/ir/status.h"
#include "lib/support/strings.h"
#include "lib/tflite/ops/operands.h"

namespace graft::tflite {
namespace {

constexpr int64_t kLargest = std::numeric_limits<int32_t>::max();

// One entry of a strided slice, such as 1:-1:2.
struct Range {
  MaybeInt begin = 0;
  MaybeInt end = 0;
  MaybeInt step = 1;
  bool from_first = true;
  bool to_last = true;
  bool end_is_offset = false;
  bool shrinks = false;
};

absl::StatusOr<eval::Stride> Resolve(const Range& range, int64_t size) {
  if (range.step == 0) return Invalid("a stride is zero");
  const bool has_start =
      size >= 0 && size <= kMaxElements && range.step && (range.from_first || range.begin);
  if (!has_start) return eval::Stride{.count = range.shrinks ? 1 : kDynamic};
  const int64_t step = std::clamp(*range.step, -kMaxElements, kMaxElements);
  const int64_t low = step > 0 ? 0 : -1;
  const int64_t high = size + low;
  const auto place = [&](int64_t index) {
    return std::clamp(index < 0 ? index + size : index, low, high);
  };
  const int64_t first = step > 0 ? low : high;
  const int64_t start = range.from_first ? first : place(*range.begin);
  if (range.shrinks) {
    if (start >= 0 && start < size) return eval::Stride{.start = start, .count = 1};
    return Invalid("the index ", range.begin.value_or(0), " is outside an axis of size ", size);
  }
  if (!range.to_last && !range.end) return eval::Stride{.count = kDynamic};
  int64_t stop = step > 0 ? high : low;
  if (range.end_is_offset && !range.to_last) {
    // The runtime does not cut such a range short.
    if (*range.end < low - start || *range.end > high - start) {
      return Invalid("the offset ", *range.end, " leaves an axis of size ", size);
    }
    stop = start + *range.end;
  } else if (!range.to_last) {
    stop = place(*range.end);
  }
  const int64_t distance = std::max<int64_t>(step > 0 ? stop - start : start - stop, 0);
  return eval::Stride{start, (distance + std::abs(step) - 1) / std::abs(step), step};
}

}  // namespace

absl::StatusOr<std::vector<eval::WindowAxis>> WindowOf(const OpCall& call,
                                                       std::span<const int64_t> image,
                                                       std::span<const int64_t> size) {
  static constexpr std::array kStrides = {"stride_d", "stride_h", "stride_w"};
  static constexpr std::array kDilations = {"dilation_d_factor", "dilation_h_factor",
                                            "dilation_w_factor"};
  const std::string_view padding = call.attr("padding").as_string();
  if (padding != "SAME" && padding != "VALID") return Invalid("the padding is not SAME or VALID");
  std::vector<eval::WindowAxis> window;
  for (size_t i = 0; i < image.size(); ++i) {
    const size_t name = kStrides.size() - image.size() + i;
    const Attr& stated_dilation = call.attr(kDilations[name]);
    const int64_t dilation = stated_dilation.is_none() ? 1 : stated_dilation.as_int();
    const int64_t stride = call.attr(kStrides[name]).as_int();
    if (std::min(stride, dilation) < 1 || size[i] == 0 ||
        std::max({stride, dilation, size[i]}) > kLargest) {
      return Invalid("a window cannot have size ", size[i], ", stride ", stride, " and dilation ",
                     dilation);
    }
    eval::WindowAxis& axis = window.emplace_back(eval::WindowAxis{
        .size = size[i], .stride = stride, .dilation = dilation, .output = kDynamic});
    const bool is_known = image[i] >= 0 && image[i] <= kMaxElements;
    if (!is_known || (size[i] < 0 && padding == "VALID")) continue;
    const int64_t extent = ((size[i] - 1) * dilation) + 1;
    axis.output = (image[i] + stride - (padding == "SAME" ? 1 : extent)) / stride;
    if (axis.output < 0) return Invalid("a window of ", extent, " does not fit in ", image[i]);
    axis.padding = std::max<int64_t>(((axis.output - 1) * stride) + extent - image[i], 0) / 2;
  }
  return window;
}

absl::StatusOr<SlicePlan> PlanStridedSlice(const OpCall& call) {
  int64_t count = kDynamic;
  for (const int operand : {1, 2, 3}) {
    GRAFT_ASSIGN_OR_RETURN(
        count, Agree(count, call.type(operand).shape().num_elements(), "the numbers of ranges"));
  }
  const Shape& shape = call.type(0).shape();
  if (count == kDynamic || !shape.has_rank()) return SlicePlan();
  if (count > 32) return Invalid("the masks do not reach ", count, " ranges");
  GRAFT_ASSIGN_OR_RETURN(const MaybeInts begins, ElementsOf(call, 1, count));
  GRAFT_ASSIGN_OR_RETURN(const MaybeInts ends, ElementsOf(call, 2, count));
  GRAFT_ASSIGN_OR_RETURN(const MaybeInts steps, ElementsOf(call, 3, count));
  const auto has = [&](const char* mask, int64_t i) {
    return (call.attr(mask).as_int() >> i & 1) != 0;
  };

  int64_t unnamed = shape.rank();
  for (int64_t i = 0; i < count; ++i) {
    if (!has("ellipsis_mask", i) && !has("new_axis_mask", i)) --unnamed;
  }
  // The runtime drops the last range where an ellipsis stands for no axis.
  if (unnamed == 0 && call.attr("ellipsis_mask").as_int() != 0) {
    return Unimplemented("an ellipsis stands for no axis");
  }
  if (unnamed < 0) return Invalid("there are more ranges than axes in ", ToString(shape));
  SlicePlan plan;
  Dims dims;
  // The first ellipsis stands for the axes that no range names. Without one, they come last.
  const auto keep_unnamed = [&] {
    for (; unnamed > 0; --unnamed) {
      dims.push_back(shape[std::ssize(plan.strides)]);
      plan.strides.push_back({.count = dims.back()});
    }
  };
  for (int64_t i = 0; i < count; ++i) {
    if (has("ellipsis_mask", i)) {
      keep_unnamed();
    } else if (has("new_axis_mask", i)) {
      dims.push_back(1);
    } else {
      const Range range = {.begin = begins[i],
                           .end = ends[i],
                           .step = steps[i],
                           .from_first = has("begin_mask", i),
                           .to_last = has("end_mask", i),
                           .end_is_offset = call.attr("offset").as_bool(),
                           .shrinks = has("shrink_axis_mask", i)};
      GRAFT_ASSIGN_OR_RETURN(const eval::Stride stride,
                             Resolve(range, shape[std::ssize(plan.strides)]));
      plan.strides.push_back(stride);
      if (!range.shrinks) dims.push_back(stride.count);
    }
  }
  keep_unnamed();
  plan.shape = dims;
  return plan;
}

}  // namespace graft::tflite
