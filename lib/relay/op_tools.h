// What the definitions of Relay's operators share.
//
// A type rule must cope with operands whose element type or rank is unknown. It answers
// kUnimplemented where TVM may take the call but the rule cannot tell, as for the layout "NCHW4c".
// A kernel runs only after its type rule has agreed.

#ifndef GRAFT_LIB_RELAY_OP_TOOLS_H_
#define GRAFT_LIB_RELAY_OP_TOOLS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "graft/ir/op.h"
#include "graft/ir/status.h"
#include "lib/support/strings.h"

namespace graft::relay {

inline constexpr size_t kMaxResults = 1 << 16;

using Ints = std::vector<int64_t>;
using Ops = std::vector<OpDef>;
using TypeOr = absl::StatusOr<Type>;
using TensorOr = absl::StatusOr<Tensor>;
using TensorsOr = absl::StatusOr<std::vector<Tensor>>;

void AddElementwiseOps(Ops& ops);
void AddReshapingOps(Ops& ops);
void AddSlicingOps(Ops& ops);
void AddCreatingOps(Ops& ops);
void AddReducingOps(Ops& ops);
void AddLinearOps(Ops& ops);
void AddImageOps(Ops& ops);
void AddQuantizingOps(Ops& ops);

// A pure operator with one result.
struct SimpleOp {
  std::string name;
  int operands = 1;  // Or OpDef::kAnyNumber, for one or more.
  std::function<TypeOr(const OpCall&)> infer;
  std::function<TensorOr(const OpCall&)> kernel = nullptr;
  Attrs defaults = {};
  Trait traits = Trait::kNone;
};
OpDef& Add(Ops& ops, SimpleOp op);

inline int64_t Axis(const OpCall& call) { return call.attr("axis").as_int(); }

TypeOr SameType(const OpCall& call);
// The kernel of an operator whose result is its first operand under another shape.
TensorOr Reshaped(const OpCall& call);
// Lets an operator that moves the elements of its first `count` operands carry parts of shapes.
void MovesShapes(OpDef& op, int count = 1);

inline const Tensor& Operand(const OpCall& call, int index) { return *call.value(index); }
std::vector<Tensor> Operands(const OpCall& call, int first, int count);
// The integers of an operand, if they are known.
std::optional<Ints> KnownInts(const OpCall& call, int index);
// A list of integers, or a lone one. Empty for None.
absl::StatusOr<Ints> IntsAttr(const OpCall& call, std::string_view key);
// The same, where None is an error.
absl::StatusOr<Ints> RequiredInts(const OpCall& call, std::string_view key);
// The element type that the attribute names, or `unset`.
absl::StatusOr<DType> DTypeAttr(const OpCall& call, std::string_view key, DType unset);
// The one element type of `count` operands.
absl::StatusOr<DType> CommonDType(const OpCall& call, int first, int count);
absl::StatusOr<Shape> BroadcastShape(const OpCall& call, int count);

// Of the first `count` operands, concatenated along the attribute "axis".
TypeOr JoinedType(const OpCall& call, int count);

absl::Status CheckLimits(const Shape& shape);
// All that two branches have in common, or nothing if no type covers both.
std::optional<Type> EitherType(const Type& a, const Type& b);

// Arithmetic on dimensions, which may be kDynamic. Overflow gives a size beyond the limits.
int64_t DimSum(int64_t a, int64_t b);
int64_t DimProduct(int64_t a, int64_t b);
inline bool MayEqual(int64_t a, int64_t b) { return a == b || a == kDynamic || b == kDynamic; }

// The transposition that turns the layout `from` into `to`, such as "NCHW" into "NHWC".
absl::StatusOr<Ints> PermutationBetween(std::string_view from, std::string_view to);
// An unknown rank becomes unknown dimensions.
absl::StatusOr<Dims> Relayout(const Shape& shape, std::string_view from, std::string_view to);
TensorOr Relayout(const Tensor& x, std::string_view from, std::string_view to);

// A scalar or a vector, shaped to broadcast along `axis` of a tensor of rank `rank`.
TensorOr AlongAxis(const Tensor& vector, int64_t axis, int rank);
// Fails if the operand is not a vector as long as `axis` of the first operand.
absl::Status CheckVector(const OpCall& call, int index, int64_t axis);
Tensor Filled(const Type& type, double number);

}  // namespace graft::relay

#endif  // GRAFT_LIB_RELAY_OP_TOOLS_H_
