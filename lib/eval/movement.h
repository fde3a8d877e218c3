// Kernels that copy elements of any type, beyond those in graft/eval/tensors.h.
//
// A result has the element type of the first argument, and its quantization if that is per tensor.

#ifndef GRAFT_LIB_EVAL_MOVEMENT_H_
#define GRAFT_LIB_EVAL_MOVEMENT_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "graft/eval/tensors.h"
#include "graft/ir/tensor.h"
#include "graft/ir/type.h"

#pragma GCC visibility push(default)
namespace graft::eval {

// The positions start, start + step, ... along one axis.
struct Stride {
  int64_t start = 0;
  int64_t count = 0;
  int64_t step = 1;
};
// Takes a stride per axis. A negative step walks backward.
absl::StatusOr<Tensor> StridedSlice(const Tensor& x, std::span<const Stride> strides);
absl::StatusOr<Tensor> Reverse(const Tensor& x, std::span<const int64_t> axes);
absl::StatusOr<Tensor> Tile(const Tensor& x, std::span<const int64_t> multiples);
absl::StatusOr<std::vector<Tensor>> Split(const Tensor& x, int64_t axis,
                                          std::span<const int64_t> sizes);
// Joins equal shapes along a new axis.
absl::StatusOr<Tensor> Stack(std::span<const Tensor> parts, int64_t axis);
// Reshapes to `split`, transposes, and reshapes to `shape`: space to depth and its relatives.
absl::StatusOr<Tensor> Shuffle(const Tensor& x, const Shape& split,
                               std::span<const int64_t> permutation, const Shape& shape);

// Elements that stand for zero: the zero point if `type` is quantized, or empty strings.
absl::StatusOr<Tensor> Zeros(const Type& type);
// `x` with `patch` written over it from position `start`, every `step` positions (1 if empty).
absl::StatusOr<Tensor> Overwrite(const Tensor& x, const Tensor& patch,
                                 std::span<const int64_t> start,
                                 std::span<const int64_t> step = {});

struct Padding {
  int64_t before = 0;
  int64_t after = 0;
};
// `value` has one element, of the type of `x`.
absl::StatusOr<Tensor> Pad(const Tensor& x, std::span<const Padding> padding, const Tensor& value);
enum class Border : uint8_t {
  kReflect,    // c b | a b c
  kSymmetric,  // b a | a b c
  kEdge,       // a a | a b c
};
absl::StatusOr<Tensor> Pad(const Tensor& x, std::span<const Padding> padding, Border border);

// Joins runs of `length` elements, which begin at the flat positions `starts`, into `shape`.
absl::StatusOr<Tensor> TakeRuns(const Tensor& x, std::span<const int64_t> starts, int64_t length,
                                const Shape& shape);
// The slices of `x` at `positions` along `axis`.
absl::StatusOr<Tensor> Take(const Tensor& x, int64_t axis, std::span<const int64_t> positions);
// As in TensorFlow. An index that is negative or too large is an error.
absl::StatusOr<Tensor> Gather(const Tensor& x, const Tensor& indices, int64_t axis,
                              int64_t batch_dims = 0);
// The last axis of `indices` holds coordinates in the first axes of `x`.
absl::StatusOr<Tensor> GatherNd(const Tensor& x, const Tensor& indices);
// The flat positions in `shape` at which the slices that such `indices` name begin.
absl::StatusOr<std::vector<int64_t>> SliceStarts(const Shape& shape, const Tensor& indices);
// condition ? a : b, where all three broadcast.
absl::StatusOr<Tensor> Select(const Tensor& condition, const Tensor& a, const Tensor& b);

}  // namespace graft::eval
#pragma GCC visibility pop

#endif  // GRAFT_LIB_EVAL_MOVEMENT_H_
