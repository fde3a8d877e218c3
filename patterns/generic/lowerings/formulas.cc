// Functions spelled out in simpler arithmetic.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "generic/lowerings/lowerings.h"
#include "graft/eval/tensors.h"

namespace graft::patterns {
namespace {

// A scalar in the type of `x`.
Value NumberLike(Edit& edit, Value x, double number) {
  const Type type = x.type().WithShape({});
  const Tensor real = Tensor::FromDoubles(Type(DType::kFloat64, {}), {&number, 1});
  return edit.Constant(type.is_quantized() ? eval::Quantize(real, type).value_or(Tensor())
                                           : Tensor::FromDoubles(type, {&number, 1}));
}

Bounds Times(const Bounds& a, const Bounds& b) {
  const auto [low, high] =
      std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return {low, high};
}

// Stages the steps of a formula, on floats or on int8. There, each step gets the scale that spans
// the range which it is given.
class Formula {
 public:
  Formula(Edit& edit, Node root) : edit_(edit), root_(root) {}

  bool is_quantized() const { return root_.type().is_quantized(); }

  Value Number(double number) {
    if (!is_quantized()) return NumberLike(edit_, root_, number);
    const Type type = Spanning({number, number}, {});
    return edit_.Constant(Tensor::FromInts(type, Dims{number < 0 ? -128 : number > 0 ? 127 : 0}));
  }

  Value Step(Arithmetic::Kind kind, const Values& operands, const Bounds& range = {}) {
    const Value value = Build(edit_, Arithmetic{kind, operands});
    if (value && is_quantized()) edit_.SetType(value, Spanning(range, value.shape()));
    return value;
  }

  // The last step has the type of the root.
  Outcome Finish(Arithmetic::Kind kind, const Values& operands, Exactness on_floats) {
    const Value value = Build(edit_, Arithmetic{kind, operands});
    if (value && is_quantized()) edit_.SetType(value, root_.type().WithShape(value.shape()));
    return edit_.Replace(root_, value, is_quantized() ? Exactness::kLossy : on_floats);
  }

 private:
  static Type Spanning(const Bounds& range, const Shape& shape) {
    const double low = std::min(range.low, 0.0), high = std::max(range.high, 0.0);
    if (!IsNormal((high - low) / 255)) return {DType::kInt8, shape, Quantization::PerTensor(1, 0)};
    const double scale = (high - low) / 255;
    return {DType::kInt8, shape,
            Quantization::PerTensor(static_cast<float>(scale), std::lround(-128 - (low / scale)))};
  }

  Edit& edit_;
  Node root_;
};

bool IsOnFloatsOrInt8(Node node) {
  const auto is_int8 = [](Value x) { return x.dtype() == DType::kInt8 && IsQuantizedByte(x); };
  const auto is_float = [](Value x) { return IsFloat32(x) && !x.type().is_quantized(); };
  return is_float(node) ? std::ranges::all_of(node.operands(), is_float)
                        : is_int8(node) && std::ranges::all_of(node.operands(), is_int8);
}

using Spelling = Outcome (*)(Formula& f, const Arithmetic& op, const Match& match, Edit& edit);

Rule SpellOut(const char* name, std::initializer_list<Arithmetic::Kind> kinds, Spelling spell) {
  auto op = is_a<Arithmetic>(kinds);
  return Rule(
      name, op.where("on float32 or int8", IsOnFloatsOrInt8),
      [=](const Match& match, Edit& edit) {
        Formula formula(edit, match.root());
        return spell(formula, match[op], match, edit);
      },
      kRounding);
}

// hard_swish(x) -> x * (clamp(x + 3, 0, 6) / 6)
Outcome HardSwish(Formula& f, const Arithmetic& op, const Match& /*match*/, Edit& edit) {
  const Value x = op.operands[0];
  const Value shifted = f.Step(kAdd, {x, f.Number(3)}, {0, 6});
  // Quantized numbers saturate at the ends of their range anyway.
  const Value gate = f.is_quantized() ? shifted : Build(edit, Clamp{shifted, {0, 6}});
  return f.Finish(kMultiply, {x, f.Step(kMultiply, {gate, f.Number(1.0 / 6)}, {0, 1})},
                  Exactness::kRounding);
}

// gelu(x) -> x * logistic(x * (a + b x²)), which is the form with tanh, or on int8 x * logistic(c
// x)
Outcome Gelu(Formula& f, const Arithmetic& op, const Match& /*match*/, Edit& /*edit*/) {
  const Value x = op.operands[0];
  const double a = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Value slope =
      f.is_quantized()
          ? f.Number(1.702)
          : f.Step(kAdd, {f.Step(kMultiply, {f.Step(kMultiply, {x, x}), f.Number(0.044715 * a)}),
                          f.Number(a)});
  const Value gate = f.Step(kLogistic, {f.Step(kMultiply, {x, slope}, {-6, 6})}, {0, 255.0 / 256});
  return f.Finish(kMultiply, {x, gate}, Exactness::kRounding);
}

// prelu(x, a) -> relu(x) + a * minimum(x, 0)
Outcome Prelu(Formula& f, const Arithmetic& op, const Match& /*match*/, Edit& edit) {
  const Tensor* slopes = op.operands.size() > 1 ? op.operands[1].constant() : nullptr;
  const auto is_finite = [](double slope) { return std::isfinite(slope); };
  if (!is_finite(op.factor) || (slopes != nullptr && !AllNumbers(*slopes, is_finite)))
    return Decline("a slope is not finite, and would meet a zero");
  const Value x = op.operands[0];
  const Value slope = op.kind == kPrelu ? op.operands[1] : f.Number(op.factor);
  if (slope.rank() < 0 || Enlarges(slope, x))
    return Decline("the slope does not line up with the input");
  const Value below = Build(edit, Arithmetic{kMinimum, {x, NumberLike(edit, x, 0)}});
  if (below && f.is_quantized()) edit.SetType(below, x.type());
  const Bounds range = Times({RangeOf(x.type()).low, 0}, RangeOf(slope.type()));
  return f.Finish(kAdd,
                  {Build(edit, Clamp{x, {.low = 0}}), f.Step(kMultiply, {below, slope}, range)},
                  Exactness::kRounding);
}

// squared_difference(a, b) -> (a - b) * (a - b), and square(x) -> x * x
Outcome Square(Formula& f, const Arithmetic& op, const Match& match, Edit& /*edit*/) {
  // A greater difference would saturate the result anyway.
  const double most = std::sqrt(std::max(RangeOf(match.root().type()).high, 0.0));
  const Value x =
      op.kind == kSquare ? op.operands[0] : f.Step(kSubtract, op.operands, {-most, most});
  return f.Finish(kMultiply, {x, x}, Exactness::kRounding);
}

// clamp(x, low, high) -> minimum(maximum(x, low), high)
Rule SpellOutClamp() {
  auto op = is_a<Clamp>();
  return Rule(
      "SpellOutClamp", op,
      [=](const Match& match, Edit& edit) -> Outcome {
        const auto [x, bounds] = match[op];
        if (!IsFloat32(x) && !x.type().is_quantized()) return Decline("it clamps plain integers");
        Value y = x;
        for (const auto& [kind, bound] :
             {std::pair(kMaximum, bounds.low), {kMinimum, bounds.high}}) {
          if (std::isinf(bound)) continue;
          y = Build(edit, Arithmetic{kind, {y, NumberLike(edit, x, bound)}});
          if (y) edit.SetType(y, x.type());
        }
        // On floats, the two forms treat NaN differently.
        return Forward(edit, match.root(), y, ExactUnlessFloat(x));
      },
      kRounding);
}

// Each dialect builds the spelling that is most widely known.
Rule RespellSelect() {
  auto op = is_a<Arithmetic>({kSelect});
  return Rule("RespellSelect", op, [=](const Match& match, Edit& edit) -> Outcome {
    const Value y = Build(edit, match[op]);
    if (y && y.shape() != match.root().type().shape())
      return Decline("it would broadcast otherwise");
    return edit.Replace(match.root(), y);
  });
}

// select(c, a, b) -> a * cast(c) + b * (1 - cast(c)), on integers
Rule SpellOutSelect() {
  auto op = is_a<Arithmetic>({kSelect});
  const auto lower = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    const Values operands = match[op].operands;
    if (root.type().is_quantized()) return Decline("it is quantized");
    const Value mask = Build(edit, Cast{operands[0], DType::kInt32});
    const Value rest = Build(edit, Arithmetic{kSubtract, {NumberLike(edit, root, 1), mask}});
    const Value first = Build(edit, Arithmetic{kMultiply, {operands[1], mask}});
    const Value y = Build(
        edit, Arithmetic{kAdd, {first, Build(edit, Arithmetic{kMultiply, {operands[2], rest}})}});
    if (y && y.shape() != root.type().shape()) return Decline("it would broadcast otherwise");
    return edit.Replace(root, y);
  };
  return Rule("SpellOutSelect", op.has_dtype(DType::kInt32), lower);
}

}  // namespace

std::vector<Rule> FormulaLowerings() {
  return {SpellOutClamp(),
          SpellOut("SpellOutHardSwish", {kHardSwish}, HardSwish),
          SpellOut("SpellOutGelu", {kTanhGelu}, Gelu),
          SpellOut("SpellOutPrelu", {kPrelu, kLeakyRelu}, Prelu),
          SpellOut("SpellOutSquare", {kSquaredDifference, kSquare}, Square),
          RespellSelect(),
          SpellOutSelect()};
}

}  // namespace graft::patterns
