// Kernels that compute each element from the same position of their broadcast operands.
//
// They work on stored elements and know nothing of quantization. Integers wrap.

#ifndef GRAFT_LIB_EVAL_ELEMENTWISE_H_
#define GRAFT_LIB_EVAL_ELEMENTWISE_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "graft/ir/tensor.h"
#include "graft/ir/type.h"

#pragma GCC visibility push(default)
namespace graft::eval {

enum class UnaryOp : uint8_t {
  // Of integers and floats.
  kAbs,
  kNegate,
  kSign,
  kSquare,
  kCeil,
  kFloor,
  kRoundToEven,
  kRoundAway,
  kTruncate,
  // Of integers and bool.
  kNot,
  // Of floats.
  kCos,
  kErf,
  kExp,
  kLog,
  kLogistic,
  kRsqrt,
  kSin,
  kSqrt,
  kTanh,
};
absl::StatusOr<Tensor> Unary(UnaryOp op, const Tensor& x);

enum class BinaryOp : uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,  // Integers round toward zero.
  kModulo,  // Has the sign of the dividend.
  kFloorDivide,
  kFloorModulo,  // Has the sign of the divisor.
  kMaximum,
  kMinimum,
  kPower,
  kSquaredDifference,
  // Of floats.
  kAtan2,
  // Of integers and bool. A shift count is clamped to the width.
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,
};
// The operands have one element type. Dividing an integer by zero is an error, and so is raising
// one to a negative power.
absl::StatusOr<Tensor> Binary(BinaryOp op, const Tensor& a, const Tensor& b);

enum class Comparison : uint8_t { kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual };
// Of numbers or strings. Gives bool.
absl::StatusOr<Tensor> CompareElements(Comparison comparison, const Tensor& a, const Tensor& b);

absl::StatusOr<Tensor> Clamp(const Tensor& x, double low, double high);

// Any function of floats. The result has the element type of the first operand.
absl::StatusOr<Tensor> MapFloats(const Tensor& x, absl::FunctionRef<double(double)> f);
absl::StatusOr<Tensor> ZipFloats(const Tensor& a, const Tensor& b,
                                 absl::FunctionRef<double(double, double)> f);
// Any function of integers, which may be called on values that do not occur.
absl::StatusOr<Tensor> MapInts(const Tensor& x, DType result,
                               absl::FunctionRef<int64_t(int64_t)> f);
absl::StatusOr<Tensor> ZipInts(const Tensor& a, const Tensor& b, DType result,
                               absl::FunctionRef<int64_t(int64_t, int64_t)> f);

}  // namespace graft::eval
#pragma GCC visibility pop

#endif  // GRAFT_LIB_EVAL_ELEMENTWISE_H_
