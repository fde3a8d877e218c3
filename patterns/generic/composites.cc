// Float formulas for which a format may have one operator.

#include <cmath>
#include <functional>
#include <numbers>

#include "generic/passes.h"

namespace graft::patterns {
namespace {

// a * b * c, however it is bracketed.
NodePattern product(const Pattern& a, const Pattern& b, const Pattern& c) {
  return mul(mul(a, b), c) | mul(mul(a, c), b) | mul(a, mul(b, c));
}

// a * b / divisor, likewise.
NodePattern product_over(const Pattern& a, const Pattern& b, double divisor) {
  return product(a, b, scalar(1 / divisor)) | divide(mul(a, b), scalar(divisor)) |
         mul(divide(a, scalar(divisor)), b) | mul(a, divide(b, scalar(divisor)));
}

NodePattern clamped_to(const Bounds& bounds, const Pattern& x) {
  return op_for<Clamp>()(x).where("a float32 clamp to the formula's bounds", [bounds](Node node) {
    return IsFloat32(node) && As<Clamp>(node).value_or(Clamp()).bounds == bounds;
  });
}

// The clamp may be part of the operator.
NodePattern clamped_to(const Bounds& bounds, Arithmetic::Kind kind, const Pattern& a,
                       const Pattern& b) {
  return clamped_to(bounds, arithmetic(kind, a, b)) |
         op_for<Arithmetic>({kind})(a, b).where(
             "clamped to the formula's bounds", [bounds](Node node) {
               return As<Clamped<Arithmetic>>(node).value_or(Clamped<Arithmetic>()).clamp == bounds;
             });
}

// x * relu6(x + 3) / 6 -> hard_swish(x)
Rule RecognizeHardSwish() {
  auto x = wildcard();
  return Equation("RecognizeHardSwish", product_over(x, clamped_to({0, 6}, kAdd, x, scalar(3)), 6),
                  arithmetic(kHardSwish, x), kLocalRounding);
}

// x / 2 * (1 + tanh(√(2 / π) * (x + 0.044715 x³))) -> gelu(x)
Rule RecognizeGelu() {
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi, kCubic = 0.044715;
  auto x = wildcard();
  auto cube = arithmetic(kPower, x, scalar(3)) | mul(x, squared(x));
  auto expanded = mul(scalar(kSlope), add(x, mul(scalar(kCubic), cube)));
  auto bend = mul(scalar(kCubic), squared(x)) | mul(mul(scalar(kCubic), x), x);
  auto factored = product(scalar(kSlope), x, add(scalar(1), bend));
  auto gate = add(scalar(1), arithmetic(kTanh, expanded | factored));
  return Equation("RecognizeGelu", product(x, gate, scalar(0.5)), arithmetic(kTanhGelu, x),
                  kLocalRounding);
}

// x / 2 * (1 + erf(x / √2)) -> gelu(x)
Rule RecognizeErfGelu() {
  auto x = wildcard();
  auto scaled = divide(x, scalar(std::numbers::sqrt2)) | mul(x, scalar(std::numbers::sqrt2 / 2));
  auto gate = add(scalar(1), arithmetic(kErf, scaled));
  return Equation("RecognizeErfGelu", product(x, gate, scalar(0.5)), arithmetic(kGelu, x),
                  kLocalRounding);
}

// (x - mean(x)) / √(mean((x - mean(x))²) + ε) * s + b -> layer_normalization(x, s, b)
Rule RecognizeLayerNormalization() {
  auto x = wildcard(), scale = floats(), bias = floats();
  auto epsilon = extract<SplatOf>(scalar(), "a number");
  auto centered = sub(x, over_last_axis(Reduce::kMean, x));
  auto variance = over_last_axis(Reduce::kMean, squared(centered));
  auto scaled = mul(divide(centered, arithmetic(kSqrt, add(variance, epsilon))), scale);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Shape row = {match[x].shape()[-1]};
    Values operands = {match[x], match[scale]};
    if (match.has(bias)) operands.push_back(match[bias]);
    if (match[scale].shape() != row || operands.back().shape() != row ||
        match.root().type().rank() != match[x].rank()) {
      return Decline("a constant is not one number for each position of the last axis");
    }
    return edit.Replace(match.root(),
                        Build(edit, Arithmetic{kLayerNormalization, operands, match[epsilon]}));
  };
  // The longer match wins, although the shorter one comes first in the graph.
  const auto is_last = [](Node node) {
    const Node next = node.result().has_one_use() ? (*node.result().uses().begin()).user : Node();
    const auto map = AffineOf(next);
    return !map || map->scales() || map->shift.shape() != Shape{node.type().shape()[-1]};
  };
  return {"RecognizeLayerNormalization", add(scaled, bias) | scaled.where("the end", is_last),
          rewrite, kRounding};
}

// 1 / (1 + exp(-x)) -> logistic(x)
Rule RecognizeLogistic() {
  auto x = wildcard();
  return Equation("RecognizeLogistic",
                  divide(scalar(1), add(scalar(1), arithmetic(kExp, negated(x)))),
                  arithmetic(kLogistic, x), kLocalRounding);
}

// exp(x) / sum(exp(x)) -> softmax(x)
Rule RecognizeSoftmax() {
  auto x = wildcard();
  auto exp = arithmetic(kExp, x);
  return Equation("RecognizeSoftmax", divide(exp, over_last_axis(Reduce::kSum, exp)),
                  arithmetic(kSoftmax, x), kLocalRounding);
}

// log(softmax(x)) and x - log(sum(exp(x))) -> log_softmax(x)
Rule RecognizeLogSoftmax() {
  auto x = wildcard();
  auto softmax = arithmetic(kSoftmax, x).where("without a factor", [](Node node) {
    return As<Arithmetic>(node)->factor == 1;
  });
  auto spelled = sub(x, arithmetic(kLog, over_last_axis(Reduce::kSum, arithmetic(kExp, x))));
  return Equation("RecognizeLogSoftmax", arithmetic(kLog, softmax) | spelled,
                  arithmetic(kLogSoftmax, x), kLocalRounding);
}

// softmax(x - max(x)) -> softmax(x), as the kernels subtract the maximum themselves
Rule DropMaxBeforeSoftmax() {
  auto x = wildcard();
  auto softmax =
      is_a<Arithmetic>({kSoftmax, kLogSoftmax}, sub(x, over_last_axis(Reduce::kMaximum, x)));
  return Rule(
      "DropMaxBeforeSoftmax", softmax,
      [=](const Match& match, Edit& edit) {
        return ReplaceByClone(edit, match.root(), match.root(), {match[x]});
      },
      kLocalRounding);
}

// x / √max(sum(x²), 1e-12) -> l2_normalization(x), which has just that floor
Rule RecognizeL2Normalization() {
  auto x = wildcard();
  auto sum = over_last_axis(Reduce::kSum, squared(x));
  auto floored = arithmetic(kMaximum, sum, scalar(1e-12));
  auto norm =
      arithmetic(kSqrt, floored) | arithmetic(kMaximum, arithmetic(kSqrt, sum), scalar(1e-6));
  return Equation("RecognizeL2Normalization", mul(x, arithmetic(kRsqrt, floored)) | divide(x, norm),
                  arithmetic(kL2Normalization, x), kLocalRounding);
}

// max(x, -x) -> abs(x)
Rule RecognizeAbs() {
  auto x = wildcard();
  return Equation("RecognizeAbs", arithmetic(kMaximum, x, negated(x)), arithmetic(kAbs, x), kLocal);
}

// max(x, a * x) -> leaky_relu(x, a), for a <= 1
Rule RecognizeLeakyRelu() {
  auto x = wildcard();
  auto a = extract<SplatOf>(scalar(), "a number");
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    if (match[a] > 1 || !IsNormal(match[a])) return Decline("the slope is out of range");
    if (Enlarges(match[a.value()], match[x])) return Decline("the slope enlarges x");
    return edit.Replace(match.root(), Build(edit, Arithmetic{kLeakyRelu, {match[x]}, match[a]}));
  };
  return Rule("RecognizeLeakyRelu", arithmetic(kMaximum, x, mul(x, a)), rewrite, kLocal);
}

// relu(x) + a * min(x, 0) -> prelu(x, a), however the negative part is spelled
Rule RecognizePrelu() {
  constexpr Bounds kRelu = {.low = 0};
  auto x = wildcard();
  auto a = extract<FloatsOf>(stored(), "a float constant");
  auto positive = clamped_to(kRelu, x);
  auto mirrored = clamped_to(kRelu, negated(x)) | clamped_to(kRelu, kMultiply, x, scalar(-1));
  auto negative = mul(a, arithmetic(kMinimum, x, scalar(0))) |
                  product(a, sub(x, arithmetic(kAbs, x)), scalar(0.5));
  auto opposite = add(positive, mul(a, mirrored));
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    if (Enlarges(match[a.value()], match[x]) || match[x].rank() != root.type().rank()) {
      return Decline("a constant enlarges x");
    }
    const Tensor slopes = match.has(opposite) ? MapNumbers(match[a], std::negate()) : match[a];
    if (const auto slope = slopes.splat(); slope && IsNormal(*slope)) {
      return edit.Replace(root, Build(edit, Arithmetic{kLeakyRelu, {match[x]}, *slope}));
    }
    return edit.Replace(root, Build(edit, Arithmetic{kPrelu, {match[x], edit.Constant(slopes)}}));
  };
  return Rule("RecognizePrelu",
              add(positive, negative) | sub(positive, mul(a, mirrored)) | opposite, rewrite,
              kLocalRounding);
}

// A kernel of rsqrt may refine an estimate, which would turn the infinity at 0 into NaN.
ValuePattern positive() {
  return wildcard().where("surely positive", [](Value x) { return LowerBound(x) >= 1e-30; });
}

// 1 / sqrt(x) and x ^ -0.5 -> rsqrt(x)
Rule RecognizeRsqrt() {
  auto x = positive();
  return Equation("RecognizeRsqrt",
                  divide(scalar(1), arithmetic(kSqrt, x)) | arithmetic(kPower, x, scalar(-0.5)),
                  arithmetic(kRsqrt, x), kRounding);
}

// y / sqrt(x) -> y * rsqrt(x)
Rule DivideByRootToRsqrt() {
  auto x = positive(), y = wildcard();
  auto root = arithmetic(kSqrt, x).has_uses(1);
  return Equation("DivideByRootToRsqrt", divide(y, root), mul(y, arithmetic(kRsqrt, x)), kRounding);
}

// x ^ 2 -> square(x)
Rule PowerToSquare() {
  auto x = wildcard();
  return Equation("PowerToSquare", arithmetic(kPower, x, scalar(2)), arithmetic(kSquare, x),
                  kLocalRounding);
}

// x ^ 0.5 -> sqrt(x)
Rule PowerToSqrt() {
  auto x = wildcard();
  return Equation("PowerToSqrt", arithmetic(kPower, x, scalar(0.5)), arithmetic(kSqrt, x),
                  kLocalRounding);
}

// (a - b)² -> squared_difference(a, b)
Rule RecognizeSquaredDifference() {
  auto a = wildcard(), b = wildcard();
  auto difference = sub(a, b);
  return Equation("RecognizeSquaredDifference",
                  arithmetic(kSquare, difference) | mul(difference, difference),
                  arithmetic(kSquaredDifference, a, b), kLocalRounding);
}

}  // namespace

Pass RecognizeComposites() {
  return {
      .name = "RecognizeComposites",
      .index = 118,
      .description = "Replaces float formulas by hard swish, GELU, softmax, PReLU and the like",
      // The long formulas go first, before their parts are respelled.
      .stages = {Guarded({RecognizeHardSwish(), RecognizeGelu(), RecognizeErfGelu(),
                          RecognizeLayerNormalization(), RecognizeLogistic(), RecognizeSoftmax(),
                          RecognizeLogSoftmax(), DropMaxBeforeSoftmax(), RecognizeL2Normalization(),
                          RecognizePrelu()}),
                 Guarded({RecognizeAbs(), RecognizeLeakyRelu(), RecognizeRsqrt(),
                          DivideByRootToRsqrt(), PowerToSquare(), PowerToSqrt(),
                          RecognizeSquaredDifference()})},
  };
}

}  // namespace graft::patterns
