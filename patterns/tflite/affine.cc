#include "tflite/affine.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "graft/eval/tensors.h"
#include "tflite/guards.h"
#include "tflite/syntax.h"

namespace graft::patterns::tfl {
namespace {

// A larger addend is there to mask a value or to round it, as in (x + 1.5 * 2^23) - 1.5 * 2^23.
// Moving it changes far more than the last bits.
constexpr float kMaxShift = 1024;

constexpr int64_t kMostElementsRead = 1024;

bool IsModest(float shift) { return std::abs(shift) <= kMaxShift; }
bool IsNormalOrZero(float scale) { return scale == 0 || std::isnormal(scale); }

// The product, unless it would be larger than both factors.
std::optional<Tensor> Product(const Tensor& a, const Tensor& b) {
  const auto shape = Broadcast(a.shape(), b.shape());
  if (!shape || shape->num_elements() > std::max(a.num_elements(), b.num_elements())) {
    return std::nullopt;
  }
  auto product = eval::Multiply(a, b);
  return product.ok() ? std::optional(*std::move(product)) : std::nullopt;
}

}  // namespace

std::optional<Affine> Affine::Then(const Affine& next) const {
  const auto both = Product(scale, next.scale);
  const auto moved = shifts() ? Product(shift, next.scale) : shift;
  if (!both || !moved || !Product(*moved, next.shift)) return std::nullopt;
  const auto sum = eval::Add(*moved, next.shift);
  const auto is_normal = [](float value) { return std::isnormal(value); };
  if (!sum.ok() || !AllFloats(*sum, IsModest) || !AllFloats(*both, is_normal)) return std::nullopt;
  return Affine{*both, *sum};
}

NodePattern affine(const Pattern& x) {
  auto binary = is_op({"tfl.add", "tfl.sub", "tfl.mul", "tfl.div"}).commutative();
  return (binary(x, floats()) | is_op("tfl.neg")(x)).where("affine", [](Node node) {
    return AffineOf(node).has_value();
  });
}

std::optional<Affine> AffineOf(Node node) {
  if (!IsFloat32(node)) return std::nullopt;
  if (node.is("tfl.neg")) return Affine{.scale = Tensor::Scalar(-1.0F)};
  const bool on_right = IsFloatConstant(node.operand(1));
  const Value x = node.operand(on_right ? 0 : 1), constant = node.operand(on_right ? 1 : 0);
  if (IsFloatConstant(x) || !IsFloatConstant(constant) || Enlarges(constant, x))
    return std::nullopt;
  // A large uniform constant may have many users, and none of them needs more than its value.
  const bool is_large = constant.shape().num_elements() > kMostElementsRead;
  const std::optional<double> uniform = is_large ? SplatOf(constant) : std::nullopt;
  const Tensor c = uniform ? Tensor::Scalar(static_cast<float>(*uniform)) : FloatsOf(constant);
  Affine map;
  if (node.is("tfl.add")) {
    map.shift = c;
  } else if (node.is("tfl.sub")) {
    map =
        on_right ? Affine{.shift = MapFloats(c, std::negate())} : Affine{Tensor::Scalar(-1.0F), c};
  } else if (node.is("tfl.mul")) {
    map.scale = c;
  } else if (node.is("tfl.div") && on_right) {
    map.scale = MapFloats(c, [](float divisor) { return std::isinf(divisor) ? NAN : 1 / divisor; });
  } else {
    return std::nullopt;
  }
  const bool tame = AllFloats(map.scale, IsNormalOrZero) && AllFloats(map.shift, IsModest);
  return tame ? std::optional(map) : std::nullopt;
}

Tensor MapFloats(const Tensor& x, const std::function<float(float)>& function) {
  std::vector<float> result(x.elements<float>().size());
  std::ranges::transform(x.elements<float>(), result.begin(), function);
  return Tensor::Adopt(x.type(), std::move(result));
}

bool AllFloats(const Tensor& x, const std::function<bool(float)>& test) {
  return !x.elements<float>().empty() && std::ranges::all_of(x.elements<float>(), test);
}

}  // namespace graft::patterns::tfl
