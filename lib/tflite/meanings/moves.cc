// The operators that move data.

#include <algorithm>
#include <array>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "lib/tflite/meanings/meanings.h"

namespace graft::tflite {
namespace {

constexpr int kMaxSliceRank = 5;
constexpr int kMaskBits = 31;

std::optional<Transpose> ReadTranspose(Node node) {
  const Value x = node.operand(0);
  const std::optional<Dims> axes = kit::IntsOf(node.operand(1));
  const auto p = axes ? Permutation::Of(*axes) : std::nullopt;
  if (!p || p->rank() != x.rank() || p->rank() != node.type().rank() ||
      !SameElements(kit::IsPerChannel(x) ? p->Apply(x.type()) : x.type(), node.type())) {
    return std::nullopt;
  }
  return Transpose{x, *p};
}

Value BuildTranspose(Edit& edit, const Transpose& wanted) {
  const auto& [x, p] = wanted;
  return edit.Op("tfl.transpose", {x, Int32s(edit, p.axes())}, {}, p.Apply(x.type()));
}

Value BuildReshape(Edit& edit, const Reshape& wanted) {
  const auto& [x, shape] = wanted;
  if (!kit::IsSettledByCount(shape)) {
    Dims raised = x.shape().dims();
    raised.insert(raised.begin(), 1);
    if (x.rank() < 0 || shape != raised) return {};
    return edit.Op("tfl.expand_dims", {x, Int32s(edit, {0})});
  }
  // Many reshapes have one target, and can share its constant from the start.
  Value& target = kit::StateOfGraph<absl::flat_hash_map<Dims, Value>>(edit)[shape.dims()];
  if (!target.is_alive()) target = Int32s(edit, shape.dims());
  return edit.Op("tfl.reshape", {x, target}, {}, x.type().WithShape(shape));
}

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
  if (masked("begin_mask")) begin = 0;
  if (extent == kDynamic) {
    const bool whole = begin == 0 && masked("end_mask") && step == 1 && !dropped;
    return whole ? std::optional(Range()) : std::nullopt;
  }
  auto range =
      internal::RangeBetween(extent, begin, dropped || masked("end_mask") ? extent : end, step);
  if (range && dropped) range = {.begin = range->begin, .size = 1, .dropped = true};
  return range;
}

std::optional<Slice> ReadSlice(Node node) {
  const bool strided = node.is("tfl.strided_slice");
  if (strided && (node.attr("ellipsis_mask").as_bool() || node.attr("new_axis_mask").as_bool() ||
                  node.attr("offset").as_bool())) {
    return std::nullopt;
  }
  const Shape& shape = node.operand(0).shape();
  const auto begins = kit::IntsOf(node.operand(1)), ends = kit::IntsOf(node.operand(2));
  const auto steps = strided ? kit::IntsOf(node.operand(3)) : begins;
  if (!begins || !ends || !steps || shape.rank() > kMaskBits || !kit::KeepsElements(node)) {
    return std::nullopt;
  }
  for (const Dims* list : {&*begins, &*ends, &*steps}) {
    if (std::ssize(*list) != shape.rank()) return std::nullopt;
  }
  Slice slice = {.input = node.operand(0), .like = node};
  for (int i = 0; i < shape.rank(); ++i) {
    const auto range = strided ? StridedRange(node, i, (*begins)[i], (*ends)[i], (*steps)[i])
                               : SliceRange(shape[i], (*begins)[i], (*ends)[i]);
    if (!range) return std::nullopt;
    slice.ranges.push_back(*range);
  }
  return slice;
}

// A SLICE if that is enough, unless the model has STRIDED_SLICE here anyway.
Value BuildSlice(Edit& edit, const Slice& wanted) {
  const Value x = wanted.input;
  if (x.rank() > std::max(kMaxSliceRank, wanted.like.operand(0).rank())) return {};
  Dims begins, sizes, ends, steps, dims;
  int64_t open = 0, dropped = 0;
  bool strided = wanted.like.is("tfl.strided_slice");
  for (int axis = 0; axis < std::ssize(wanted.ranges); ++axis) {
    const Range& range = wanted.ranges[axis];
    begins.push_back(range.begin);
    sizes.push_back(range.size);
    ends.push_back(range.size == kDynamic ? 0 : range.begin + (range.size - 1) * range.step + 1);
    steps.push_back(range.step);
    if (range.size == kDynamic) open |= int64_t{1} << axis;
    if (range.dropped) dropped |= int64_t{1} << axis;
    if (!range.dropped) dims.push_back(range.size);
    strided |= range.dropped || range.step != 1;
  }
  const Type type = x.type().WithShape(dims);
  if (!strided) {
    return edit.Op("tfl.slice", {x, Int32s(edit, begins), Int32s(edit, sizes)}, {}, type);
  }
  return edit.Op("tfl.strided_slice",
                 {x, Int32s(edit, begins), Int32s(edit, ends), Int32s(edit, steps)},
                 {{"begin_mask", open}, {"end_mask", open}, {"shrink_axis_mask", dropped}}, type);
}

std::optional<Gather> ReadGather(Node node) {
  if (node.is("tfl.gather_nd")) return internal::ReadGather(node, 0, /*has_tuples=*/true);
  if (node.attr("batch_dims").as_bool()) return std::nullopt;
  return internal::ReadGather(node, node.attr("axis").as_int(), /*has_tuples=*/false);
}

Value BuildGather(Edit& edit, const Gather& wanted) {
  const auto& [x, axis, indices, arrangement, depth] = wanted;
  if (depth == 1) {
    return edit.Op("tfl.gather", {x, Int32s(edit, indices, arrangement)}, {{"axis", axis}});
  }
  if (axis != 0) return {};
  Dims tuples = arrangement.dims();
  tuples.push_back(depth);
  return edit.Op("tfl.gather_nd", {x, Int32s(edit, indices, tuples)});
}

std::optional<Tile> ReadTile(Node node) {
  const auto repeats = kit::IntsOf(node.operand(1));
  if (!repeats || std::ssize(*repeats) != node.operand(0).rank() || !kit::KeepsElements(node)) {
    return std::nullopt;
  }
  return Tile{node.operand(0), *repeats};
}

std::optional<Pad> ReadPad(Node node) {
  const auto amounts = kit::IntsOf(node.operand(1));
  const Value filler = node.operand(2);
  const std::optional<double> fill = filler ? kit::SplatOf(filler) : 0.0;
  const auto is_sane = [](int64_t amount) { return amount >= 0 && amount <= INT32_MAX / 2; };
  if (!amounts || std::ssize(*amounts) != 2 * node.operand(0).rank() || !fill ||
      !std::ranges::all_of(*amounts, is_sane) || !kit::KeepsElements(node) ||
      (filler && !SameElements(filler.type(), node.type()))) {
    return std::nullopt;
  }
  Pad pad = {.input = node.operand(0), .fill = *fill};
  for (size_t i = 0; i < amounts->size(); i += 2)
    pad.margins.push_back({(*amounts)[i], (*amounts)[i + 1]});
  return pad;
}

Value BuildPad(Edit& edit, const Pad& wanted) {
  const Value x = wanted.input;
  Dims all;
  for (const auto [before, after] : wanted.margins) all.insert(all.end(), {before, after});
  const Value amounts = Int32s(edit, all, {std::ssize(wanted.margins), 2});
  if (wanted.fill == 0) return edit.Op("tfl.pad", {x, amounts});
  if (!kit::IsFloat32(x)) return {};
  return edit.Op("tfl.padv2", {x, amounts, edit.Constant(Tensor::Scalar<float>(wanted.fill))});
}

std::optional<Concat> ReadConcat(Node node) {
  const auto axis = kit::NormalizeAxis(node.attr("axis").as_int(), node.type().rank());
  const bool stacks = node.is("tfl.pack");
  const auto fits = [&](Value part) {
    return SameElements(part.type(), node.type()) && part.rank() == node.type().rank() - stacks;
  };
  if (!axis || !HasNoActivation(node) || kit::IsPerChannel(node) ||
      !std::ranges::all_of(node.operands(), fits)) {
    return std::nullopt;
  }
  return Concat{node.operands(), *axis, stacks};
}

Value BuildConcat(Edit& edit, const Concat& wanted) {
  const auto& [inputs, axis, stacks] = wanted;
  if (inputs.empty()) return {};
  const Type type = inputs[0].type().WithShape(Shape::Unranked());
  if (!stacks) return edit.Op("tfl.concatenation", inputs, {{"axis", axis}}, type);
  return edit.Op("tfl.pack", inputs, {{"axis", axis}, {"values_count", inputs.size()}}, type);
}

std::optional<Split> ReadSplit(Node node) {
  const bool unpacks = node.is("tfl.unpack"), even = node.is("tfl.split");
  const Value whole = node.operand(even ? 1 : 0);
  const auto axes = kit::NormalizeAxes(
      unpacks ? Dims{node.attr("axis").as_int()} : kit::IntsOf(node.operand(even ? 0 : 2)),
      whole.rank());
  if (!axes || axes->size() != 1 || kit::IsPerChannel(whole)) return std::nullopt;
  for (int i = 0; i < node.num_results(); ++i) {
    if (!SameElements(node.result(i).type(), whole.type())) return std::nullopt;
  }
  return Split{whole, axes->front(), unpacks};
}

}  // namespace

Value Int32s(Edit& edit, const Dims& elements) {
  return Int32s(edit, elements, {std::ssize(elements)});
}

Value Int32s(Edit& edit, const Dims& elements, const Shape& shape) {
  return edit.Constant(Tensor::FromInts(Type(DType::kInt32, shape), elements));
}

void DefineMoves(internal::Definitions& all) {
  all.Add<Transpose>("transpose", {.read = ReadTranspose, .build = BuildTranspose});
  all.Add<Reshape>("reshape squeeze expand_dims",
                   {.read = internal::ReadReshape, .build = BuildReshape});
  all.Add<Slice>("slice strided_slice", {.read = ReadSlice, .build = BuildSlice});
  all.Add<Gather>("gather gather_nd", {.read = ReadGather, .build = BuildGather});
  all.Add<Tile>("tile", {.read = ReadTile});
  all.Add<Tile>("broadcast_to", {.read = internal::ReadBroadcast});
  all.Add<Pad>("pad padv2", {.read = ReadPad, .build = BuildPad});
  all.Add<Concat>("concatenation pack", {.read = ReadConcat, .build = BuildConcat});
  all.Add<Split>("split_v unpack", {.read = ReadSplit});
  all.Add<Split>("split", {.read = ReadSplit, .operands = {1}});
}

}  // namespace graft::tflite
