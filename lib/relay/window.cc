#include "lib/relay/window.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace graft::relay {

ImageLayout::ImageLayout(const OpCall& call, std::string_view key, int rank)
    : image_(call.attr(key).as_string()),
      result_(call.attr("out_layout").as_string()),
      kernel_(Cat("N", SpatialAxes(rank), "C")) {
  if (result_.empty()) result_ = image_;
}

TypeOr ImageLayout::Out(DType dtype, const Dims& dims) const {
  GRAFT_ASSIGN_OR_RETURN(Dims result, Relayout(Shape(dims), kernel_, result_));
  return Type(dtype, std::move(result));
}

absl::StatusOr<Ints> PerAxis(const OpCall& call, std::string_view key, size_t count,
                             int64_t least) {
  GRAFT_ASSIGN_OR_RETURN(const Ints given, IntsAttr(call, key));
  const auto is_sane = [&](int64_t n) {
    return n >= least && n <= std::numeric_limits<int32_t>::max();
  };
  // Padding may give one number for both ends of an axis.
  const bool fits =
      given.size() <= 1 || given.size() == count || (key == "padding" && given.size() * 2 == count);
  if (!fits || !std::ranges::all_of(given, is_sane)) {
    return Invalid(key, "=", ToString(call.attr(key)), " does not fit");
  }
  Ints numbers(count, least);
  for (size_t i = 0; i < count && !given.empty(); ++i) numbers[i] = given[i % given.size()];
  return numbers;
}

absl::StatusOr<Window> Window::Of(const OpCall& call, const Dims& image,
                                  std::span<const int64_t> sizes, bool transposed) {
  const size_t rank = sizes.size();
  GRAFT_ASSIGN_OR_RETURN(const Ints strides, PerAxis(call, "strides", rank, 1));
  GRAFT_ASSIGN_OR_RETURN(const Ints dilation, PerAxis(call, "dilation", rank, 1));
  GRAFT_ASSIGN_OR_RETURN(const Ints padding, PerAxis(call, "padding", 2 * rank, 0));
  GRAFT_ASSIGN_OR_RETURN(const Ints extra, PerAxis(call, "output_padding", rank, 0));
  Window window = {.padding_after = Ints(padding.begin() + rank, padding.end())};
  for (size_t i = 0; i < rank; ++i) {
    window.axes.push_back({sizes[i], strides[i], dilation[i], padding[i], kDynamic});
    const int64_t input = image[i + 1];
    if (input == kDynamic || sizes[i] == kDynamic) continue;
    if (input == 0 || sizes[i] == 0) return Unimplemented("an image or a window is empty");
    const int64_t extent = DimProduct(sizes[i] - 1, dilation[i]) + 1;
    const int64_t padded = padding[i] + padding[i + rank];
    const int64_t round_up = call.attr("ceil_mode").as_bool() ? strides[i] - 1 : 0;
    const int64_t room = input + padded - extent + round_up;
    const int64_t output = transposed
                               ? DimProduct(input - 1, strides[i]) + extent - padded + extra[i]
                               : (room / strides[i]) + 1;
    if (transposed ? output < 1 : room < 0) return Invalid("the window is larger than the image");
    window.axes.back().output = output;
  }
  return window;
}

Dims Window::Result(int64_t batch, int64_t channels) const {
  Dims dims = {batch};
  for (const eval::WindowAxis& axis : axes) dims.push_back(axis.output);
  dims.push_back(channels);
  return dims;
}

}  // namespace graft::relay
