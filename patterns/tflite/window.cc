#include "tflite/window.h"

#include <algorithm>

#include "tflite/guards.h"

namespace graft::patterns::tfl {
namespace {

constexpr int kMaskBits = 31;

std::optional<Range> SliceRange(int64_t extent, int64_t begin, int64_t size) {
  if (extent == kDynamic) return begin == 0 && size == -1 ? std::optional(Range()) : std::nullopt;
  if (begin < 0 || begin >= extent) return std::nullopt;
  if (size == -1) size = extent - begin;
  if (size <= 0 || size > extent - begin) return std::nullopt;
  return Range{.begin = begin, .size = size};
}

std::optional<Range> StridedRange(Node node, int axis, int64_t begin, int64_t end, int64_t step) {
  const auto masked = [&](const char* mask) { return (node.attr(mask).as_int() >> axis) & 1; };
  const int64_t extent = node.operand(0).shape()[axis];
  const bool dropped = masked("shrink_axis_mask");
  if (step < 1 || step > INT32_MAX) return std::nullopt;
  if (masked("begin_mask")) begin = 0;
  if (extent == kDynamic) {
    const bool whole = begin == 0 && masked("end_mask") && step == 1 && !dropped;
    return whole ? std::optional(Range()) : std::nullopt;
  }
  const auto position = [&](int64_t i) {
    return std::clamp<int64_t>(i < 0 ? i + extent : i, 0, extent);
  };
  begin = position(begin);
  end = dropped ? std::min(begin + 1, extent) : masked("end_mask") ? extent : position(end);
  if (end <= begin) return std::nullopt;
  const int64_t size = (end - begin + step - 1) / step;
  return Range{.begin = begin, .size = size, .step = size == 1 ? 1 : step, .dropped = dropped};
}

}  // namespace

Window WholeWindow(const Shape& shape) {
  Window window;
  for (const int64_t size : shape.dims()) window.push_back({.size = size});
  return window;
}

std::optional<Window> WindowOf(Node node) {
  const bool strided = node.is("tfl.strided_slice");
  if (!strided && !node.is("tfl.slice")) return std::nullopt;
  if (node.attr("ellipsis_mask").as_int() != 0 || node.attr("new_axis_mask").as_int() != 0 ||
      node.attr("offset").as_bool()) {
    return std::nullopt;
  }
  const Shape& shape = node.operand(0).shape();
  const auto begins = IntsOf(node.operand(1)), ends = IntsOf(node.operand(2));
  const auto steps = strided ? IntsOf(node.operand(3)) : begins;
  if (!begins || !ends || !steps || shape.rank() > kMaskBits) return std::nullopt;
  for (const Dims* list : {&*begins, &*ends, &*steps}) {
    if (std::ssize(*list) != shape.rank()) return std::nullopt;
  }
  Window window;
  for (int i = 0; i < shape.rank(); ++i) {
    const auto range = strided ? StridedRange(node, i, (*begins)[i], (*ends)[i], (*steps)[i])
                               : SliceRange(shape[i], (*begins)[i], (*ends)[i]);
    if (!range) return std::nullopt;
    window.push_back(*range);
  }
  return window;
}

std::optional<Selection> SelectionOf(Node node) {
  if (!node.is("tfl.gather") || node.attr("batch_dims").as_int() != 0) return std::nullopt;
  const Value x = node.operand(0);
  const auto axis = NormalizeAxis(node.attr("axis").as_int(), x.rank());
  auto indices = node.operand(1).rank() == 1 ? IntsOf(node.operand(1)) : std::nullopt;
  if (!axis || !indices || indices->empty()) return std::nullopt;
  const auto [lowest, highest] = std::ranges::minmax(*indices);
  if (lowest < 0 || highest >= x.shape()[*axis]) return std::nullopt;
  return Selection{*axis, *std::move(indices)};
}

}  // namespace graft::patterns::tfl
