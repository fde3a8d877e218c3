// What type rules ask of their operands. An unknown rank, dimension or element type fits anything.

#ifndef GRAFT_LIB_TFLITE_OPS_OPERANDS_H_
#define GRAFT_LIB_TFLITE_OPS_OPERANDS_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "graft/ir/op.h"
#include "graft/ir/type.h"

namespace graft::tflite {

using MaybeInt = std::optional<int64_t>;
using MaybeInts = std::vector<MaybeInt>;

// The elements of an integer operand, as far as they are known. Nothing if even their number is
// unknown or beyond any use as a parameter.
absl::StatusOr<std::optional<MaybeInts>> ElementsOf(const OpCall& call, int operand);
// The same for an operand that must have `count` elements, which the result always has.
absl::StatusOr<MaybeInts> ElementsOf(const OpCall& call, int operand, int64_t count);
absl::StatusOr<MaybeInt> ScalarOf(const OpCall& call, int operand);
// The shape that an operand spells out.
absl::StatusOr<Shape> ShapeIn(const OpCall& call, int operand);
// A size that must not be negative; kDynamic if it is unknown.
absl::StatusOr<int64_t> SizeIn(MaybeInt size);

// The operand's dimensions, which must be `rank` many.
absl::StatusOr<Dims> DimsOf(const OpCall& call, int operand, int rank);
absl::Status CheckMinRank(const OpCall& call, int operand, int rank);
absl::Status CheckDType(const OpCall& call, int operand, std::initializer_list<DType> allowed);
absl::Status CheckIndices(const OpCall& call, int operand);
// The element type that operands `first` to `last` share.
absl::StatusOr<DType> CommonDType(const OpCall& call, int first, int last);

// The element type that the graph states for a result, or else `fallback`.
DType StatedDType(const OpCall& call, DType fallback = DType::kUnknown, int result = 0);
// For products: quantized operands may give another integer type, which the graph then states.
DType ProductDType(const OpCall& call, int operand);
// An attribute that names a TensorType.
DType DTypeAttr(const OpCall& call, std::string_view key);

// Elements that are copied from operands `first` to `last`. They keep their quantization if that is
// per tensor, and the same for all.
absl::StatusOr<Type> Copied(const OpCall& call, int first, int last, const Shape& shape);
inline absl::StatusOr<Type> Copied(const OpCall& call, int operand, const Shape& shape) {
  return Copied(call, operand, operand, shape);
}

// The one dimension or shape that both describe. `what` names it in the error.
absl::StatusOr<int64_t> Agree(int64_t a, int64_t b, std::string_view what);
absl::StatusOr<Shape> Agree(const Shape& a, const Shape& b);
absl::StatusOr<Shape> Broadcasted(const Shape& a, const Shape& b);

// Arithmetic on dimensions. It gives kDynamic if one is unknown, or on overflow.
int64_t Plus(int64_t a, int64_t b);
int64_t Times(int64_t a, int64_t b);
absl::StatusOr<int64_t> DivideExactly(int64_t dim, int64_t divisor);

// A shape of which only the rank is known, or not even that if `rank` is negative.
Shape OfRank(int64_t rank);

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_OPS_OPERANDS_H_
