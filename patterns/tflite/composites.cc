// Float formulas for which TFLite has one operator.

#include <cmath>
#include <numbers>
#include <string>
#include <string_view>
#include <utility>

#include "tflite/affine.h"
#include "tflite/bounds.h"
#include "tflite/builders.h"
#include "tflite/families.h"
#include "tflite/guards.h"
#include "tflite/stage.h"
#include "tflite/syntax.h"

namespace graft::patterns::tfl {
namespace {

// Even a constant of one element can raise the rank.
Outcome ReplaceByUnary(Edit& edit, Node root, std::string_view op, Value x,
                       const Attrs& attrs = {}) {
  if (x.rank() < 0 || x.rank() != root.type().rank()) return Decline("a constant enlarges x");
  return ReplaceByOp(edit, root, op, {x}, attrs);
}

// `formula` -> op(x)
Rule Formula(std::string name, const Pattern& formula, const ValuePattern& x, const char* op,
             const Attrs& attrs = {}, RuleOptions options = kLocalRounding) {
  const auto rewrite = [=](const Match& match, Edit& edit) {
    return ReplaceByUnary(edit, match.root(), op, match[x], attrs);
  };
  return {std::move(name), formula, rewrite, options};
}

// a * b * c, however it is bracketed.
NodePattern product(const Pattern& a, const Pattern& b, const Pattern& c) {
  return mul(mul(a, b), c) | mul(mul(a, c), b) | mul(a, mul(b, c));
}

// a * b / divisor, likewise.
NodePattern product_over(const Pattern& a, const Pattern& b, double divisor) {
  return product(a, b, scalar(1 / divisor)) | divide(mul(a, b), scalar(divisor)) |
         mul(divide(a, scalar(divisor)), b) | mul(a, divide(b, scalar(divisor)));
}

NodePattern over_last_axis(std::string_view reduction, const Pattern& x) {
  return is_op(reduction)(x, is_constant()).where("along the last axis", ReducesLastAxis);
}

NodePattern softmax(const Pattern& x) { return unary("tfl.softmax", x).has_attr("beta", 1.0); }

// x * relu6(x + 3) / 6 -> hard_swish(x)
Rule RecognizeHardSwish() {
  auto x = wildcard();
  auto gate = unary("tfl.relu6", add(x, scalar(3))) |
              is_op("tfl.add")(x, scalar(3)).has_attr(kActivation, "RELU6");
  return Formula("RecognizeHardSwish", product_over(x, gate, 6), x, "tfl.hard_swish");
}

// x / 2 * (1 + tanh(√(2 / π) * (x + 0.044715 x³))) -> gelu(x, approximate)
Rule RecognizeGelu() {
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi, kCubic = 0.044715;
  auto x = wildcard();
  auto cube = is_op("tfl.pow")(x, scalar(3)) | mul(x, squared(x));
  auto expanded = mul(scalar(kSlope), add(x, mul(scalar(kCubic), cube)));
  auto bend = mul(scalar(kCubic), squared(x)) | mul(mul(scalar(kCubic), x), x);
  auto factored = product(scalar(kSlope), x, add(scalar(1), bend));
  auto gate = add(scalar(1), unary("tfl.tanh", expanded | factored));
  return Formula("RecognizeGelu", product(x, gate, scalar(0.5)), x, "tfl.gelu",
                 {{"approximate", true}});
}

// 1 / (1 + exp(-x)) -> logistic(x)
Rule RecognizeLogistic() {
  auto x = wildcard();
  return Formula("RecognizeLogistic",
                 divide(scalar(1), add(scalar(1), unary("tfl.exp", negated(x)))), x,
                 "tfl.logistic");
}

// exp(x) / sum(exp(x)) -> softmax(x)
Rule RecognizeSoftmax() {
  auto x = wildcard();
  auto exp = unary("tfl.exp", x);
  return Formula("RecognizeSoftmax", divide(exp, over_last_axis("tfl.sum", exp)), x, "tfl.softmax",
                 {{"beta", 1.0}});
}

// log(softmax(x)) and x - log(sum(exp(x))) -> log_softmax(x)
Rule RecognizeLogSoftmax() {
  auto x = wildcard();
  auto spelled = sub(x, unary("tfl.log", over_last_axis("tfl.sum", unary("tfl.exp", x))));
  return Formula("RecognizeLogSoftmax", unary("tfl.log", softmax(x)) | spelled, x,
                 "tfl.log_softmax");
}

// softmax(x - max(x)) -> softmax(x), as the kernels subtract the maximum themselves
Rule DropMaxBeforeSoftmax() {
  auto x = wildcard();
  auto centred = sub(x, over_last_axis("tfl.reduce_max", x));
  return Rule(
      "DropMaxBeforeSoftmax", is_op({"tfl.softmax", "tfl.log_softmax"})(centred),
      [=](const Match& match, Edit& edit) {
        return ReplaceByClone(edit, match.root(), match.root(), {match[x]});
      },
      kRounding);
}

// x / √max(sum(x²), 1e-12) -> l2_normalization(x), whose kernel has just that floor
Rule RecognizeL2Normalization() {
  auto x =
      wildcard().where("of rank 1 to 4", [](Value v) { return v.rank() >= 1 && v.rank() <= 4; });
  auto sum = over_last_axis("tfl.sum", squared(x));
  auto maximum = is_op("tfl.maximum");
  auto floored = maximum(sum, scalar(1e-12));
  auto norm = unary("tfl.sqrt", floored) | maximum(unary("tfl.sqrt", sum), scalar(1e-6));
  return Formula("RecognizeL2Normalization", mul(x, unary("tfl.rsqrt", floored)) | divide(x, norm),
                 x, "tfl.l2_normalization");
}

// max(x, -x) -> abs(x)
Rule RecognizeAbs() {
  auto x = wildcard();
  return Formula("RecognizeAbs", is_op("tfl.maximum")(x, negated(x)), x, "tfl.abs", {}, {});
}

// max(x, a * x) -> leaky_relu(x, a), for a <= 1
Rule RecognizeLeakyRelu() {
  auto x = wildcard(), a = scalar();
  return Rule("RecognizeLeakyRelu", is_op("tfl.maximum")(x, mul(x, a)),
              [=](const Match& match, Edit& edit) -> Outcome {
                const double slope = *SplatOf(match[a]);
                if (slope > 1 || !std::isnormal(slope)) return Decline("the slope is out of range");
                return ReplaceByUnary(edit, match.root(), "tfl.leaky_relu", match[x],
                                      {{"alpha", slope}});
              });
}

// relu(x) + a * min(x, 0) -> prelu(x, a), however the negative part is spelled
Rule RecognizePrelu() {
  auto x = wildcard(), a = floats();
  auto positive = unary("tfl.relu", x);
  auto mirrored =
      unary("tfl.relu", negated(x)) | is_op("tfl.mul")(x, scalar(-1)).has_attr(kActivation, "RELU");
  auto negative = mul(a, is_op("tfl.minimum")(x, scalar(0))) |
                  product(a, sub(x, unary("tfl.abs", x)), scalar(0.5));
  auto opposite = add(positive, mul(a, mirrored));
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    if (Enlarges(match[a], match[x]) || match[x].rank() != root.type().rank()) {
      return Decline("a constant enlarges x");
    }
    if (match[x].rank() < 1 || match[x].rank() > kMaxBroadcastRank)
      return Decline("no kernel fits");
    Tensor slopes = FloatsOf(match[a]);
    if (match.has(opposite)) slopes = MapFloats(slopes, std::negate());
    if (const auto slope = slopes.splat(); slope && std::isnormal(*slope)) {
      return ReplaceByOp(edit, root, "tfl.leaky_relu", {match[x]}, {{"alpha", *slope}});
    }
    return ReplaceByOp(edit, root, "tfl.prelu", {match[x], edit.Constant(slopes)});
  };
  return Rule("RecognizePrelu",
              add(positive, negative) | sub(positive, mul(a, mirrored)) | opposite, rewrite,
              kRounding);
}

// A kernel of RSQRT may refine an estimate, which would turn the infinity at 0 into NaN.
ValuePattern positive() {
  return wildcard().where("surely positive", [](Value x) { return LowerBound(x) >= 1e-30; });
}

// 1 / sqrt(x) and x ^ -0.5 -> rsqrt(x)
Rule RecognizeRsqrt() {
  auto x = positive();
  return Formula("RecognizeRsqrt",
                 divide(scalar(1), unary("tfl.sqrt", x)) | is_op("tfl.pow")(x, scalar(-0.5)), x,
                 "tfl.rsqrt", {}, kRounding);  // Its test looks upstream.
}

// y / sqrt(x) -> y * rsqrt(x)
Rule DivideByRootToRsqrt() {
  auto x = positive(), y = wildcard();
  auto root = unary("tfl.sqrt", x);
  return Rule(
      "DivideByRootToRsqrt", divide(y, root),
      [=](const Match& match, Edit& edit) -> Outcome {
        if (match[y] == match[root].result()) return Decline("the root would stay");
        const Value inverse = edit.Op("tfl.rsqrt", {match[x]}, {}, match[root].type());
        return ReplaceByOp(edit, match.root(), "tfl.mul", {match[y], inverse});
      },
      kRounding);
}

// x ^ 2 -> square(x)
Rule PowerToSquare() {
  auto x = wildcard();
  return Formula("PowerToSquare", is_op("tfl.pow")(x, scalar(2)), x, "tfl.square");
}

// x ^ 0.5 -> sqrt(x)
Rule PowerToSqrt() {
  auto x = wildcard();
  return Formula("PowerToSqrt", is_op("tfl.pow")(x, scalar(0.5)), x, "tfl.sqrt");
}

// (a - b)² -> squared_difference(a, b)
Rule RecognizeSquaredDifference() {
  auto a = wildcard(), b = wildcard();
  auto difference = sub(a, b);
  return Rule(
      "RecognizeSquaredDifference", unary("tfl.square", difference) | mul(difference, difference),
      [=](const Match& match, Edit& edit) -> Outcome {
        const int rank = match.root().type().rank();
        if (rank < 0 || rank > kMaxBroadcastRank) return Decline("no kernel fits");
        return ReplaceByOp(edit, match.root(), "tfl.squared_difference", {match[a], match[b]});
      },
      kRounding);
}

}  // namespace

Pass RecognizeComposites() {
  return {
      .name = "RecognizeComposites",
      .index = 118,
      .description = "Replaces float formulas by HARD_SWISH, GELU, SOFTMAX, PRELU and the like",
      // The long formulas go first, before their parts are respelled.
      .stages = {Guarded({RecognizeHardSwish(), RecognizeGelu(), RecognizeLogistic(),
                          RecognizeSoftmax(), RecognizeLogSoftmax(), DropMaxBeforeSoftmax(),
                          RecognizeL2Normalization(), RecognizePrelu()}),
                 Guarded({RecognizeAbs(), RecognizeLeakyRelu(), RecognizeRsqrt(),
                          DivideByRootToRsqrt(), PowerToSquare(), PowerToSqrt(),
                          RecognizeSquaredDifference()})},
  };
}

}  // namespace graft::patterns::tfl
