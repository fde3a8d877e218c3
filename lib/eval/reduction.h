// Kernels that combine or order the elements along axes. They know nothing of quantization.

#ifndef GRAFT_LIB_EVAL_REDUCTION_H_
#define GRAFT_LIB_EVAL_REDUCTION_H_

#include <cstdint>
#include <span>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "graft/ir/tensor.h"
#include "graft/ir/type.h"

#pragma GCC visibility push(default)
namespace graft::eval {

// Axes may repeat and count from the end. With no axes, nothing is reduced.
absl::StatusOr<Shape> ReducedShape(const Shape& shape, std::span<const int64_t> axes,
                                   bool keep_dims);
// `x` as a matrix with a row for each element of the reduction over `axes`.
absl::StatusOr<Tensor> ReductionRows(const Tensor& x, std::span<const int64_t> axes);

// Of bool, the maximum is "any" and the minimum is "all". The mean of integers rounds toward zero.
enum class Reduction : uint8_t { kSum, kProduct, kMaximum, kMinimum, kMean };
absl::StatusOr<Tensor> Reduce(Reduction reduction, const Tensor& x, std::span<const int64_t> axes,
                              bool keep_dims);

// The position of the first largest or smallest element along `axis`, which the result lacks.
absl::StatusOr<Tensor> ArgExtreme(const Tensor& x, int64_t axis, bool largest, DType result);
// The `k` largest along the last axis and their int64 positions. Equal ones keep their order.
absl::StatusOr<std::pair<Tensor, Tensor>> TopK(const Tensor& x, int64_t k);
absl::StatusOr<Tensor> CumulativeSum(const Tensor& x, int64_t axis, bool exclusive, bool reverse);

// Lets `f` change each line of floats along `axis`.
absl::StatusOr<Tensor> MapLines(const Tensor& x, int64_t axis,
                                absl::FunctionRef<void(std::span<double>)> f);
absl::StatusOr<Tensor> Softmax(const Tensor& x, int64_t axis, double beta = 1);
absl::StatusOr<Tensor> LogSoftmax(const Tensor& x, int64_t axis);
// x / (bias + alpha * sum of squares within `radius` along `axis`) ^ beta
absl::StatusOr<Tensor> LocalResponseNormalization(const Tensor& x, int64_t axis, int64_t radius,
                                                  double bias, double alpha, double beta);

}  // namespace graft::eval
#pragma GCC visibility pop

#endif  // GRAFT_LIB_EVAL_REDUCTION_H_
