// Explicit padding, cropping and dilation around operators that can do them on their own.

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "tflite/bounds.h"
#include "tflite/builders.h"
#include "tflite/families.h"
#include "tflite/guards.h"
#include "tflite/stage.h"
#include "tflite/syntax.h"

namespace graft::patterns::tfl {
namespace {

// Before and after, along one axis.
struct Margin {
  int64_t before = 0;
  int64_t after = 0;
  friend bool operator==(const Margin&, const Margin&) = default;
};

// How a kernel slides along one axis.
struct Slide {
  int64_t reach = 0;  // With the gaps of dilation.
  int64_t stride = 0;

  bool is_valid() const { return reach > 0 && stride > 0; }
  int64_t SameSize(int64_t size) const { return (size + stride - 1) / stride; }
  int64_t SameBefore(int64_t size) const {
    return std::max<int64_t>((SameSize(size) - 1) * stride + reach - size, 0) / 2;
  }

  // Whether VALID after `margin` visits the very windows that SAME does without it. Padding after
  // the last window is never read, so it may exceed that of SAME.
  bool IsSame(int64_t size, const Margin& margin) const {
    if (!is_valid()) return false;
    if (size == kDynamic) return stride == 1 && margin == Margin{(reach - 1) / 2, reach / 2};
    const int64_t room = size + margin.before + margin.after - reach;
    return room >= 0 && room / stride + 1 == SameSize(size) && margin.before == SameBefore(size);
  }
};

// Height, then width.
using Margins = std::array<Margin, 2>;
using Slides = std::array<Slide, 2>;

Slides SlidesOf(Node node) {
  const auto attr = [&](const char* key) { return node.attr(key).as_int(); };
  if (node.is("tfl.max_pool_2d")) {
    return {{{attr("filter_height"), attr("stride_h")}, {attr("filter_width"), attr("stride_w")}}};
  }
  const auto reach = [&](int axis, const char* dilation) -> int64_t {
    const int64_t taps = node.operand(1).shape()[axis];
    return taps < 1 ? 0 : (taps - 1) * std::max<int64_t>(attr(dilation), 1) + 1;
  };
  return {{{reach(1, "dilation_h_factor"), attr("stride_h")},
           {reach(2, "dilation_w_factor"), attr("stride_w")}}};
}

bool IsSamePadding(Value image, const Margins& margins, const Slides& slides) {
  return slides[0].IsSame(image.shape()[1], margins[0]) &&
         slides[1].IsSame(image.shape()[2], margins[1]);
}

// A constant list of `count` amounts, none of them negative.
std::optional<Dims> AmountsOf(Value value, size_t count) {
  std::optional<Dims> amounts = IntsOf(value);
  const auto is_sane = [](int64_t amount) { return amount >= 0 && amount <= INT32_MAX; };
  if (amounts && amounts->size() == count && std::ranges::all_of(*amounts, is_sane)) return amounts;
  return std::nullopt;
}

// Nothing unless `pad` pads just the height and the width of an image.
std::optional<Margins> SpatialMargins(Node pad) {
  const auto amounts = AmountsOf(pad.operand(1), 8);
  if (!amounts) return std::nullopt;
  const Dims& a = *amounts;
  if (a[0] + a[1] + a[6] + a[7] != 0) return std::nullopt;
  return Margins{{{a[2], a[3]}, {a[4], a[5]}}};
}

Outcome AbsorbPad(Edit& edit, Node op, Node pad) {
  const auto margins = SpatialMargins(pad);
  if (!margins) return Decline("more than height and width is padded");
  const Value x = pad.operand(0);
  if (!IsSamePadding(x, *margins, SlidesOf(op))) return Decline("SAME pads by other amounts");
  return ReplaceByClone(edit, op, op, WithOperand(op, 0, x), {{"padding", "SAME"}});
}

NodePattern valid_conv(const Pattern& x) {
  return is_op({"tfl.conv_2d", "tfl.depthwise_conv_2d"})(x, variadic())
      .has_attr("padding", "VALID");
}

// conv(pad(x), VALID) -> conv(x, SAME)
Rule FoldPadIntoConvolution() {
  auto pad = zero_pad(wildcard()).shared();
  return Rule(
      "FoldPadIntoConvolution", valid_conv(pad),
      [=](const Match& match, Edit& edit) {
        return WithExactness(AbsorbPad(edit, match.root(), match[pad]),
                             ExactIfQuantized(match.root()));
      },
      kRounding);
}

// max_pool(pad(x, v), VALID) -> max_pool(x, SAME), where no element of x is below v
// An average has no such rule, as SAME leaves the padding out of its divisor.
Rule FoldPadIntoMaxPool() {
  auto x = wildcard();
  auto pad = moves(is_op({"tfl.pad", "tfl.padv2"}), x).shared();
  return Rule("FoldPadIntoMaxPool", is_op("tfl.max_pool_2d")(pad).has_attr("padding", "VALID"),
              [=](const Match& match, Edit& edit) -> Outcome {
                const Value filler = match[pad].operand(2);
                const auto fill = filler ? SplatOf(filler) : 0.0;
                const double lowest = std::numeric_limits<float>::lowest();
                if (!fill || !(*fill <= std::max(LowerBound(match[x]), lowest))) {
                  return Decline("the padding might be the maximum");
                }
                return AbsorbPad(edit, match.root(), match[pad]);
              });
}

// padv2(x, 0) -> pad(x)
Rule PadV2ToPad() {
  auto x = wildcard(), amounts = wildcard();
  auto zero = is_constant(0);
  return Rule("PadV2ToPad", is_op({"tfl.pad", "tfl.padv2"})(x, amounts, zero),
              [=](const Match& match, Edit& edit) -> Outcome {
                if (!SameElements(match[zero].type(), match.root().type())) {
                  return Decline("the zero is quantized differently");
                }
                return ReplaceByOp(edit, match.root(), "tfl.pad", {match[x], match[amounts]});
              });
}

// pad(pad(x, a), b) -> pad(x, a + b)
Rule MergePads() {
  auto x = wildcard();
  auto inner = zero_pad(x);
  return Rule("MergePads", zero_pad(inner), [=](const Match& match, Edit& edit) -> Outcome {
    const int rank = std::max(match[x].rank(), 0);
    auto sum = AmountsOf(match[inner].operand(1), 2 * rank);
    const auto more = AmountsOf(match.root().operand(1), 2 * rank);
    if (!sum || !more) return Decline("the amounts are not constant");
    for (int i = 0; i < 2 * rank; ++i) (*sum)[i] += (*more)[i];
    return ReplaceByOp(edit, match.root(), "tfl.pad", {match[x], Int32s(edit, *sum, {rank, 2})});
  });
}

// batch_to_space(conv(space_to_batch(x, d))) -> conv(x, dilation d), after a PAD if it needs one
Rule RecognizeDilation() {
  auto x = wildcard().has_rank(4);
  auto spread = moves(is_op("tfl.space_to_batch_nd"), x);
  auto conv = valid_conv(spread).has_attr(
      {{"stride_h", 1}, {"stride_w", 1}, {"dilation_h_factor", 1}, {"dilation_w_factor", 1}});
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const auto block = AmountsOf(match[spread].operand(1), 2);
    const auto pads = AmountsOf(match[spread].operand(2), 4);
    const auto crops = AmountsOf(match.root().operand(2), 4);
    if (!block || !pads || !crops) return Decline("the amounts are not constant");
    if (block != IntsOf(match.root().operand(1))) return Decline("the blocks differ");
    if (IsFloat32(match[x]) && !IsFloat32(match[conv].operand(1))) {
      return Decline("a hybrid kernel quantizes each batch on its own");
    }
    Margins margins;
    Slides slides = SlidesOf(match[conv]);
    for (int i = 0; i < 2; ++i) {
      margins[i] = {(*pads)[2 * i] - (*crops)[2 * i], (*pads)[2 * i + 1] - (*crops)[2 * i + 1]};
      if (margins[i].before < 0 || margins[i].after < 0) return Decline("it crops real results");
      slides[i].reach = (slides[i].reach - 1) * (*block)[i] + 1;
    }
    Value image = match[x];
    const bool same = IsSamePadding(image, margins, slides);
    if (!same && margins != Margins()) {
      const auto [h, w] = margins;
      const Dims amounts = {0, 0, h.before, h.after, w.before, w.after, 0, 0};
      image = edit.Op("tfl.pad", {image, Int32s(edit, amounts, {4, 2})});
    }
    ReplaceByClone(edit, match.root(), match[conv], WithOperand(match[conv], 0, image),
                   {{"padding", same ? "SAME" : "VALID"},
                    {"dilation_h_factor", (*block)[0]},
                    {"dilation_w_factor", (*block)[1]}});
    return Accept(ExactIfQuantized(match.root()));
  };
  return Rule("RecognizeDilation", moves(is_op("tfl.batch_to_space_nd"), conv), rewrite, kRounding);
}

// slice(transpose_conv(x, VALID)) -> transpose_conv(x, SAME)
Rule FoldCropIntoTransposeConv() {
  auto x = wildcard().has_rank(4);
  auto conv = is_op("tfl.transpose_conv")(is_constant(), wildcard(), x, variadic())
                  .has_attr("padding", "VALID")
                  .has_rank(4)
                  .has_static_shape();
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Window window = *WindowOf(match.root());
    const Slides slides = SlidesOf(match[conv]);
    Dims dims;
    for (int axis = 0; axis < 4; ++axis) {
      const Range& range = window[axis];
      bool fits = range.covers(match[conv].type().shape()[axis]);
      if (axis == 1 || axis == 2) {
        const Slide& slide = slides[axis - 1];
        fits = slide.is_valid() && slide.SameSize(range.size) == match[x].shape()[axis] &&
               slide.SameBefore(range.size) == range.begin;
      }
      if (!fits || range.dropped || range.step != 1) return Decline("SAME crops otherwise");
      dims.push_back(range.size);
    }
    ReplaceByClone(edit, match.root(), match[conv], WithOperand(match[conv], 0, Int32s(edit, dims)),
                   {{"padding", "SAME"}});
    return Accept(ExactIfQuantized(match.root()));
  };
  return Rule("FoldCropIntoTransposeConv", slice(conv), rewrite, kRounding);
}

}  // namespace

Pass FoldPadding() {
  return {
      .name = "FoldPadding",
      .index = 111,
      .description = "Folds padding, cropping and SPACE_TO_BATCH_ND into convolutions and pools",
      .stages = {Guarded({PadV2ToPad(), MergePads(), RecognizeDilation(),
                          FoldCropIntoTransposeConv(), FoldPadIntoMaxPool()}),
                 // Padding adds only zeros to each sum, and LiteRT's kernels keep its order.
                 Guarded({FoldPadIntoConvolution()}, BeforeQuantizers::kAllow)},
  };
}

}  // namespace graft::patterns::tfl
