#include "tflite/builders.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "generic/forward.h"
#include "generic/support.h"
#include "tflite/guards.h"

namespace graft::patterns::tfl {

Value Int32s(Edit& edit, const Dims& elements) {
  return Int32s(edit, elements, {std::ssize(elements)});
}

Value Int32s(Edit& edit, const Dims& elements, const Shape& shape) {
  return edit.Constant(Tensor::FromInts(Type(DType::kInt32, shape), elements));
}

Value Reshape(Edit& edit, Value x, const Shape& shape) {
  if (x.shape() == shape) return x;
  // Many reshapes have one target, and can share its constant from the start.
  Value& target = StateOfGraph<absl::flat_hash_map<Dims, Value>>(edit)[shape.dims()];
  if (!target.is_alive()) target = Int32s(edit, shape.dims());
  return edit.Op("tfl.reshape", {x, target}, {}, x.type().WithShape(shape));
}

Value Transpose(Edit& edit, Value x, const Permutation& permutation) {
  if (permutation.is_identity() || x.rank() != permutation.rank()) return x;
  const Type type = permutation.Apply(x.type());
  if (permutation.KeepsOrder(x.shape()) && IsSettledByCount(x.shape()) && !IsPerChannel(x)) {
    return Reshape(edit, x, type.shape());
  }
  return edit.Op("tfl.transpose", {x, Int32s(edit, permutation.axes())}, {}, type);
}

Value Slice(Edit& edit, Value x, const Window& window, bool strided) {
  Dims begins, sizes, ends, steps, dims;
  int64_t open = 0, dropped = 0;
  bool whole = true;
  for (int axis = 0; axis < std::ssize(window); ++axis) {
    const Range& range = window[axis];
    begins.push_back(range.begin);
    sizes.push_back(range.size);
    ends.push_back(range.size == kDynamic ? 0 : range.begin + (range.size - 1) * range.step + 1);
    steps.push_back(range.step);
    if (range.size == kDynamic) open |= int64_t{1} << axis;
    if (range.dropped) dropped |= int64_t{1} << axis;
    if (!range.dropped) dims.push_back(range.size);
    strided |= range.dropped || range.step != 1;
    whole &= !range.dropped && range.covers(x.shape()[axis]);
  }
  if (whole) return x;
  const Type type = x.type().WithShape(dims);
  if (!strided) {
    return edit.Op("tfl.slice", {x, Int32s(edit, begins), Int32s(edit, sizes)}, {}, type);
  }
  return edit.Op("tfl.strided_slice",
                 {x, Int32s(edit, begins), Int32s(edit, ends), Int32s(edit, steps)},
                 {{"begin_mask", open}, {"end_mask", open}, {"shrink_axis_mask", dropped}}, type);
}

Value Restore(Edit& edit, Value old, Tensor stored) {
  const Value constant = edit.Constant(std::move(stored));
  if (old.is_constant()) return constant;
  return CloneAs(edit, old.node(), {constant}, constant.shape());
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

Outcome ReplaceByOp(Edit& edit, Node old, std::string_view op, ValueSpan operands,
                    const Attrs& attrs) {
  return edit.Replace(old, edit.Op(op, operands, attrs, old.type()));
}

Outcome ReplaceByClone(Edit& edit, Node old, Node node, ValueSpan operands, const Attrs& changes) {
  return edit.Replace(old, edit.Clone(node, operands, changes, std::span(&old.type(), 1)));
}

Outcome ReduceOnce(Edit& edit, Node inner, Node outer) {
  auto axes = ReducedAxes(inner);
  const auto more = ReducedAxes(outer);
  if (!outer.is(inner.op().name) || !axes || !more) return Decline("the reductions differ");
  const bool keeps = inner.attr("keep_dims").as_bool();
  if (keeps != outer.attr("keep_dims").as_bool()) return Decline("only one keeps its dimensions");
  const Dims first = *axes;
  for (int64_t axis : *more) {
    for (const int64_t gone : first) axis += !keeps && gone <= axis;
    if (std::ranges::count(first, axis) == 0) axes->push_back(axis);
  }
  std::ranges::sort(*axes);
  return ReplaceByClone(edit, outer, outer, {inner.operand(0), Int32s(edit, *axes)});
}

}  // namespace graft::patterns::tfl
