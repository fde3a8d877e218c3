#include "tflite/syntax.h"

#include <cmath>
#include <optional>

#include "absl/strings/str_cat.h"
#include "tflite/guards.h"
#include "tflite/permutation.h"
#include "tflite/window.h"

namespace graft::patterns::tfl {
namespace {

// Relative: a few units in the last place, for numbers that float32 cannot hold.
constexpr double kConstantTolerance = 1e-6;

NodePattern binary(std::string_view op, const Pattern& a, const Pattern& b) {
  return is_op(op)(a, b).has_dtype(DType::kFloat32).has_attr(kActivation, "NONE");
}

std::optional<double> ScalarOf(Value value) {
  if (value.shape().num_elements() != 1 || !IsFloatConstant(value)) return std::nullopt;
  return SplatOf(value);
}

ValuePattern stored() { return is_constant() | is_op("tfl.dequantize").shared(); }

}  // namespace

ValuePattern floats() { return stored().where("a float constant", IsFloatConstant); }

ValuePattern scalar() {
  return stored().where("a float scalar", [](Value value) { return ScalarOf(value).has_value(); });
}

ValuePattern scalar(double value) {
  const double tolerance = static_cast<float>(value) == value ? 0 : kConstantTolerance;
  return stored().where(absl::StrCat("the float scalar ", value), [=](Value constant) {
    const auto actual = ScalarOf(constant);
    return actual && std::abs(*actual - value) <= tolerance * std::abs(value);
  });
}

NodePattern add(const Pattern& a, const Pattern& b) { return binary("tfl.add", a, b); }
NodePattern sub(const Pattern& a, const Pattern& b) { return binary("tfl.sub", a, b); }
NodePattern mul(const Pattern& a, const Pattern& b) { return binary("tfl.mul", a, b); }
NodePattern divide(const Pattern& a, const Pattern& b) { return binary("tfl.div", a, b); }

NodePattern unary(std::string_view op, const Pattern& x) {
  return is_op(op)(x).has_dtype(DType::kFloat32);
}

NodePattern negated(const Pattern& x) {
  return unary("tfl.neg", x) | mul(x, scalar(-1)) | sub(scalar(0), x);
}

NodePattern squared(const Pattern& x) {
  return unary("tfl.square", x) | mul(x, x) | is_op("tfl.pow")(x, scalar(2));
}

NodePattern moves(const OpPattern& op, const Pattern& x) {
  return op(x, variadic()).where("quantized like its operand", KeepsElements);
}

NodePattern zero_pad(const Pattern& x) {
  return is_op("tfl.pad")(x, wildcard()).where("quantized like its operand", KeepsElements);
}

NodePattern reshape(const Pattern& x) { return moves(is_op("tfl.reshape"), x); }

NodePattern transpose(const Pattern& x) {
  return is_op("tfl.transpose")(x, is_constant()).where("a plain transpose", IsTranspose);
}

NodePattern slice(const Pattern& x) {
  return moves(is_op({"tfl.slice", "tfl.strided_slice"}), x).where("a known window", [](Node node) {
    return WindowOf(node).has_value();
  });
}

NodePattern gather(const Pattern& x) {
  return moves(is_op("tfl.gather"), x).where("a known selection", [](Node node) {
    return SelectionOf(node).has_value();
  });
}

}  // namespace graft::patterns::tfl
