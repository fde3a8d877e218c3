// Pools, strides and dilation.

#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>
#include <utility>
#include <vector>

#include "tflite/families.h"

namespace graft::patterns::tfl {
namespace {

constexpr int64_t kLargestDilatedKernel = int64_t{64} << 20;

// How a window moves along the height or the width.
struct Slide {
  int64_t reach = 1;
  int64_t stride = 1;
};
using Slides = std::array<Slide, 2>;

int64_t DilationOf(Node conv, int axis) {
  return std::max<int64_t>(
      conv.attr(axis == 0 ? "dilation_h_factor" : "dilation_w_factor").as_int(), 1);
}

Slides SlidesOf(Node node) {
  const auto along = [&](int axis, const char* filter, const char* stride) -> Slide {
    const int64_t reach =
        node.num_operands() == 1
            ? node.attr(filter).as_int()
            : ((node.operand(1).shape()[axis + 1] - 1) * DilationOf(node, axis)) + 1;
    return {reach, node.attr(stride).as_int()};
  };
  return {along(0, "filter_height", "stride_h"), along(1, "filter_width", "stride_w")};
}

Attrs PoolAttrs(const Slides& slides, std::string_view padding) {
  return {{"filter_height", slides[0].reach},
          {"filter_width", slides[1].reach},
          {"stride_h", slides[0].stride},
          {"stride_w", slides[1].stride},
          {"padding", padding}};
}

bool PadsSame(Node node) { return node.attr("padding").as_string() != "VALID"; }

// Of an image with a known height and width, and at least one window.
NodePattern sliding(const OpPattern& op) {
  return op.where("on an image of known size", [](Node node) {
    const Shape& image = node.operand(0).shape();
    const auto is_sane = [](const Slide& slide) { return slide.reach > 0 && slide.stride > 0; };
    return image.rank() == 4 && image[1] > 0 && image[2] > 0 && node.type().shape()[1] > 0 &&
           node.type().shape()[2] > 0 && std::ranges::all_of(SlidesOf(node), is_sane);
  });
}

// The number itself if it is a prime, or 1.
int64_t LeastFactor(int64_t number) {
  for (int64_t factor = 2; factor * factor <= number; ++factor) {
    if (number % factor == 0) return factor;
  }
  return number;
}

// Two slides that, one after the other, see what `whole` does. The second may do nothing.
std::pair<Slide, Slide> Factor(Slide whole, int64_t size, bool averages, bool pads) {
  const auto [reach, stride] = whole;
  const Margin margin = pads ? SamePadding(size, reach, stride) : Margin();
  // The stride means nothing to a window that fills the image.
  const bool fills = !pads && size == reach;
  const int64_t block = LeastFactor(fills ? reach : std::gcd(reach, stride));
  if (block > 1 && block < reach && margin == Margin() && (!pads || size % stride == 0)) {
    return {{block, block}, {reach / block, fills ? 1 : stride / block}};
  }
  // A maximum does not mind windows that overlap.
  const int64_t first = pads ? ((reach + 1) / 2) | 1 : (reach + 1) / 2;
  const Slide second = {reach - first + 1, stride};
  const bool lines_up =
      !pads || SamePadding(size, second.reach, stride).before + (first / 2) == margin.before;
  if (averages || first == 1 || first == reach || !lines_up) return {whole, {}};
  return {{first, 1}, second};
}

// pool(x) -> pool(pool(x)), with smaller windows
Rule SplitPool() {
  const auto lower = [](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    const Value x = root.operand(0);
    const bool averages = root.is("tfl.average_pool_2d");
    const Slides whole = SlidesOf(root);
    Slides first, second;
    for (int axis = 0; axis < 2; ++axis) {
      std::tie(first[axis], second[axis]) =
          Factor(whole[axis], x.shape()[axis + 1], averages, PadsSame(root));
    }
    if (second[0].reach * second[1].reach == 1) return Decline("its window has no factors");
    if (!KeepsElements(root)) return Decline("it rescales");
    const std::string_view padding = root.attr("padding").as_string();
    const Node inner = edit.Op(root.op().name, {x}, PoolAttrs(first, padding),
                               x.type().WithShape(Shape::Unranked()));
    ReplaceByClone(edit, root, root, {inner}, PoolAttrs(second, padding));
    if (!averages) return Accept();
    return Accept(IsFloat32(x) ? Exactness::kRounding : Exactness::kLossy);
  };
  return Rule("SplitPool", sliding(is_op({"tfl.max_pool_2d", "tfl.average_pool_2d"})), lower);
}

// f(x, stride) -> slice(f(x, smaller stride)), of each second, third... result
Rule SplitStride() {
  const auto lower = [](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    const Slides slides = SlidesOf(root);
    const int64_t widest = std::max(slides[0].stride, slides[1].stride);
    if (widest == 1) return Decline("it has no stride");
    Slice pick = {.ranges = WholeRanges(root.type().shape())};
    Attrs strides;
    for (int axis = 0; axis < 2; ++axis) {
      const auto [reach, stride] = slides[axis];
      if (stride < widest) continue;
      // How much earlier the first window starts with a smaller stride.
      const auto lead = [&, reach = reach, stride = stride](int64_t smaller) {
        const int64_t size = PadsSame(root) ? root.operand(0).shape()[axis + 1] : 0;
        return size == 0 ? 0
                         : SamePadding(size, reach, smaller).before -
                               SamePadding(size, reach, stride).before;
      };
      int64_t smaller = stride / LeastFactor(stride);
      if (lead(smaller) < 0 || lead(smaller) % smaller != 0) smaller = 1;
      pick.ranges[axis + 1].begin = lead(smaller) / smaller;
      pick.ranges[axis + 1].step = stride / smaller;
      strides.Set(axis == 0 ? "stride_h" : "stride_w", smaller);
    }
    pick.input = CloneAs(edit, root, root.operands(), Shape::Unranked(), strides);
    return Forward(edit, root, Build(edit, pick), ExactUnlessFloat(root));
  };
  return Rule("SplitStride",
              sliding(is_op({"tfl.conv_2d", "tfl.depthwise_conv_2d", "tfl.max_pool_2d",
                             "tfl.average_pool_2d"})),
              lower, kRounding);
}

// slice(x, steps) -> max_pool(slice(x)), with windows of one pixel
Rule StepsAsPool() {
  auto op = is_a<Slice>(wildcard().has_rank(4));
  return Rule(
      "StepsAsPool", op,
      [=](const Match& match, Edit& edit) -> Outcome {
        Slice dense = {match[op].input, match[op].ranges};
        const Slides slides = {{{1, dense.ranges[1].step}, {1, dense.ranges[2].step}}};
        if (slides[0].stride * slides[1].stride == 1 || match.root().type().rank() != 4)
          return Decline("it takes no steps over an image");
        if (!IsFloat32(dense.input) && !IsQuantizedByte(dense.input))
          return Decline("no pool takes it");
        for (int axis = 1; axis <= 2; ++axis) {
          Range& range = dense.ranges[axis];
          if (range.size == kDynamic) continue;
          range.size = std::min(range.size * range.step, dense.input.shape()[axis] - range.begin);
          range.step = 1;
        }
        ReplaceByOp(edit, match.root(), "tfl.max_pool_2d", {Sliced(edit, dense)},
                    PoolAttrs(slides, "VALID"));
        // A float pool clamps infinities to the largest finite number.
        return Accept(ExactUnlessFloat(match.root()));
      },
      kRounding);
}

// conv(x, w, dilation) -> conv(x, w with zeros in its gaps)
Rule ExpandDilation() {
  auto w = is_constant().has_rank(4);
  const auto lower = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    const Shape& shape = match[w].shape();
    const int64_t gap_h = DilationOf(root, 0), gap_w = DilationOf(root, 1);
    if (gap_h == 1 && gap_w == 1) return Decline("it has no dilation");
    const Slides slides = SlidesOf(root);
    const Type type =
        match[w].type().WithShape({shape[0], slides[0].reach, slides[1].reach, shape[3]});
    const int64_t bits = BitWidth(type.dtype()),
                  zero = type.is_quantized() ? type.quantization()->zero_points[0] : 0;
    if (match[w].constant() == nullptr || bits < 8 || type.byte_size() <= 0 ||
        type.byte_size() > kLargestDilatedKernel ||
        (IsPerChannel(match[w]) && type.quantization()->axis % 3 != 0)) {
      return Decline("its weights are packed, or would be too large");
    }
    const Tensor zeros = Tensor::FromInts(type, Dims{zero});
    std::vector<std::byte> bytes(zeros.bytes().begin(), zeros.bytes().end());
    const int64_t tap_bytes = shape[3] * bits / 8;
    for (int64_t tap = 0; tap < shape[0] * shape[1] * shape[2]; ++tap) {
      const int64_t x = tap % shape[2], y = tap / shape[2] % shape[1],
                    filter = tap / shape[2] / shape[1];
      const int64_t to =
          (((filter * slides[0].reach) + (y * gap_h)) * slides[1].reach) + (x * gap_w);
      std::ranges::copy(match[w].tensor().bytes().subspan(tap * tap_bytes, tap_bytes),
                        bytes.begin() + (to * tap_bytes));
    }
    ReplaceByClone(edit, root, root,
                   WithOperand(root, 1, edit.Constant(Tensor::Adopt(type, std::move(bytes)))),
                   {{"dilation_h_factor", 1}, {"dilation_w_factor", 1}});
    return Accept(ExactUnlessFloat(root));
  };
  return Rule("ExpandDilation",
              is_op({"tfl.conv_2d", "tfl.depthwise_conv_2d"})(wildcard(), w, variadic()), lower,
              kRounding);
}

// mean(x) -> reshape(average_pool(reshape(x))), over axes in a row, and likewise for a maximum
Rule ReductionAsPool() {
  auto op = is_a<Reduce>({Reduce::kMean, Reduce::kMaximum}, wildcard().has_static_shape());
  const auto lower = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    const auto [kind, x, axes, keeps_dims] = match[op];
    if (axes.empty() || axes.back() - axes.front() + 1 != std::ssize(axes))
      return Decline("its axes do not follow each other");
    if (x.shape().num_elements() <= 0 || (!IsFloat32(x) && !IsQuantizedByte(x)))
      return Decline("no pool takes it");
    Dims image(4, 1);
    for (int axis = 0; axis < x.rank(); ++axis) {
      const int place = axis < axes.front()    ? 0
                        : axis == axes.front() ? 1
                        : axis <= axes.back()  ? 2
                                               : 3;
      image[place] *= x.shape()[axis];
    }
    const Shape pooled = {image[0], 1, 1, image[3]};
    Value y = edit.Op(kind == Reduce::kMean ? "tfl.average_pool_2d" : "tfl.max_pool_2d",
                      {Reshaped(edit, x, image)}, PoolAttrs({{{image[1]}, {image[2]}}}, "VALID"),
                      x.type().WithShape(pooled));
    if (!KeepsElements(root)) y = edit.Op("tfl.quantize", {y}, {}, root.type().WithShape(pooled));
    const bool rounds_twice = kind == Reduce::kMean && !IsFloat32(x);
    return Forward(edit, root, Reshaped(edit, y, root.type().shape()),
                   rounds_twice ? Exactness::kLossy : ExactUnlessFloat(root));
  };
  return Rule("ReductionAsPool", op, lower, kRounding);
}

}  // namespace

std::vector<Rule> WindowLowerings() {
  return {ExpandDilation(), SplitPool(), SplitStride(), StepsAsPool(), ReductionAsPool()};
}

}  // namespace graft::patterns::tfl
