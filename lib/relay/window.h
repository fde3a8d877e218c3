// The attributes with which convolutions and pools slide a window over an image.

#ifndef GRAFT_LIB_RELAY_WINDOW_H_
#define GRAFT_LIB_RELAY_WINDOW_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lib/eval/convolution.h"
#include "lib/relay/op_tools.h"

namespace graft::relay {

// The layouts of an operator's image and result, and the one that the kernels take.
class ImageLayout {
 public:
  // `key` is the attribute with the image's layout, and `rank` the number of spatial axes.
  ImageLayout(const OpCall& call, std::string_view key, int rank);

  // "W", "HW" or "DHW".
  static std::string SpatialAxes(int rank) { return std::string("DHW").substr(3 - rank); }

  // To [batch, spatial..., channels], and back.
  absl::StatusOr<Dims> In(const Shape& shape) const { return Relayout(shape, image_, kernel_); }
  TensorOr In(const Tensor& x) const { return Relayout(x, image_, kernel_); }
  TypeOr Out(DType dtype, const Dims& dims) const;
  TensorOr Out(const Tensor& x) const { return Relayout(x, kernel_, result_); }

 private:
  std::string_view image_;
  std::string_view result_;
  std::string kernel_;
};

struct Window {
  std::vector<eval::WindowAxis> axes;
  Ints padding_after;

  // `image` is [batch, spatial..., channels]. A size may be unknown.
  static absl::StatusOr<Window> Of(const OpCall& call, const Dims& image,
                                   std::span<const int64_t> sizes, bool transposed = false);
  // [batch, spatial..., channels]
  Dims Result(int64_t batch, int64_t channels) const;
};

// A number per spatial axis, none of them below `least`. One number serves every axis.
absl::StatusOr<Ints> PerAxis(const OpCall& call, std::string_view key, size_t count, int64_t least);

}  // namespace graft::relay

#endif  // GRAFT_LIB_RELAY_WINDOW_H_
