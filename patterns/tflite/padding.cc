// Padding, cropping and dilation that only TFLite spells so.

#include <algorithm>
#include <optional>

#include "tflite/families.h"

namespace graft::patterns::tfl {
namespace {

// A constant list of `count` amounts, none of them negative.
std::optional<Dims> AmountsOf(Value value, size_t count) {
  std::optional<Dims> amounts = IntsOf(value);
  const auto is_sane = [](int64_t amount) { return amount >= 0 && amount <= INT32_MAX; };
  if (amounts && amounts->size() == count && std::ranges::all_of(*amounts, is_sane)) return amounts;
  return std::nullopt;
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

// Where `raised` is `x` with a further axis of size 1, as a 1-D convolution's image is: 1 or 2.
std::optional<int> AddedAxis(const Shape& x, const Shape& raised) {
  if (x.rank() != 3 || !IsSettledByCount(x)) return std::nullopt;
  if (raised == Shape{x[0], 1, x[1], x[2]}) return 1;
  return raised == Shape{x[0], x[1], 1, x[2]} ? std::optional(2) : std::nullopt;
}

// batch_to_space(conv(space_to_batch(x, d))) -> conv(x, dilation d), after a PAD if it needs one.
// In one dimension, the convolution stands between reshapes before and after.
Rule RecognizeDilation() {
  auto x = wildcard();
  auto spread = moves(is_op("tfl.space_to_batch_nd"), x);
  auto raised = reshape(spread);
  auto conv = is_op({"tfl.conv_2d", "tfl.depthwise_conv_2d"})(spread | raised, variadic())
                  .has_attr({{"padding", "VALID"},
                             {"stride_h", 1},
                             {"stride_w", 1},
                             {"dilation_h_factor", 1},
                             {"dilation_w_factor", 1}});
  auto lowered = reshape(conv);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root(), old = match[conv];
    const bool is_1d = match.has(raised);
    const size_t axes = is_1d ? 1 : 2;
    auto block = AmountsOf(match[spread].operand(1), axes);
    auto pads = AmountsOf(match[spread].operand(2), 2 * axes),
         crops = AmountsOf(root.operand(2), 2 * axes);
    if (!block || !pads || !crops || std::ranges::min(*block) < 1)
      return Decline("the amounts are not constant");
    if (block != IntsOf(root.operand(1))) return Decline("the blocks differ");
    if (IsFloat32(match[x]) && !IsFloat32(old.operand(1)))
      return Decline("a hybrid kernel quantizes each batch on its own");
    if (is_1d != match.has(lowered) || match[x].rank() != 2 + std::ssize(*block))
      return Decline("the ranks differ");
    Dims dims = match[x].shape().dims();
    if (is_1d) {
      const auto added = AddedAxis(match[spread].type().shape(), match[raised].type().shape());
      if (!added ||
          root.operand(0).shape() !=
              Shape{old.type().shape()[0], old.type().shape()[3 - *added], old.type().shape()[3]}) {
        return Decline("the reshapes do more than add and drop an axis");
      }
      dims.insert(dims.begin() + *added, 1);
      block->insert(block->begin() + *added - 1, 1);
      for (Dims* both : {&*pads, &*crops}) both->insert(both->begin() + (2 * (*added - 1)), 2, 0);
    }
    Margins margins(4);
    bool same = true;
    for (int i = 0; i < 2; ++i) {
      Margin& margin = margins[i + 1];
      margin = {(*pads)[2 * i] - (*crops)[2 * i], (*pads)[(2 * i) + 1] - (*crops)[(2 * i) + 1]};
      if (margin.before < 0 || margin.after < 0) return Decline("it crops real results");
      same &= IsSamePadding(dims[i + 1], ((old.operand(1).shape()[i + 1] - 1) * (*block)[i]) + 1, 1,
                            margin);
    }
    Value image = is_1d ? Reshaped(edit, match[x], dims) : match[x];
    if (!same && margins != Margins(4)) image = Build(edit, Pad{image, margins});
    const Value dilated = edit.Clone(old, WithOperand(old, 0, image),
                                     {{"padding", same ? "SAME" : "VALID"},
                                      {"dilation_h_factor", (*block)[0]},
                                      {"dilation_w_factor", (*block)[1]}});
    return edit.Replace(root, is_1d ? Reshaped(edit, dilated, root.type().shape()) : dilated,
                        ExactUnlessFloat(root));
  };
  return Rule("RecognizeDilation", moves(is_op("tfl.batch_to_space_nd"), conv | lowered), rewrite,
              kLocalRounding);
}

// slice(transpose_conv(x, VALID)) -> transpose_conv(x, SAME)
Rule FoldCropIntoTransposeConv() {
  auto x = wildcard().has_rank(4);
  auto conv = is_op("tfl.transpose_conv")(is_constant(), wildcard(), x, variadic())
                  .has_attr("padding", "VALID")
                  .has_rank(4)
                  .has_static_shape();
  auto crop = is_a<Slice>(conv);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Node old = match[conv];
    Dims dims;
    for (const Slice slice = match[crop]; const Range& range : slice.ranges) {
      const int axis = static_cast<int>(dims.size());
      bool fits = range.covers(old.type().shape()[axis]);
      if (axis == 1 || axis == 2) {
        const int64_t reach = old.operand(1).shape()[axis],
                      stride = old.attr(axis == 1 ? "stride_h" : "stride_w").as_int();
        fits = reach > 0 && stride > 0 &&
               (range.size + stride - 1) / stride == match[x].shape()[axis] &&
               SamePadding(range.size, reach, stride).before == range.begin;
      }
      if (!fits || range.dropped || range.step != 1) return Decline("SAME crops otherwise");
      dims.push_back(range.size);
    }
    ReplaceByClone(edit, match.root(), old, WithOperand(old, 0, Int32s(edit, dims)),
                   {{"padding", "SAME"}});
    return Accept(ExactUnlessFloat(match.root()));
  };
  return Rule("FoldCropIntoTransposeConv", crop, rewrite, kLocalRounding);
}

}  // namespace

Stage PaddingStage() {
  return ForTflite({PadV2ToPad(), RecognizeDilation(), FoldCropIntoTransposeConv()});
}

}  // namespace graft::patterns::tfl
