// Operators that move data.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "graft/eval/facts.h"
#include "graft/onnx/onnx.h"
#include "lib/onnx/meanings/meanings.h"
#include "lib/onnx/ops/operands.h"
#include "lib/onnx/ops/readings.h"

namespace graft::onnx {
namespace {

constexpr int64_t kOpsetOfSteps = 10, kOpsetOfFillAsOperand = 11;

std::optional<Transpose> ReadTranspose(Node node) {
  const absl::StatusOr<Dims> axes = PermutationOf(NodeCall(node));
  if (!axes.ok() || node.operand(0).rank() < 0) return std::nullopt;
  return Transpose{node.operand(0), Permutation(*axes)};
}

Value BuildTranspose(Edit& edit, const Transpose& wanted) {
  return StageOp(edit, "Transpose", {wanted.input}, {}, {{"perm", wanted.permutation.axes()}});
}

Value BuildReshape(Edit& edit, const Reshape& wanted) {
  if (!kit::IsSettledByCount(wanted.shape) || !Has(edit, "Reshape")) return {};
  return edit.Op("onnx.Reshape", {wanted.input, Int64s(edit, wanted.shape.dims())}, {},
                 wanted.input.type().WithShape(wanted.shape));
}

// Nothing unless all its bounds are constants.
std::optional<std::vector<Cut>> KnownCuts(Node node) {
  for (int i = 1; i < node.num_operands(); ++i) {
    if (node.operand(i) && !kit::IntsOf(node.operand(i))) return std::nullopt;
  }
  return CutsOf(NodeCall(node)).value_or(std::nullopt);
}

std::optional<Slice> ReadSlice(Node node) {
  const std::optional<std::vector<Cut>> cuts = KnownCuts(node);
  if (!cuts) return std::nullopt;
  const Shape& shape = node.operand(0).shape();
  Slice slice = {node.operand(0), kit::WholeRanges(shape), node};
  for (const Cut& cut : *cuts) {
    if (IsWhole(cut, shape[cut.axis])) continue;
    const auto range = shape[cut.axis] >= 0
                           ? internal::RangeBetween(shape[cut.axis], cut.start, cut.end, cut.step)
                           : std::nullopt;
    if (!range) return std::nullopt;
    slice.ranges[cut.axis] = *range;
  }
  return std::ranges::count(shape.dims(), 0) == 0 ? std::optional(slice) : std::nullopt;
}

Value StageCuts(Edit& edit, Value x, const std::vector<Cut>& cuts) {
  Dims starts, ends, axes, steps;
  for (const Cut& cut : cuts)
    starts.push_back(cut.start), ends.push_back(cut.end), axes.push_back(cut.axis),
        steps.push_back(cut.step);
  if (steps == Dims(steps.size(), 1))
    return StageOp(edit, "Slice", {x}, {}, {{"starts", starts}, {"ends", ends}, {"axes", axes}});
  if (OpsetOf(edit.graph()) < kOpsetOfSteps) return {};
  return StageOp(edit, "Slice", {x}, {},
                 {{"starts", starts}, {"ends", ends}, {"axes", axes}, {"steps", steps}});
}

Value BuildSlice(Edit& edit, const Slice& wanted) {
  std::vector<Cut> cuts;
  for (int axis = 0; axis < std::ssize(wanted.ranges); ++axis) {
    const auto [begin, size, step, dropped] = wanted.ranges[axis];
    if (dropped) return {};
    if (!wanted.ranges[axis].covers(wanted.input.shape()[axis]))
      cuts.push_back({axis, begin, begin + ((size - 1) * step) + 1, step});
  }
  return cuts.empty() ? Value() : StageCuts(edit, wanted.input, cuts);
}

std::optional<Gather> ReadGather(Node node) {
  if (node.attr("batch_dims").as_bool()) return std::nullopt;
  return internal::ReadGather(node, node.attr("axis").as_int(), node.is("onnx.GatherND"));
}

Value BuildGather(Edit& edit, const Gather& wanted) {
  if (wanted.depth != 1) return {};
  const Value indices =
      edit.Constant(Tensor::FromInts({DType::kInt64, wanted.arrangement}, wanted.indices));
  return StageOp(edit, "Gather", {wanted.input, indices}, {{"axis", wanted.axis}});
}

std::optional<Tile> ReadTile(Node node) {
  if (node.is("onnx.Expand")) return internal::ReadBroadcast(node);
  const std::optional<Dims> repeats = kit::IntsOf(node.operand(1));
  if (!repeats || std::ssize(*repeats) != node.operand(0).rank()) return std::nullopt;
  return Tile{node.operand(0), *repeats};
}

Value BuildTile(Edit& edit, const Tile& wanted) {
  if (std::ssize(wanted.repeats) != wanted.input.rank()) return {};
  return StageOp(edit, "Tile", {wanted.input, Int64s(edit, wanted.repeats)});
}

std::optional<Pad> ReadPad(Node node) {
  const NodeCall call(node);
  const std::optional<Margins> margins = PadsOf(call).value_or(std::nullopt);
  const auto crops = [](const Margin& margin) { return margin.before < 0 || margin.after < 0; };
  const std::optional<double> fill =
      node.operand(2) ? kit::SplatOf(node.operand(2)) : node.attr("value").as_float();
  const DType dtype = node.type().dtype();
  if (!margins || !fill || node.attr("mode").as_string() != "constant" ||
      std::ranges::any_of(*margins, crops) || !(IsFloat(dtype) || IsInteger(dtype))) {
    return std::nullopt;
  }
  return Pad{node.operand(0), *margins, *fill};
}

Value BuildPad(Edit& edit, const Pad& wanted) {
  const auto& [x, margins, fill] = wanted;
  Dims pads;
  for (const Margin& margin : margins) pads.push_back(margin.before);
  for (const Margin& margin : margins) pads.push_back(margin.after);
  if (fill == 0) return StageOp(edit, "Pad", {x}, {}, {{"pads", pads}});
  if (OpsetOf(edit.graph()) < kOpsetOfFillAsOperand)
    return StageOp(edit, "Pad", {x}, {{"value", fill}}, {{"pads", pads}});
  return StageOp(edit, "Pad",
                 {x, {}, edit.Constant(Tensor::FromDoubles({x.dtype(), {}}, {&fill, 1}))}, {},
                 {{"pads", pads}});
}

std::optional<Concat> ReadConcat(Node node) {
  const Values parts = node.operands();
  const auto axis = kit::NormalizeAxis(node.attr("axis").as_int(), node.type().rank());
  if (!axis || std::ranges::count(parts, node.type().rank(), &Value::rank) != node.num_operands())
    return std::nullopt;
  return Concat{parts, *axis};
}

Value BuildConcat(Edit& edit, const Concat& wanted) {
  return wanted.stacks ? Value() : StageOp(edit, "Concat", wanted.inputs, {{"axis", wanted.axis}});
}

std::optional<Split> ReadSplit(Node node) {
  const auto axis = kit::NormalizeAxis(node.attr("axis").as_int(), node.operand(0).rank());
  if (!axis || (node.operand(1) && !node.operand(1).constant())) return std::nullopt;
  return Split{node.operand(0), *axis};
}

std::optional<AnyLayout> ReadCutLayout(Node node) {
  const bool is_known =
      node.is("onnx.Split") ? ReadSplit(node).has_value() : KnownCuts(node).has_value();
  return is_known ? std::optional(AnyLayout{{node.operand(0)}, node, node.operand(0).rank()})
                  : std::nullopt;
}

Value BuildCutLayout(Edit& edit, const AnyLayout& layout) {
  const Node node = layout.like;
  const Permutation& p = layout.permutation;
  if (node.is("onnx.Split"))
    return kit::ClonePermuted(edit, layout, kit::WithOperand(node, 0, layout.inputs[0]),
                              {{"axis", p.PositionOf(ReadSplit(node)->axis)}});
  std::optional<std::vector<Cut>> cuts = node.is("onnx.Slice") ? KnownCuts(node) : std::nullopt;
  if (!cuts) return {};
  for (Cut& cut : *cuts) cut.axis = p.PositionOf(cut.axis);
  return StageCuts(edit, layout.inputs[0], *cuts);
}

}  // namespace

void DefineMoves(internal::Definitions& all) {
  all.Add<Transpose>("Transpose", {.read = ReadTranspose, .build = BuildTranspose});
  all.Add<Reshape>("Flatten Reshape Squeeze Unsqueeze",
                   {.read = internal::ReadReshape, .build = BuildReshape});
  all.Add<Slice>("Slice", {.read = ReadSlice, .build = BuildSlice});
  all.Add<Gather>("Gather GatherND", {.read = ReadGather, .build = BuildGather});
  all.Add<Tile>("Expand Tile", {.read = ReadTile, .build = BuildTile});
  all.Add<Pad>("Pad", {.read = ReadPad, .build = BuildPad});
  all.Add<Concat>("Concat", {.read = ReadConcat, .build = BuildConcat});
  all.Add<Split>("Split", {.read = ReadSplit});
  all.Add<AnyLayout>("Slice Split", {.read = ReadCutLayout, .build = BuildCutLayout});
}

}  // namespace graft::onnx
