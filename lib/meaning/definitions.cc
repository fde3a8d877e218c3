#include "lib/meaning/definitions.h"

#include <algorithm>

#include "graft/meaning/guards.h"

namespace graft::internal {

void SketchByRow(std::span<const SketchRow> rows, std::string_view op, Sketch& sketch) {
  for (const SketchRow& row : rows) {
    for (const absl::string_view name : absl::StrSplit(ToAbsl(row.ops), ' ')) {
      if (ToStd(name) == op) return row.sketch(sketch);
    }
  }
}

std::optional<Tile> BroadcastOf(Value x, const Shape& to) {
  const Shape& from = x.shape();
  if (!from.is_static() || !to.is_static() || from.rank() > to.rank()) return std::nullopt;
  Tile tile = {x, to.dims()};
  for (int axis = -from.rank(); axis < 0; ++axis) {
    if (from[axis] != 1) tile.repeats.end()[axis] = 1;
  }
  return tile;
}

std::optional<Tile> ReadBroadcast(Node node) {
  return kit::KeepsElements(node) ? BroadcastOf(node.operand(0), node.type().shape())
                                  : std::nullopt;
}

std::optional<Reshape> ReadReshape(Node node) {
  if (!kit::KeepsElements(node)) return std::nullopt;
  return Reshape{node.operand(0), node.type().shape()};
}

std::optional<Cast> ReadCast(Node node) {
  const auto is_plain = [](const Type& type) {
    const DType dtype = type.dtype();
    const bool is_number = IsFloat(dtype) || IsInteger(dtype) || dtype == DType::kBool;
    return is_number && BitWidth(dtype) >= 8 && !type.is_quantized();
  };
  if (!is_plain(node.type()) || !is_plain(node.operand(0).type())) return std::nullopt;
  return Cast{node.operand(0), node.type().dtype()};
}

std::optional<Gather> ReadGather(Node node, int64_t axis, bool has_tuples) {
  const Value x = node.operand(0);
  const auto first = kit::NormalizeAxis(axis, x.rank());
  std::optional<Dims> indices = kit::IntsOf(node.operand(1));
  Dims arrangement = node.operand(1).shape().dims();
  if (!first || !indices || indices->empty() || (has_tuples && arrangement.empty()) ||
      !kit::KeepsElements(node)) {
    return std::nullopt;
  }
  const int64_t depth = has_tuples ? arrangement.back() : 1;
  if (has_tuples) arrangement.pop_back();
  for (int64_t i = 0; i < std::ssize(*indices); ++i) {
    if ((*indices)[i] < 0 || (*indices)[i] >= x.shape()[*first + (i % depth)]) return std::nullopt;
  }
  return Gather{x, *first, *std::move(indices), arrangement, depth};
}

std::optional<Range> RangeBetween(int64_t extent, int64_t begin, int64_t end, int64_t step) {
  const auto position = [&](int64_t i) {
    return std::clamp<int64_t>(i < 0 ? i + extent : i, 0, extent);
  };
  if (step < 1 || step > INT32_MAX || position(end) <= position(begin)) return std::nullopt;
  const int64_t size = (position(end) - position(begin) + step - 1) / step;
  return Range{.begin = position(begin), .size = size, .step = size == 1 ? 1 : step};
}

}  // namespace graft::internal
