// Cutting, joining and padding along axes.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "graft/eval/facts.h"
#include "graft/ir/limits.h"
#include "graft/ir/status.h"
#include "lib/eval/movement.h"
#include "lib/eval/numbers.h"
#include "lib/onnx/ops/operands.h"
#include "lib/onnx/ops/readings.h"
#include "lib/onnx/ops/table.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

// For known bounds and a known size.
eval::Stride StrideOf(const Cut& cut, int64_t size) {
  const bool is_forward = cut.step > 0;
  const auto position = [&](int64_t i, int64_t least) {
    return std::clamp(i < 0 ? i + size : i, least, std::max(is_forward ? size : size - 1, least));
  };
  const int64_t start = position(cut.start, 0), end = position(cut.end, is_forward ? 0 : -1);
  const int64_t step = std::clamp<int64_t>(cut.step, -kMaxElements, kMaxElements);
  const int64_t span = is_forward ? end - start : start - end;
  return {start, size > 0 && span > 0 ? ((span - 1) / std::abs(step)) + 1 : 0, step};
}

// ONNX Runtime takes the largest integers for "to the end" even when it walks backward.
bool IsDisputed(const Cut& cut) {
  return cut.step < 0 && (cut.end == INT32_MAX || cut.end == INT64_MAX);
}

absl::StatusOr<Type> InferSlice(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const auto cuts, CutsOf(call));
  if (!cuts) return Shaped(call, AnySizes(ShapeOf(call).rank()));
  Dims dims = ShapeOf(call).dims();
  for (const Cut& cut : *cuts) {
    int64_t& size = dims[cut.axis];
    const bool is_known = size >= 0 && !IsDisputed(cut) &&
                          std::ranges::none_of(Dims{cut.start, cut.end, cut.step}, eval::IsMark);
    if (!IsWhole(cut, size)) size = is_known ? StrideOf(cut, size).count : kDynamic;
  }
  return Shaped(call, dims);
}

absl::StatusOr<Tensor> RunSlice(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const auto cuts, CutsOf(call));
  if (!cuts || !call.results[0].shape().is_static())
    return Unimplemented("runtimes differ on its bounds");
  std::vector<eval::Stride> strides;
  for (const int64_t size : ShapeOf(call).dims()) strides.push_back({.count = size});
  for (const Cut& cut : *cuts) strides[cut.axis] = StrideOf(cut, ShapeOf(call)[cut.axis]);
  return eval::StridedSlice(In(call), strides);
}

absl::StatusOr<Type> InferConcat(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Type elements, CommonElements(call, 0, call.num_operands()));
  int rank = -1;
  for (int i = 0; i < call.num_operands(); ++i) rank = std::max(rank, ShapeOf(call, i).rank());
  if (rank < 0) return elements.WithShape(Shape::Unranked());
  GRAFT_ASSIGN_OR_RETURN(const int axis, eval::ResolveAxis(call.attr("axis").as_int(), rank));
  Dims dims(rank, kDynamic);
  dims[axis] = 0;
  for (int i = 0; i < call.num_operands(); ++i) {
    const Shape& part = ShapeOf(call, i);
    if (part.has_rank() && part.rank() != rank) return Invalid("the ranks of its operands differ");
    for (int other = 0; other < rank; ++other) {
      if (other == axis) continue;
      GRAFT_ASSIGN_OR_RETURN(dims[other], Meet(dims[other], part[other]));
    }
    const bool adds_up = dims[axis] == 0 || part[axis] == 0 || (dims[axis] > 0 && part[axis] > 0);
    dims[axis] = adds_up ? eval::WrappingAdd(dims[axis], part[axis]) : kDynamic;
  }
  return elements.WithShape(dims);
}

absl::StatusOr<Tensor> RunConcat(const OpCall& call) {
  Tensors parts;
  for (const OpCall::Operand& operand : call.operands)
    parts.push_back(operand.value ? *operand.value : Tensor());
  return eval::Concatenate(parts, call.attr("axis").as_int());
}

absl::StatusOr<Types> InferSplit(const OpCall& call) {
  constexpr int64_t kMostParts = 1 << 16;
  const IntList list = ListOf(call, 1, "split");
  const int64_t stated = list.count > 0 ? list.count : call.attr("num_outputs").as_int();
  const int64_t count = call.results.empty() ? stated : std::ssize(call.results);
  if (count < 1 || count > kMostParts || (stated > 0 && stated != count))
    return Invalid("the number of its parts does not fit");
  const Shape& shape = ShapeOf(call);
  if (!shape.has_rank()) return Types(count, call.type(0));
  GRAFT_ASSIGN_OR_RETURN(const int axis,
                         eval::ResolveAxis(call.attr("axis").as_int(), shape.rank()));
  Types types;
  Dims dims = shape.dims();
  const int64_t whole = shape[axis];
  int64_t left = whole;
  for (int64_t i = 0; i < count; ++i) {
    if (list.count == 0) {  // The last part may be smaller.
      dims[axis] = whole >= 0   ? std::min((whole + count - 1) / count, left)
                   : count == 1 ? whole
                                : kDynamic;
    } else {
      dims[axis] = list.ints ? (*list.ints)[i] : kDynamic;
      if (list.ints && (dims[axis] < 0 || dims[axis] > kMaxElements))
        return Invalid("a part has the size ", dims[axis]);
    }
    left -= dims[axis];
    types.push_back(Shaped(call, dims));
  }
  if (whole >= 0 && list.ints && left != 0) return Invalid("its parts do not add up to ", whole);
  return types;
}

absl::StatusOr<Tensors> RunSplit(const OpCall& call) {
  const int64_t axis = call.attr("axis").as_int();
  Dims sizes;
  for (const Type& part : call.results) sizes.push_back(part.shape()[axis]);
  return eval::Split(In(call), axis, sizes);
}

absl::StatusOr<Type> InferPad(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const std::optional<Margins> pads, PadsOf(call));
  if (!pads) return Shaped(call, AnySizes(ShapeOf(call).rank()));
  Dims dims = ShapeOf(call).dims();
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const auto [before, after] = (*pads)[axis];
    const bool is_known = !eval::IsMark(before) && !eval::IsMark(after);
    if (is_known && before + after == 0) continue;
    if (is_known && dims[axis] >= 0 && dims[axis] + before + after < 0)
      return Invalid("it crops more than there is");
    dims[axis] = is_known && dims[axis] >= 0 ? dims[axis] + before + after : kDynamic;
  }
  return Shaped(call, dims);
}

absl::StatusOr<Tensor> Wrapped(Tensor x, std::span<const eval::Padding> padding) {
  for (int axis = 0; axis < std::ssize(padding); ++axis) {
    const int64_t size = x.shape()[axis];
    if (size == 0) return Invalid("there is nothing to repeat");
    std::vector<int64_t> positions;
    for (int64_t i = -padding[axis].before; i < size + padding[axis].after; ++i)
      positions.push_back(((i % size) + size) % size);
    GRAFT_ASSIGN_OR_RETURN(x, eval::Take(x, axis, positions));
  }
  return x;
}

absl::StatusOr<Tensor> RunPad(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const std::optional<Margins> pads, PadsOf(call));
  if (!pads || !call.results[0].shape().is_static()) return Invalid("its amounts are not integers");
  std::vector<eval::Stride> kept;
  std::vector<eval::Padding> padding;
  for (const auto [before, after] : *pads) {
    const int64_t size = ShapeOf(call)[std::ssize(kept)];
    kept.push_back({std::max<int64_t>(-before, 0),
                    size + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0)});
    if (kept.back().count < 0) return Unimplemented("it crops its own padding");
    padding.push_back({std::max<int64_t>(before, 0), std::max<int64_t>(after, 0)});
  }
  GRAFT_ASSIGN_OR_RETURN(const Tensor x, eval::StridedSlice(In(call), kept));
  const std::string_view mode = call.attr("mode").as_string();
  if (mode == "reflect" || mode == "edge")
    return eval::Pad(x, padding, mode == "edge" ? eval::Border::kEdge : eval::Border::kReflect);
  if (mode == "wrap") return Wrapped(x, padding);
  const double number = call.attr("value").as_float();
  return eval::Pad(
      x, padding,
      call.has_operand(2) ? In(call, 2) : Tensor::FromDoubles({x.dtype(), {}}, {&number, 1}));
}

// A list that is an operand, with marks, or else an attribute.
std::optional<Dims> AmountsOf(const OpCall& call, int index, std::string_view name) {
  std::optional<Dims> known = ListOf(call, index, name).ints;
  if (!known) return MarksOf(call, index);
  // These stand for "far before the start", and must not pass for marks.
  std::ranges::replace_if(*known, eval::IsMark, int64_t{OpCall::kUnknownElement} - 1);
  return known;
}

// The listed ones, or else the first `count`.
absl::StatusOr<std::optional<Dims>> AxesOrFirst(const OpCall& call, int64_t count) {
  const IntList list = ListOf(call, 3, "axes");
  if (!list.ints || !ShapeOf(call).has_rank() || list.count > kMaxRank) return std::nullopt;
  Dims axes = *list.ints;
  for (int64_t axis = 0; !list.is_given && axis < std::min<int64_t>(count, kMaxRank + 1); ++axis)
    axes.push_back(axis);
  return ResolveAxes(axes, ShapeOf(call).rank());
}

}  // namespace

absl::StatusOr<std::optional<std::vector<Cut>>> CutsOf(const OpCall& call) {
  const auto starts = AmountsOf(call, 1, "starts"), ends = AmountsOf(call, 2, "ends");
  if (!starts || !ends) return std::nullopt;
  const auto steps = call.has_operand(4) ? AmountsOf(call, 4, "") : Dims(starts->size(), 1);
  GRAFT_ASSIGN_OR_RETURN(const std::optional<Dims> axes, AxesOrFirst(call, std::ssize(*starts)));
  if (!steps || !axes) return std::nullopt;
  const size_t count = axes->size();
  if (starts->size() != count || ends->size() != count || steps->size() != count ||
      std::ranges::count(*steps, 0) > 0)
    return Invalid("it needs a start, an end and a step other than 0 for each axis");
  std::vector<Cut> cuts(count);
  for (size_t i = 0; i < count; ++i) cuts[i] = {(*axes)[i], (*starts)[i], (*ends)[i], (*steps)[i]};
  return cuts;
}

bool IsWhole(const Cut& cut, int64_t size) {
  const bool ends_last =
      size >= 0 ? cut.end >= size
                : cut.end >= INT32_MAX || (size != kDynamic && cut.end == eval::MarkOfSize(size));
  return cut.start == 0 && cut.step == 1 && ends_last;
}

absl::StatusOr<std::optional<Margins>> PadsOf(const OpCall& call) {
  const std::optional<Dims> amounts = AmountsOf(call, 1, "pads");
  GRAFT_ASSIGN_OR_RETURN(const std::optional<Dims> axes, AxesOrFirst(call, ShapeOf(call).rank()));
  if (!amounts || !axes) return std::nullopt;
  const auto is_huge = [](int64_t amount) {
    return amount > kMaxElements || amount < -kMaxElements;
  };
  if (amounts->size() != 2 * axes->size() || std::ranges::any_of(*amounts, is_huge))
    return Invalid("it needs two amounts for each axis");
  Margins margins(ShapeOf(call).rank());
  for (size_t i = 0; i < axes->size(); ++i)
    margins[(*axes)[i]] = {(*amounts)[i], (*amounts)[i + axes->size()]};
  return margins;
}

void AddSlices(OpTable& table) {
  constexpr Trait kMoves = Trait::kMovesData;
  table.Add({"Slice", {1, 5}, kMoves, InferSlice, RunSlice, {}, MoveMarksOfFirst});
  table.Add({"Concat", {1, OpTable::kMany}, kMoves, InferConcat, RunConcat, {}, MoveMarksOfAll});
  table.Add({"Split", {1, 2}, kMoves, InferSplit, RunSplit, {{"axis", 0}}, MoveMarksOfFirst});
  table.Add({"Pad", {1, 4}, kMoves, InferPad, RunPad, {{"mode", "constant"}}});
}

}  // namespace graft::onnx
