// What many type rules and kernels ask about a call. Any size may be a symbol; see
// graft/eval/facts.h.

#ifndef GRAFT_LIB_ONNX_OPS_OPERANDS_H_
#define GRAFT_LIB_ONNX_OPS_OPERANDS_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "graft/ir/limits.h"
#include "graft/ir/node.h"
#include "graft/ir/op.h"
#include "lib/onnx/ops/table.h"

namespace graft::onnx {

// Of a kernel: an operand that is present.
inline const Tensor& In(const OpCall& call, int index = 0) { return *call.value(index); }
inline const Shape& ShapeOf(const OpCall& call, int index = 0) { return call.type(index).shape(); }
// With the elements of operand 0.
inline Type Shaped(const OpCall& call, Shape shape) {
  return call.type(0).WithShape(std::move(shape));
}
inline Shape AnySizes(int64_t rank) {
  return rank < 0 ? Shape::Unranked()
                  : Shape(Dims(std::min<int64_t>(rank, kMaxRank + 1), kDynamic));
}

absl::StatusOr<Type> InferSame(const OpCall& call);
// As many of `all` as the node has results, and at least one.
absl::StatusOr<Types> FirstOf(Types all, const OpCall& call);
Tensors FirstOf(Tensors all, const OpCall& call);

// A list of integers that is operand `index`, or in older opsets the attribute `name`.
struct IntList {
  bool is_given = false;
  std::optional<Dims> ints =
      std::nullopt;   // Nothing if they are not known, and empty if not given.
  int64_t count = 0;  // May be kDynamic.
};
IntList ListOf(const OpCall& call, int index, std::string_view name = {});
// The elements of an operand that lists sizes, with marks for those that are not known. Nothing if
// not even their number is.
std::optional<Dims> MarksOf(const OpCall& call, int index);
// The size that an element stands for, if it is one.
int64_t SizeFrom(int64_t element);
// The one element of an operand, if it is known.
std::optional<double> NumberOf(const OpCall& call, int index);

// Each from the front, in the given order. An axis that comes twice is an error.
absl::StatusOr<Dims> ResolveAxes(Dims axes, int rank);
// Two sizes that must be equal, as the one that says more.
absl::StatusOr<int64_t> Meet(int64_t a, int64_t b);
absl::StatusOr<Shape> BroadcastAll(const OpCall& call, int first, int end);
// The elements of the first of these operands that has known ones. Others must not differ.
absl::StatusOr<Type> CommonElements(const OpCall& call, int first, int end);

// Value rules for operators that copy elements of operand 0, or of all.
absl::StatusOr<Tensors> MoveMarksOfFirst(const OpCall& call);
absl::StatusOr<Tensors> MoveMarksOfAll(const OpCall& call);

// Lets meanings ask the same questions of a node.
class NodeCall {
 public:
  explicit NodeCall(Node node);
  NodeCall(const NodeCall&) = delete;
  NodeCall& operator=(const NodeCall&) = delete;

  operator const OpCall&() const { return call_; }

 private:
  absl::InlinedVector<OpCall::Operand, 5> operands_;
  OpCall call_;
};

}  // namespace graft::onnx

#endif  // GRAFT_LIB_ONNX_OPS_OPERANDS_H_
