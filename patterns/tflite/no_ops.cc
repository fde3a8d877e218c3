// Operators that give back their operand.

#include "tflite/families.h"

namespace graft::patterns::tfl {
namespace {

// quantize(x) -> x and cast(x) -> x, where the quantization stays
Rule RemoveIdentityQuantize() {
  auto x = wildcard();
  return Equation("RemoveIdentityQuantize", moves(is_op({"tfl.cast", "tfl.quantize"}), x), x,
                  kLocal);
}

// pad(x, 0) -> x, whatever it would fill with
Rule RemoveEmptyPad() {
  auto x = wildcard();
  auto pad = is_op({"tfl.pad", "tfl.padv2", "tfl.mirror_pad"})(x, is_constant(0), variadic());
  return Equation("RemoveEmptyPad", pad, x, kLocal);
}

// resize(x) to the same size -> x, and pool(x) over single pixels -> x
Rule RemoveIdentityResampling() {
  auto x = wildcard().has_rank(4);
  auto resize = (is_op("tfl.resize_nearest_neighbor")(x, is_constant()) |
                 is_op("tfl.resize_bilinear")(x, is_constant()).has_dtype(DType::kFloat32))
                    .where("of the same size", [](Node node) {
                      const Shape& shape = node.operand(0).shape();
                      // With both flags the kernel shifts the image by a pixel.
                      return IntsOf(node.operand(1)) == Dims{shape[1], shape[2]} &&
                             !(node.attr("align_corners").as_bool() &&
                               node.attr("half_pixel_centers").as_bool());
                    });
  auto pool = is_op({"tfl.max_pool_2d", "tfl.average_pool_2d"})(x).has_attr({
      {"filter_height", 1},
      {"filter_width", 1},
      {"stride_h", 1},
      {"stride_w", 1},
      {kActivation, "NONE"},
  });
  const auto rewrite = [=](const Match& match, Edit& edit) {
    // Interpolation weighs an infinite neighbour by 0, which gives NaN.
    const bool interpolates = match.root().is("tfl.resize_bilinear");
    return Forward(edit, match.root(), match[x],
                   interpolates ? Exactness::kRounding : Exactness::kExact);
  };
  return Rule("RemoveIdentityResampling", resize | pool, rewrite, kLocalRounding);
}

}  // namespace

Stage NoOpStage() {
  return ForTflite({RemoveIdentityQuantize(), RemoveEmptyPad(), RemoveIdentityResampling()});
}

}  // namespace graft::patterns::tfl
