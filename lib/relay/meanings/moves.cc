// The operators that move data.

#include <algorithm>
#include <optional>
#include <vector>

#include "lib/relay/meanings/groups.h"

namespace graft::relay::meanings {
namespace {

std::optional<Transpose> ReadTranspose(Node node) {
  const int rank = node.operand(0).rank();
  Dims axes = IntsIn(node.attr("axes"));
  for (const char axis : node.attr("dst_layout").as_string()) {
    axes.push_back(static_cast<int64_t>(node.attr("src_layout").as_string().find(axis)));
  }
  for (int axis = axes.empty() ? rank : 0; axis-- > 0;) axes.push_back(axis);
  const auto p = Permutation::Of(axes);
  return p && p->rank() == rank ? std::optional(Transpose{node.operand(0), *p}) : std::nullopt;
}

Value BuildTranspose(Edit& edit, const Transpose& wanted) {
  return edit.Op("transpose", {wanted.input}, {{"axes", Attr::Ints(wanted.permutation.axes())}});
}

Value BuildReshape(Edit& edit, const Reshape& wanted) {
  const auto& [x, shape] = wanted;
  if (!kit::IsSettledByCount(shape)) return {};
  return edit.Op("reshape", {x}, {{"newshape", Attr::Ints(shape.dims())}},
                 x.type().WithShape(shape));
}

std::optional<Slice> ReadSlice(Node node) {
  const Shape& shape = node.operand(0).shape();
  const Dims begins = IntsIn(node.attr("begin")), ends = IntsIn(node.attr("end"));
  Dims axes = IntsIn(node.attr("axes")), steps = IntsIn(node.attr("strides"));
  if (node.attr("axes").is_none()) axes = Permutation::Identity(std::ssize(begins)).axes();
  if (!shape.has_rank() || node.attr("slice_mode").as_string() != "end" || begins.empty() ||
      ends.size() != begins.size() || axes.size() != begins.size() ||
      steps.size() > begins.size() || steps.size() != node.attr("strides").as_list().size()) {
    return std::nullopt;
  }
  steps.resize(begins.size(), 1);
  Slice slice = {node.operand(0), kit::WholeRanges(shape), node};
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto axis = kit::NormalizeAxis(axes[i], shape.rank());
    if (!axis || shape[*axis] == kDynamic) return std::nullopt;
    const auto range = internal::RangeBetween(shape[*axis], begins[i], ends[i], steps[i]);
    if (!range) return std::nullopt;
    slice.ranges[*axis] = *range;
  }
  return slice;
}

Value BuildSlice(Edit& edit, const Slice& wanted) {
  std::vector<int64_t> axes, begins, ends, steps;
  for (int axis = 0; axis < std::ssize(wanted.ranges); ++axis) {
    const Range& range = wanted.ranges[axis];
    if (range.dropped) return {};
    if (range.covers(wanted.input.shape()[axis])) continue;
    axes.push_back(axis), begins.push_back(range.begin), steps.push_back(range.step);
    ends.push_back(range.begin + ((range.size - 1) * range.step) + 1);
  }
  return edit.Op("strided_slice", {wanted.input},
                 {{"begin", begins}, {"end", ends}, {"strides", steps}, {"axes", axes}});
}

std::optional<Gather> ReadTake(Node node) {
  if (node.attr("axis").is_none() || node.attr("batch_dims").as_bool()) return std::nullopt;
  return internal::ReadGather(node, node.attr("axis").as_int(), /*has_tuples=*/false);
}

Value BuildTake(Edit& edit, const Gather& wanted) {
  if (wanted.depth != 1) return {};
  const Tensor indices = Tensor::FromInts({DType::kInt64, wanted.arrangement}, wanted.indices);
  return edit.Op("take", {wanted.input, edit.Constant(indices)}, {{"axis", wanted.axis}});
}

std::optional<Tile> ReadTile(Node node) {
  const Value x = node.operand(0);
  Tile tile = {x, IntsIn(node.attr("reps"))};
  if (x.rank() < 0) return std::nullopt;
  while (std::ssize(tile.repeats) < x.rank()) tile.repeats.insert(tile.repeats.begin(), 1);
  if (node.is("tile")) return tile;
  // Repeating each element is the same only where there is one.
  const auto axis = kit::NormalizeAxis(node.attr("axis").as_int(), x.rank());
  const int64_t count = node.attr("repeats").as_int();
  if (node.attr("axis").is_none() || !axis || (count != 1 && x.shape()[*axis] != 1))
    return std::nullopt;
  tile.repeats[*axis] = count;
  return tile;
}

std::optional<Pad> ReadPad(Node node) {
  Pad pad = {node.operand(0)};
  for (const Attr& pair : node.attr("pad_width").as_list()) {
    const Dims both = IntsIn(pair);
    if (both.size() != 2 || std::ranges::min(both) < 0 || std::ranges::max(both) > 1 << 20)
      return std::nullopt;
    pad.margins.push_back({both[0], both[1]});
  }
  if (pad.margins == Margins(std::max(pad.input.rank(), 0))) return pad;
  // Before TVM 0.8 the value was an attribute. Either is cast to the element type.
  const auto fill =
      node.operand(1) ? kit::SplatOf(node.operand(1)) : node.attr("pad_value").as_float();
  if (!fill || node.attr("pad_mode").as_string() != "constant") return std::nullopt;
  pad.fill = *fill;
  const auto stored = Tensor::FromDoubles({node.type().dtype(), {}}, {&pad.fill, 1}).splat();
  return pad.fill == 0 || stored == fill ? std::optional(pad) : std::nullopt;
}

Value BuildPad(Edit& edit, const Pad& wanted) {
  std::vector<Attr> widths;
  for (const auto [before, after] : wanted.margins) widths.push_back(Attr::Ints({before, after}));
  const Tensor fill = Tensor::FromDoubles({wanted.input.dtype(), {}}, {&wanted.fill, 1});
  if (fill.is_opaque()) return {};
  return edit.Op("nn.pad", {wanted.input, edit.Constant(fill)}, {{"pad_width", widths}});
}

std::optional<Concat> ReadConcat(Node node) {
  const auto axis = kit::NormalizeAxis(node.attr("axis").as_int(), node.type().rank());
  if (!axis || std::ranges::count(node.operands(), -1, &Value::rank) > 0) return std::nullopt;
  return Concat{node.operands(), *axis, node.is("stack")};
}

Value BuildConcat(Edit& edit, const Concat& wanted) {
  return edit.Op(wanted.stacks ? "stack" : "concatenate", wanted.inputs, {{"axis", wanted.axis}});
}

std::optional<Split> ReadSplit(Node node) {
  const auto axis = kit::NormalizeAxis(node.attr("axis").as_int(), node.operand(0).rank());
  return axis ? std::optional(Split{node.operand(0), *axis}) : std::nullopt;
}

}  // namespace

void DefineMoves(internal::Definitions& all) {
  all.Add<Transpose>("transpose layout_transform",
                     {.read = ReadTranspose, .build = BuildTranspose});
  all.Add<Reshape>("reshape dyn.reshape reshape_like nn.batch_flatten squeeze expand_dims",
                   {.read = internal::ReadReshape, .build = BuildReshape});
  all.Add<Slice>("strided_slice", {.read = ReadSlice, .build = BuildSlice});
  all.Add<Gather>("take", {.read = ReadTake, .build = BuildTake});
  all.Add<Tile>("tile repeat", {.read = ReadTile});
  all.Add<Tile>("broadcast_to broadcast_to_like", {.read = internal::ReadBroadcast});
  all.Add<Pad>("nn.pad", {.read = ReadPad, .build = BuildPad});
  all.Add<Concat>("concatenate stack", {.read = ReadConcat, .build = BuildConcat});
  all.Add<Split>("split", {.read = ReadSplit});
}

}  // namespace graft::relay::meanings
