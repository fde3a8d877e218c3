// Operators that give back their operand.

#include <algorithm>
#include <cmath>

#include "generic/passes.h"

namespace graft::patterns {
namespace {

// cast(x) -> x, where the type stays
Rule RemoveIdentityConversion() {
  auto x = wildcard();
  return Equation("RemoveIdentityConversion",
                  is_a<Cast>(x).where("to the same type", KeepsElements), x, kLocal);
}

// x[:] -> x
Rule RemoveFullSlice() {
  auto x = wildcard();
  auto full = op_for<Slice>()(x).where("all of its operand", [](Node node) {
    const auto slice = node.type() == node.operand(0).type() ? As<Slice>(node) : std::nullopt;
    return slice && std::ranges::equal(slice->ranges, slice->input.shape().dims(), &Range::covers);
  });
  return Equation("RemoveFullSlice", full, x, kLocal);
}

// x[[0, 1, ..., n - 1]] -> x
Rule RemoveIdentityGather() {
  auto x = wildcard();
  auto all = op_for<Gather>()(x).where("every index in order", [](Node node) {
    const auto picks = node.type() == node.operand(0).type() ? SelectionOf(node) : std::nullopt;
    return picks && picks->indices == Permutation::Identity(std::ssize(picks->indices)).axes();
  });
  return Equation("RemoveIdentityGather", all, x, kLocal);
}

// split(x) into one part -> x, and concat([x]) -> x
Rule RemoveSinglePart() {
  auto x = wildcard();
  auto one = (op_for<Split>()(x) | op_for<Concat>()(x)).where("a single part", [](Node node) {
    return node.num_results() == 1 && (As<Split>(node) || As<Concat>(node));
  });
  return Equation("RemoveSinglePart", one, x, kLocal);
}

// pad(x, 0) -> x and tile(x, 1) -> x
Rule RemoveEmptyGrowth() {
  auto x = wildcard();
  auto idle = (op_for<Pad>()(x) | op_for<Tile>()(x)).where("without growth", [](Node node) {
    if (const auto pad = As<Pad>(node)) return pad->margins == Margins(pad->margins.size());
    const auto tile = As<Tile>(node);
    return tile && tile->repeats == Dims(tile->repeats.size(), 1);
  });
  return Equation("RemoveEmptyGrowth", idle, x, kLocal);
}

// -(-x) -> x and not(not(x)) -> x
Rule RemoveDoubleNegation() {
  auto x = wildcard().is_quantized(false);
  const auto twice = [&](Arithmetic::Kind kind) {
    return is_a<Arithmetic>({kind}, is_a<Arithmetic>({kind}, x).shared());
  };
  return Equation("RemoveDoubleNegation", twice(kNegate) | twice(kNot), x, kLocal);
}

// Whether `constant` is `neutral` for the operator. Between equal 8-bit scales, a factor that is
// off by less than a quarter step over the whole range moves no result, and neither does a zero
// whose scale leaves the kernel's fixed-point sum its precision.
bool IsNeutral(Value constant, Arithmetic::Kind kind, Node op) {
  const double neutral = kind == kAdd || kind == kSubtract || kind == kOr ? 0 : 1;
  const auto value = SplatOf(constant);
  if (!value || !op.type().is_quantized()) return value == neutral;
  if (!IsQuantizedByte(op) || !IsQuantizedByte(constant) || kind == kDivide) return false;
  const float scale = constant.type().quantization()->scales[0];
  if (neutral == 0) return *value == 0 && scale <= 16 * op.type().quantization()->scales[0];
  return std::abs(*value - 1) < 0.25 / 256 && (scale <= 0.125F || scale == 1);
}

// x + 0, x - 0, x * 1, x / 1, x ^ 1, x and true, x or false -> x, or just their clamp
Rule RemoveNeutralOperand() {
  auto x = wildcard();
  auto c = stored().where("all 0 or about 1", [](Value constant) {
    const auto value = SplatOf(constant);
    return value && (*value == 0 || std::abs(*value - 1) < 0.01);
  });
  auto op =
      or_clamped<Arithmetic>(op_for<Arithmetic>({kAdd, kMultiply, kAnd, kOr}).commutative()(x, c) |
                             op_for<Arithmetic>({kSubtract, kDivide, kPower})(x, c));
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    const auto [kind, clamp] = std::pair(match[op].kind, match[op].clamp);
    if (!IsNeutral(match[c], kind, root)) return Decline("the constant is not neutral");
    if (Enlarges(match[c], match[x])) return Decline("the constant enlarges x");
    if (clamp.is_open()) return Forward(edit, root, match[x]);
    if (!IsFloat32(root)) return Decline("it clamps, and may rescale");
    return edit.Replace(root, Build(edit, Clamp{match[x], clamp}));
  };
  return Rule("RemoveNeutralOperand", op, rewrite, kLocal);
}

// reduce(x) over axes of size 1 -> x or reshape(x)
Rule RemoveUnitReduction() {
  auto reduce = is_a<Reduce>();
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    const auto [kind, x, axes, keeps_dims] = match[reduce];
    const auto is_unit = [&shape = x.shape()](int64_t axis) { return shape[axis] == 1; };
    if (axes.empty() || !std::ranges::all_of(axes, is_unit))
      return Decline("it reduces more than one element");
    if (kind == Reduce::kArgMax || (kind <= Reduce::kProduct && root.type().is_quantized())) {
      return Decline("it does not give back its one element");
    }
    return Forward(edit, root, keeps_dims ? x : Reshaped(edit, x, root.type().shape()));
  };
  return Rule("RemoveUnitReduction", reduce, rewrite, kLocal);
}

// select(true, a, b) -> a and select(false, a, b) -> b
Rule ResolveConstantSelect() {
  auto truth = extract<SplatOf>(is_constant(), "uniform");
  auto a = wildcard(), b = wildcard();
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Value taken = match[match[truth] != 0 ? a : b], other = match[match[truth] != 0 ? b : a];
    if (Enlarges(other, taken) || Enlarges(match[truth.value()], taken)) {
      return Decline("the branch is broadcast");
    }
    return Forward(edit, match.root(), taken);
  };
  return Rule("ResolveConstantSelect", is_a<Arithmetic>({kSelect}, truth, a, b), rewrite, kLocal);
}

// select(not(c), a, b) -> select(c, b, a)
Rule SwapNegatedSelect() {
  auto c = wildcard(), a = wildcard(), b = wildcard();
  auto select = op_for<Arithmetic>({kSelect})(is_a<Arithmetic>({kNot}, c).shared(), a, b);
  return Rule(
      "SwapNegatedSelect", select,
      [=](const Match& match, Edit& edit) {
        return ReplaceByClone(edit, match.root(), match.root(), {match[c], match[b], match[a]});
      },
      kLocal);
}

// arg_max(softmax(x)) -> arg_max(x), along the last axis
Rule SkipSoftmaxBeforeArgMax() {
  auto x = wildcard().has_dtype(DType::kFloat32);
  auto softmax = is_a<Arithmetic>({kSoftmax, kLogSoftmax}, x);
  auto position = is_a<Reduce>({Reduce::kArgMax}, softmax);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    if (match[position].axes != Dims{match[x].rank() - 1}) return Decline("not the last axis");
    if (match[softmax].factor <= 0) return Decline("the softmax reverses the order");
    return ReplaceByClone(edit, match.root(), match.root(), WithOperand(match.root(), 0, match[x]));
  };
  return Rule("SkipSoftmaxBeforeArgMax", position, rewrite, kLocalRounding);
}

}  // namespace

Pass RemoveNoOps() {
  return {
      .name = "RemoveNoOps",
      .index = 112,
      .description = "Removes operators that give back their operand, such as x + 0",
      .stages = {Guarded({RemoveIdentityConversion(), RemoveFullSlice(), RemoveIdentityGather(),
                          RemoveSinglePart(), RemoveEmptyGrowth(), RemoveDoubleNegation(),
                          RemoveNeutralOperand(), RemoveUnitReduction(), ResolveConstantSelect(),
                          SwapNegatedSelect(), SkipSoftmaxBeforeArgMax()})},
  };
}

}  // namespace graft::patterns
