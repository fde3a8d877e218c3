// Arithmetic on constants, for rules that change weights.
//
// Functions that move elements take any element type, and carry per-channel quantization along:
// its axis moves, and its scales are cut or joined. They fail where that cannot be done, on opaque
// tensors, and on arguments that do not fit. A negative axis counts from the end.

#ifndef GRAFT_EVAL_TENSORS_H_
#define GRAFT_EVAL_TENSORS_H_

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "graft/ir/tensor.h"
#include "graft/ir/type.h"

#pragma GCC visibility push(default)
namespace graft::eval {

// Axis i of the result is axis `permutation[i]` of `x`.
absl::StatusOr<Tensor> Transpose(const Tensor& x, std::span<const int64_t> permutation);
// Shares the data of `x`.
absl::StatusOr<Tensor> Reshape(const Tensor& x, const Shape& shape);
// The positions from `begin` to before `end` along one axis.
absl::StatusOr<Tensor> Slice(const Tensor& x, int64_t axis, int64_t begin, int64_t end);
// Parts that are quantized differently can be joined along their channel axis. The result then has
// a scale per channel, even where the parts had one per tensor.
absl::StatusOr<Tensor> Concatenate(std::span<const Tensor> parts, int64_t axis);
absl::StatusOr<Tensor> BroadcastTo(const Tensor& x, const Shape& shape);

// Converts stored elements as C++ does, and drops quantization: integers wrap, and floats are cut
// toward zero. A float that the integer type cannot hold is an error.
absl::StatusOr<Tensor> Cast(const Tensor& x, DType dtype);
// The real numbers that `x` stands for, as float32. Without quantization this is a cast.
absl::StatusOr<Tensor> Dequantize(const Tensor& x);
// The nearest elements of `type`, whose shape is ignored. Ties go away from zero.
absl::StatusOr<Tensor> Quantize(const Tensor& x, const Type& type);

// These broadcast. The operands must have one element type, and no quantization.
absl::StatusOr<Tensor> Add(const Tensor& a, const Tensor& b);
absl::StatusOr<Tensor> Multiply(const Tensor& a, const Tensor& b);

}  // namespace graft::eval
#pragma GCC visibility pop

#endif  // GRAFT_EVAL_TENSORS_H_
