#include "graft/meaning/syntax.h"

#include <cmath>
#include <optional>

#include "lib/support/strings.h"

namespace graft::kit {
namespace {

// Relative: a few units in the last place, for numbers that float32 cannot hold.
constexpr double kConstantTolerance = 1e-6;

std::optional<double> ScalarOf(Value value) {
  if (value.shape().num_elements() != 1 || !IsFloatConstant(value)) return std::nullopt;
  return SplatOf(value);
}

NodePattern decompression() { return is_op(Trait::kDecompresses | Trait::kElementwise).shared(); }

NodePattern Plain(const NodePattern& op) {
  return op.where("plain float32 arithmetic",
                  [](Node node) { return IsFloat32(node) && As<Arithmetic>(node); });
}

}  // namespace

ValuePattern stored() { return is_constant() | decompression(); }
ValuePattern floats() { return stored().where("a float constant", IsFloatConstant); }

ValuePattern scalar() {
  return stored().where("a float scalar", [](Value value) { return ScalarOf(value).has_value(); });
}

ValuePattern scalar(double value) {
  const double tolerance = static_cast<float>(value) == value ? 0 : kConstantTolerance;
  return internal::Where(
      stored(), Cat("the float scalar ", value),
      [=](Value constant) {
        const auto actual = ScalarOf(constant);
        return actual && std::abs(*actual - value) <= tolerance * std::abs(value);
      },
      value);
}

NodePattern arithmetic(Arithmetic::Kind kind, const Pattern& x) {
  return Plain(op_for<Arithmetic>({kind})(x));
}

NodePattern arithmetic(Arithmetic::Kind kind, const Pattern& a, const Pattern& b) {
  const OpPattern op = op_for<Arithmetic>({kind});
  const bool chooses = kind == Arithmetic::kMaximum || kind == Arithmetic::kMinimum;
  return Plain((chooses ? op.commutative() : op)(a, b));
}

NodePattern add(const Pattern& a, const Pattern& b) { return arithmetic(Arithmetic::kAdd, a, b); }
NodePattern sub(const Pattern& a, const Pattern& b) {
  return arithmetic(Arithmetic::kSubtract, a, b);
}
NodePattern mul(const Pattern& a, const Pattern& b) {
  return arithmetic(Arithmetic::kMultiply, a, b);
}
NodePattern divide(const Pattern& a, const Pattern& b) {
  return arithmetic(Arithmetic::kDivide, a, b);
}

NodePattern negated(const Pattern& x) {
  return arithmetic(Arithmetic::kNegate, x) | mul(x, scalar(-1)) | sub(scalar(0), x);
}

NodePattern squared(const Pattern& x) {
  return arithmetic(Arithmetic::kSquare, x) | mul(x, x) |
         arithmetic(Arithmetic::kPower, x, scalar(2));
}

NodePattern over_last_axis(Reduce::Kind kind, const Pattern& x) {
  return op_for<Reduce>({kind})(x).where("along the last axis", [](Node node) {
    const auto reduce = As<Reduce>(node);
    return reduce && reduce->keeps_dims && reduce->axes == Dims{reduce->input.rank() - 1};
  });
}

ExtractPattern<&ClampOf> clamp(const Pattern& x) {
  auto limit = op_for<Arithmetic>({Arithmetic::kMaximum, Arithmetic::kMinimum}).commutative();
  return extract<&ClampOf>(op_for<Clamp>()(x) | limit(x, is_constant() | floats()), "a clamp");
}

ExtractPattern<&AffineOf> affine(const Pattern& x) {
  using enum Arithmetic::Kind;
  auto binary = op_for<Arithmetic>({kAdd, kSubtract, kMultiply, kDivide}).commutative();
  return extract<&AffineOf>(
      binary(x, floats()) | op_for<Arithmetic>({kNegate})(x) | op_for<Affine>()(x), "affine");
}

ExtractPattern<&SelectionOf> selection(const Pattern& x) {
  return extract<&SelectionOf>(op_for<Gather>()(x), "a gather by a known list");
}

ExtractPattern<&TileOf> tile(const Pattern& x) {
  auto spread = op_for<Arithmetic>({Arithmetic::kAdd, Arithmetic::kMultiply})(x, is_constant());
  return extract<&TileOf>(
      op_for<Tile>()(x) | op_for<Gather>()(x) | op_for<Concat>()(x, x, variadic()) | spread,
      "a mere repetition");
}

NodePattern reshape(const Pattern& x) { return is_a<Reshape>(x).node(); }

NodePattern moves(const OpPattern& op, const Pattern& x) {
  return op(x, variadic()).where("quantized like its operand", KeepsElements);
}

}  // namespace graft::kit
