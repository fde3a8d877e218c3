// Matrix products, convolutions and pooling. Products go through Eigen's GEMM.
//
// Images are [batch, spatial..., channels], with any number of spatial axes. These kernels know
// nothing of quantization. Products of floats up to 32 bits are summed as float32, and all others
// as float64. That is exact for integers, which are refused if a sum could pass 2^53.

#ifndef GRAFT_LIB_EVAL_CONVOLUTION_H_
#define GRAFT_LIB_EVAL_CONVOLUTION_H_

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "graft/ir/tensor.h"
#include "graft/ir/type.h"

#pragma GCC visibility push(default)
namespace graft::eval {

// [..., m, k] x [..., k, n], where the leading axes broadcast and the flags swap the last two.
absl::StatusOr<Tensor> MatMul(const Tensor& a, const Tensor& b, bool transpose_a, bool transpose_b,
                              DType result);

// How a window slides along one spatial axis. Tap t of position p reads the input at
// p * stride + t * dilation - padding, and reads nothing outside it.
struct WindowAxis {
  int64_t size = 1;  // Taps.
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padding = 0;  // Before the first element.
  int64_t output = 1;   // The size of the result.
};
using Window = std::span<const WindowAxis>;

// The filter is [output channels, spatial..., input channels / groups].
absl::StatusOr<Tensor> Convolve(const Tensor& x, const Tensor& filter, Window window,
                                int64_t groups, DType result);
// The filter is [spatial..., channels * multiplier], after any number of axes of size 1.
absl::StatusOr<Tensor> ConvolveDepthwise(const Tensor& x, const Tensor& filter, Window window,
                                         DType result);
// Tap t of input position p adds to the result at p * stride + t * dilation - padding.
// The filter is [output channels, spatial..., input channels].
absl::StatusOr<Tensor> ConvolveTransposed(const Tensor& x, const Tensor& filter, Window window,
                                          DType result);

enum class Pooling : uint8_t {
  kMaximum,
  kSum,
  kAverage,  // Over the taps inside the input.
  kRootMeanSquare,
};
// The result has the element type of `x`. Integers round to nearest, ties away from zero.
absl::StatusOr<Tensor> Pool(Pooling pooling, const Tensor& x, Window window);

}  // namespace graft::eval
#pragma GCC visibility pop

#endif  // GRAFT_LIB_EVAL_CONVOLUTION_H_
