#include "tflite/guards.h"

#include <algorithm>

#include "graft/eval/tensors.h"

namespace graft::patterns::tfl {

bool IsFloat32(Value value) { return value.dtype() == DType::kFloat32; }

bool IsQuantizedByte(Value value) {
  return (value.dtype() == DType::kInt8 || value.dtype() == DType::kUInt8) &&
         value.type().is_quantized() && !IsPerChannel(value);
}

bool IsPerChannel(Value value) {
  return value.type().is_quantized() && !value.type().quantization()->is_per_tensor();
}

bool HasNoActivation(Node node) {
  const Attr& activation = node.attr(kActivation);
  return activation.is_none() || activation.as_string() == "NONE";
}

bool KeepsElements(Node node) {
  return SameElements(node.operand(0).type(), node.type()) && !IsPerChannel(node);
}

bool Enlarges(Value other, Value x) {
  if (other.rank() < 0 || other.rank() > std::max(x.rank(), 0)) return true;
  for (int axis = -other.rank(); axis < 0; ++axis) {
    const int64_t size = other.shape()[axis];
    if (size != 1 && (size == kDynamic || size != x.shape()[axis])) return true;
  }
  return false;
}

std::optional<Dims> IntsOf(Value value) {
  const Tensor* tensor = value ? value.constant() : nullptr;
  return tensor != nullptr ? tensor->ToDims() : std::nullopt;
}

std::optional<int64_t> NormalizeAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) return std::nullopt;
  return axis < 0 ? axis + rank : axis;
}

std::optional<Dims> ReducedAxes(Node reduction) {
  std::optional<Dims> axes = IntsOf(reduction.operand(1));
  if (!axes) return std::nullopt;
  for (int64_t& axis : *axes) {
    const auto normal = NormalizeAxis(axis, reduction.operand(0).rank());
    if (!normal) return std::nullopt;
    axis = *normal;
  }
  std::ranges::sort(*axes);
  axes->erase(std::unique(axes->begin(), axes->end()), axes->end());
  return axes;
}

bool ReducesLastAxis(Node reduction) {
  return reduction.attr("keep_dims").as_bool() &&
         ReducedAxes(reduction) == Dims{reduction.operand(0).rank() - 1};
}

const Tensor* StoredConstant(Value value) {
  if (const Tensor* plain = value.constant()) return plain;
  const Node node = value.node();
  return node.is("tfl.dequantize") ? node.operand(0).constant() : nullptr;
}

bool IsFloatConstant(Value value) {
  const Tensor* stored = StoredConstant(value);
  return stored != nullptr && IsFloat32(value) &&
         (value.is_constant() || stored->dtype() == DType::kFloat16);
}

Tensor FloatsOf(Value value) {
  if (value.is_constant()) return *value.constant();
  return eval::Dequantize(*StoredConstant(value)).value_or(Tensor());
}

std::optional<double> SplatOf(Value value) {
  if (const Tensor* plain = value.constant()) return plain->splat();
  return IsFloatConstant(value) ? StoredConstant(value)->splat() : std::nullopt;
}

Outcome WithExactness(const Outcome& outcome, Exactness exactness) {
  return outcome.accepted() ? Accept(exactness) : outcome;
}

Exactness ExactIfQuantized(Value value) {
  return value.type().is_quantized() ? Exactness::kExact : Exactness::kRounding;
}

}  // namespace graft::patterns::tfl
