#include "lib/onnx/ops/operands.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "graft/ir/graph.h"
#include "graft/ir/status.h"
#include "lib/eval/numbers.h"
#include "lib/eval/partial.h"
#include "lib/support/strings.h"

namespace graft::onnx {

absl::StatusOr<Type> InferSame(const OpCall& call) { return call.type(0); }

absl::StatusOr<Types> FirstOf(Types all, const OpCall& call) {
  if (call.results.size() > all.size()) return Invalid("it has at most ", all.size(), " results");
  all.resize(std::max<size_t>(call.results.size(), 1));
  return all;
}

Tensors FirstOf(Tensors all, const OpCall& call) {
  all.resize(call.results.size());
  return all;
}

IntList ListOf(const OpCall& call, int index, std::string_view name) {
  if (call.has_operand(index)) {
    const Tensor* value = call.value(index);
    return {true, value != nullptr ? value->ToDims() : std::nullopt,
            ShapeOf(call, index).num_elements()};
  }
  const Attr& attr = call.attr(name);
  Dims ints(attr.as_ints().begin(), attr.as_ints().end());
  if (attr.kind() == Attr::Kind::kInt) ints = {attr.as_int()};
  return {!attr.is_none(), ints, std::ssize(ints)};
}

std::optional<Dims> MarksOf(const OpCall& call, int index) {
  const absl::StatusOr<Tensor> marks = eval::PartlyKnown(call, index);
  return marks.ok() ? marks->ToDims() : std::nullopt;
}

int64_t SizeFrom(int64_t element) {
  return eval::IsMark(element) ? std::min(eval::SizeOfMark(element), kDynamic)
                               : std::max(element, kDynamic);
}

std::optional<double> NumberOf(const OpCall& call, int index) {
  const Tensor* value = call.value(index);
  if (value == nullptr || value->num_elements() != 1) return std::nullopt;
  const auto numbers = value->ToDoubles();
  return numbers ? std::optional(numbers->front()) : std::nullopt;
}

absl::StatusOr<Dims> ResolveAxes(Dims axes, int rank) {
  for (auto* axis = axes.begin(); axis != axes.end(); ++axis) {
    GRAFT_ASSIGN_OR_RETURN(*axis, eval::ResolveAxis(*axis, rank));
    if (std::find(axes.begin(), axis, *axis) != axis)
      return Invalid("axis ", *axis, " comes twice");
  }
  return axes;
}

absl::StatusOr<int64_t> Meet(int64_t a, int64_t b) {
  if (a >= 0 && b >= 0 && a != b) return Invalid("the sizes ", a, " and ", b, " differ");
  return a >= 0 || (b < 0 && a != kDynamic) ? a : b;
}

absl::StatusOr<Shape> BroadcastAll(const OpCall& call, int first, int end) {
  Shape shape;
  for (int i = first; i < end; ++i) {
    const std::optional<Shape> both = Broadcast(shape, ShapeOf(call, i));
    if (!both)
      return Invalid("cannot broadcast ", ToString(shape), " and ", ToString(ShapeOf(call, i)));
    shape = *both;
  }
  return shape;
}

absl::StatusOr<Type> CommonElements(const OpCall& call, int first, int end) {
  Type common;
  for (int i = first; i < end; ++i) {
    const DType dtype = call.type(i).dtype();
    if (common.dtype() == DType::kUnknown) common = call.type(i);
    if (dtype != DType::kUnknown && dtype != common.dtype())
      return Invalid("the element types ", DTypeName(common.dtype()), " and ", DTypeName(dtype),
                     " differ");
  }
  return common;
}

absl::StatusOr<Tensors> MoveMarksOfFirst(const OpCall& call) { return eval::MoveMarks(call, 0, 0); }

absl::StatusOr<Tensors> MoveMarksOfAll(const OpCall& call) {
  return eval::MoveMarks(call, 0, call.num_operands() - 1);
}

NodeCall::NodeCall(Node node) {
  for (const Value operand : node.operands())
    operands_.push_back({operand ? &operand.type() : nullptr, operand.constant()});
  call_ = {.op = &node.op(),
           .attrs = &node.attrs(),
           .operands = operands_,
           .module = node.graph().module()};
}

}  // namespace graft::onnx
