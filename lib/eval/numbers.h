// Tensors as arrays of a few wide types, so that kernels need not be written per element type.
//
// Integers compute as int64 and wrap when stored. Floats compute as double, where the sum, product,
// quotient and root of narrower floats round to the same result as in their own type.

#ifndef GRAFT_LIB_EVAL_NUMBERS_H_
#define GRAFT_LIB_EVAL_NUMBERS_H_

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "graft/ir/tensor.h"
#include "graft/ir/type.h"
#include "lib/ir/elements.h"

#pragma GCC visibility push(default)
namespace graft::eval {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

using internal::HoldsInts;
using internal::HoldsNumbers;

// Fails unless the data of `x` is at hand and fits its type.
absl::Status CheckData(const Tensor& x);
// The same, and its elements must be real numbers or bool.
absl::Status CheckNumbers(const Tensor& x);
absl::Status CheckSameDType(const Tensor& a, const Tensor& b);
// Fails unless `shape` is static and within the limits of graft/ir/limits.h.
absl::Status CheckShape(const Shape& shape);
// Fails unless there is a scale and a zero point for the tensor or for each channel, or none.
absl::Status CheckQuantization(const Type& type);

// The same stored elements without quantization.
Tensor Raw(const Tensor& x);

// The stored elements of a tensor that passes `CheckNumbers`. `Ints` needs integers or bool.
std::vector<int64_t> Ints(const Tensor& x);
std::vector<float> Floats(const Tensor& x);
std::vector<double> Doubles(const Tensor& x);
// Integers wrap to the width of `type`.
Tensor StoreInts(Type type, std::span<const int64_t> ints);
// `type` must be a float type.
Tensor StoreDoubles(Type type, std::span<const double> numbers);

struct IntRange {
  int64_t min = 0;
  int64_t max = 0;
};
// Of an integer type. That of u64 ends where that of i64 does.
IntRange RangeOf(DType dtype);

// Arithmetic that wraps.
inline int64_t WrappingAdd(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
inline int64_t WrappingSubtract(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
}
inline int64_t WrappingMultiply(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

// An axis in [0, rank), from one that may count from the end.
absl::StatusOr<int> ResolveAxis(int64_t axis, int rank);
// Of dimensions `begin` to before `end`; kDynamic if one of them is.
int64_t Product(const Shape& shape, int begin, int end);

// A static shape seen as [outer, size, inner] around one axis.
struct AxisSplit {
  AxisSplit(const Shape& shape, int axis)
      : outer(Product(shape, 0, axis)),
        size(shape[axis]),
        inner(Product(shape, axis + 1, shape.rank())) {}

  int64_t outer;
  int64_t size;
  int64_t inner;
};

}  // namespace graft::eval
#pragma GCC visibility pop

#endif  // GRAFT_LIB_EVAL_NUMBERS_H_
