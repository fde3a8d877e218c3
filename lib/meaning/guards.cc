#include "graft/meaning/guards.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "graft/eval/tensors.h"

namespace graft::kit {

bool IsQuantizedByte(Value value) {
  return (value.dtype() == DType::kInt8 || value.dtype() == DType::kUInt8) &&
         value.type().is_quantized() && !IsPerChannel(value);
}

bool IsPerChannel(Value value) {
  return value.type().is_quantized() && !value.type().quantization()->is_per_tensor();
}

bool KeepsElements(Node node) {
  return SameElements(node.operand(0).type(), node.type()) && !IsPerChannel(node);
}

bool Holds(DType wide, DType narrow) {
  if (wide == narrow || narrow == DType::kBool) return BitWidth(wide) >= 8;
  if (wide == DType::kFloat32 || wide == DType::kFloat64) {
    return (IsInteger(narrow) || IsFloat(narrow)) && 2 * BitWidth(narrow) <= BitWidth(wide);
  }
  return IsInteger(wide) && IsInteger(narrow) && BitWidth(wide) > BitWidth(narrow) &&
         (IsUnsigned(narrow) || !IsUnsigned(wide));
}

Bounds RangeOf(const Type& type) {
  const Quantization* steps = type.quantization();
  if (!IsInteger(type.dtype()) || (steps != nullptr && !steps->is_per_tensor())) return {};
  const double count = std::ldexp(1, BitWidth(type.dtype()));
  const double lowest = (IsUnsigned(type.dtype()) ? 0 : -count / 2) -
                        static_cast<double>(steps != nullptr ? steps->zero_points[0] : 0);
  const double scale = steps != nullptr ? steps->scales[0] : 1;
  return {scale * lowest, scale * (lowest + count - 1)};
}

bool Enlarges(Value other, Value x) {
  if (other.rank() < 0 || other.rank() > std::max(x.rank(), 0)) return true;
  for (int axis = -other.rank(); axis < 0; ++axis) {
    const int64_t size = other.shape()[axis];
    if (size != 1 && (size == kDynamic || size != x.shape()[axis])) return true;
  }
  return false;
}

bool IsSettledByCount(const Shape& shape) {
  int unknown = 0;
  for (const int64_t size : shape.dims()) {
    if (size == 0) return false;
    unknown += size == kDynamic;
  }
  return shape.has_rank() && unknown <= 1;
}

std::optional<int64_t> NormalizeAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) return std::nullopt;
  return axis < 0 ? axis + rank : axis;
}

std::optional<Dims> NormalizeAxes(std::optional<Dims> axes, int rank) {
  if (!axes) return std::nullopt;
  for (int64_t& axis : *axes) {
    const auto normal = NormalizeAxis(axis, rank);
    if (!normal) return std::nullopt;
    axis = *normal;
  }
  std::ranges::sort(*axes);
  axes->erase(std::unique(axes->begin(), axes->end()), axes->end());
  return axes;
}

std::optional<Dims> IntsOf(Value value) {
  const Tensor* tensor = value ? value.constant() : nullptr;
  return tensor != nullptr ? tensor->ToDims() : std::nullopt;
}

const Tensor* StoredConstant(Value value) {
  if (const Tensor* plain = value.constant()) return plain;
  const Node node = value.node();
  const bool expands = node.has(Trait::kDecompresses | Trait::kElementwise);
  return expands && node.num_operands() == 1 ? node.operand(0).constant() : nullptr;
}

bool IsFloatConstant(Value value) {
  const Tensor* stored = StoredConstant(value);
  if (stored == nullptr) return false;
  if (value.is_constant()) return IsFloat32(value) || value.dtype() == DType::kFloat64;
  return IsFloat32(value) && stored->dtype() == DType::kFloat16;
}

std::optional<Tensor> FloatsOf(Value value) {
  if (!IsFloatConstant(value)) return std::nullopt;
  if (value.is_constant()) return *value.constant();
  return eval::Dequantize(*StoredConstant(value)).value_or(Tensor());
}

std::optional<double> SplatOf(Value value) {
  if (const Tensor* plain = value.constant()) return plain->splat();
  return IsFloatConstant(value) ? StoredConstant(value)->splat() : std::nullopt;
}

std::optional<std::vector<double>> PerChannel(const Tensor& constant, int axis, int64_t channels) {
  if (const auto all = constant.splat()) return std::vector<double>(channels, *all);
  if (constant.num_elements() != channels || constant.shape()[axis] != channels)
    return std::nullopt;
  return constant.ToDoubles();
}

Tensor MapNumbers(const Tensor& x, const std::function<double(double)>& function) {
  std::vector<double> numbers = x.ToDoubles().value_or(std::vector<double>());
  std::ranges::transform(numbers, numbers.begin(), function);
  return Tensor::FromDoubles(x.type(), numbers);
}

bool AllNumbers(const Tensor& x, const std::function<bool(double)>& test) {
  const auto numbers = x.ToDoubles();
  return numbers && !numbers->empty() && std::ranges::all_of(*numbers, test);
}

bool IsNormal(double number) {
  return std::abs(number) >= std::numeric_limits<float>::min() &&
         std::abs(number) <= std::numeric_limits<float>::max();
}

Margin SamePadding(int64_t size, int64_t reach, int64_t stride) {
  if (stride < 1) return {};
  const int64_t total = std::max<int64_t>(((size - 1) / stride * stride) + reach - size, 0);
  return {total / 2, total - (total / 2)};
}

// Padding after the last window is never read, so it may exceed that of SAME.
bool IsSamePadding(int64_t size, int64_t reach, int64_t stride, const Margin& margin) {
  if (reach < 1 || stride < 1 || size == 0) return false;
  if (size == kDynamic) return stride == 1 && margin == SamePadding(1, reach, 1);
  const int64_t room = size + margin.before + margin.after - reach;
  return room >= 0 && room / stride == (size - 1) / stride &&
         margin.before == SamePadding(size, reach, stride).before;
}

}  // namespace graft::kit
