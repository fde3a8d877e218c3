#include "graft/meaning/builders.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "graft/eval/tensors.h"
#include "graft/ir/analysis.h"
#include "graft/meaning/guards.h"

namespace graft::kit {
namespace {

Value ConstantOrAbandon(Edit& edit, absl::StatusOr<Tensor> tensor) {
  if (tensor.ok()) return edit.Constant(*std::move(tensor));
  edit.Abandon(std::string(tensor.status().message()));
  return {};
}

}  // namespace

Value Reshaped(Edit& edit, Value x, const Shape& shape) {
  return x.shape() == shape && IsSettledByCount(shape) ? x : Build(edit, Reshape{x, shape});
}

Value ReshapedOrFolded(Edit& edit, Value x, const Shape& shape) {
  if (x.constant() == nullptr || x.shape() == shape) return Reshaped(edit, x, shape);
  return ConstantOrAbandon(edit, eval::Reshape(*x.constant(), shape));
}

Value Transposed(Edit& edit, Value x, const Permutation& permutation) {
  if (permutation.is_identity() || x.rank() != permutation.rank()) return x;
  if (permutation.KeepsOrder(x.shape()) && HasSettledShape(x) && !IsPerChannel(x)) {
    return Reshaped(edit, x, permutation.Apply(x.shape().dims()));
  }
  return Build(edit, Transpose{x, permutation});
}

Value Sliced(Edit& edit, const Slice& slice) {
  const bool is_whole =
      std::ranges::equal(slice.ranges, slice.input.shape().dims(), &Range::covers) &&
      std::ranges::none_of(slice.ranges, &Range::dropped);
  return is_whole ? slice.input : Build(edit, slice);
}

Value SlicedAlong(Edit& edit, Value x, int64_t axis, int64_t begin, int64_t size) {
  if (x.constant() != nullptr)
    return ConstantOrAbandon(edit, eval::Slice(*x.constant(), axis, begin, begin + size));
  const std::optional<int64_t> normal = NormalizeAxis(axis, x.rank());
  if (!normal || IsPerChannel(x)) {
    edit.Abandon("the value cannot be cut along that axis");
    return {};
  }
  Slice slice = {x, WholeRanges(x.shape())};
  slice.ranges[*normal] = {.begin = begin, .size = size};
  return Sliced(edit, slice);
}

Ranges WholeRanges(const Shape& shape) {
  Ranges ranges;
  for (const int64_t size : shape.dims()) ranges.push_back({.size = size});
  return ranges;
}

Value StoredLike(Edit& edit, Value old, Tensor stored) {
  const Value constant = edit.Constant(std::move(stored));
  if (old.is_constant()) return constant;
  return CloneAs(edit, old.node(), {constant}, constant.shape());
}

Value ZeroBias(Edit& edit, Value input, Value weights, int64_t outputs) {
  Type type(input.dtype(), {outputs});
  if (input.type().is_quantized() && weights.type().is_quantized()) {
    Quantization steps = {weights.type().quantization()->scales};
    for (float& scale : steps.scales) scale *= input.type().quantization()->scales[0];
    steps.zero_points.resize(steps.scales.size());
    type = {BitWidth(input.dtype()) > 8 ? DType::kInt64 : DType::kInt32, {outputs}, steps};
  }
  return edit.Constant(Tensor::FromInts(type, Dims{0}));
}

Node CloneAs(Edit& edit, Node node, ValueSpan operands, const Shape& shape, const Attrs& changes) {
  const Type type = node.type().WithShape(shape);
  return edit.Clone(node, operands, changes, std::span(&type, 1));
}

Values WithOperand(Node node, int index, Value operand) {
  Values operands = node.operands();
  if (std::ssize(operands) <= index) operands.resize(index + 1);
  operands[index] = operand;
  return operands;
}

Value MoveAgain(Edit& edit, Node move, Value input) {
  const Type type = input.type().WithShape(move.type().shape());
  return edit.Clone(move, WithOperand(move, 0, input), {}, std::span(&type, 1));
}

bool JoinsInterface(Value old, Value same) {
  if (!old.is_output()) return false;
  if (!same.is_constant() && StoredConstant(same) != nullptr) return true;
  return (same.is_input() || same.is_output()) && DialectOf(old.graph()).names_values;
}

Outcome Forward(Edit& edit, Value old, Value same, std::optional<Exactness> exactness) {
  if (!edit.status().ok()) return edit.status();
  if (!SameElements(old.type(), same.type())) return Decline("the quantization differs");
  if (!Unify(old.shape(), same.shape())) return Decline("the stated shapes differ");
  if (JoinsInterface(old, same)) {
    return Decline("the operator keeps an output apart from an input, an output or weights");
  }
  edit.Replace(old, same);
  return Accept(exactness);
}

Outcome ReplaceByOp(Edit& edit, Node old, std::string_view op, ValueSpan operands,
                    const Attrs& attrs) {
  return edit.Replace(old, edit.Op(op, operands, attrs, old.type()));
}

Outcome ReplaceByClone(Edit& edit, Node old, Node node, ValueSpan operands, const Attrs& changes) {
  return edit.Replace(old, edit.Clone(node, operands, changes, std::span(&old.type(), 1)));
}

std::optional<Reduce> Compose(const Reduce& first, const Reduce& next) {
  if (first.kind != next.kind || first.keeps_dims != next.keeps_dims) return std::nullopt;
  Reduce both = first;
  for (int64_t axis : next.axes) {
    for (const int64_t gone : first.axes) axis += !first.keeps_dims && gone <= axis;
    if (std::ranges::count(first.axes, axis) == 0) both.axes.push_back(axis);
  }
  std::ranges::sort(both.axes);
  return both;
}

}  // namespace graft::kit
