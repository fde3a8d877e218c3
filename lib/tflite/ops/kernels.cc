#include "lib/tflite/ops/kernels.h"

#include <cmath>
#include <string>

#include "lib/eval/elementwise.h"

namespace graft::tflite {

Tensor Stored(const OpCall& call, int operand) {
  return call.has_operand(operand) ? eval::Raw(*call.value(operand)) : Tensor();
}

Tensors AllStored(const OpCall& call, int first) {
  Tensors tensors;
  for (int i = first; i < call.num_operands(); ++i) tensors.push_back(Stored(call, i));
  return tensors;
}

bool IsQuantized(const Type& type) {
  return type.is_quantized() && IsInteger(type.dtype()) && BitWidth(type.dtype()) <= 16;
}

absl::Status NotCovered(const OpCall& call) {
  std::string types;
  for (int i = 0; i < std::min(call.num_operands(), 4); ++i) {
    if (!call.has_operand(i)) continue;
    Append(types, types.empty() ? "" : ", ", IsQuantized(call.type(i)) ? "quantized " : "",
           DTypeName(call.type(i).dtype()));
  }
  return Unimplemented("there is no kernel for ", types);
}

absl::StatusOr<Bounds> FusedBounds(const OpCall& call) {
  const std::string_view name = call.attr("fused_activation_function").as_string();
  constexpr float kLargest = std::numeric_limits<float>::max();
  if (name.empty()) return Bounds();
  if (name == "NONE") return Bounds{.low = -kLargest, .high = kLargest};
  if (name == "RELU") return Bounds{.low = 0, .high = kLargest};
  if (name == "RELU6") return Bounds{.low = 0, .high = 6};
  if (name == "RELU_N1_TO_1") return Bounds{.low = -1, .high = 1};
  // Kernels of the runtime apply, ignore or refuse the others.
  return Unimplemented("there is no kernel with a fused ", name);
}

absl::Status CheckNoActivation(const OpCall& call) {
  const std::string_view name = call.attr("fused_activation_function").as_string();
  return name == "NONE" ? absl::OkStatus()
                        : Unimplemented("there is no kernel with a fused ", name);
}

absl::StatusOr<Tensor> Activate(const OpCall& call, const absl::StatusOr<Tensor>& result) {
  GRAFT_ASSIGN_OR_RETURN(const Bounds bounds, FusedBounds(call));
  if (!result.ok() || std::isinf(bounds.low)) return result;
  if (!IsQuantized(ResultType(call))) return eval::Clamp(*result, bounds.low, bounds.high);
  GRAFT_ASSIGN_OR_RETURN(const Affine out, Affine::OfResult(call));
  return eval::Clamp(*result, out.min, out.max);
}

absl::StatusOr<Affine> Affine::Of(const Type& type, Bounds bounds) {
  if (!IsQuantized(type) || !type.quantization()->is_per_tensor()) {
    return Unimplemented("a tensor of ", DTypeName(type.dtype()), " needs one scale here");
  }
  const float scale = type.quantization()->scales[0];
  const int64_t zero = type.quantization()->zero_points[0];
  const eval::IntRange range = eval::RangeOf(type.dtype());
  if (!std::isfinite(scale) || scale <= 0 || zero < range.min || zero > range.max) {
    return Invalid(DTypeName(type.dtype()), " cannot have scale ", scale, " and zero point ", zero);
  }
  Affine affine = {scale, static_cast<int32_t>(zero), static_cast<int32_t>(range.min),
                   static_cast<int32_t>(range.max)};
  affine.min = static_cast<int32_t>(affine.ElementAt(std::round(bounds.low / scale)));
  affine.max = static_cast<int32_t>(affine.ElementAt(std::round(bounds.high / scale)));
  return affine;
}

absl::StatusOr<Affine> Affine::OfResult(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Bounds bounds, FusedBounds(call));
  return Of(ResultType(call), bounds);
}

int64_t Affine::ElementAt(double steps) const {
  return std::isnan(steps) ? min
                           : Element(static_cast<int64_t>(std::clamp(steps, -0x1p31, 0x1p31)));
}

float QuantizeOnTheFly(std::span<double> numbers, bool is_asymmetric) {
  double low = 0;
  double high = 0;
  for (const double number : numbers) {
    low = std::min(low, number);
    high = std::max(high, number);
  }
  if (low == high) return 1;
  if (!is_asymmetric) {
    const auto largest = static_cast<float>(std::max(-low, high));
    for (double& x : numbers) x = std::round(static_cast<float>(x) * (127 / largest));
    return largest / 127;
  }
  const double step = (high - low) / 255;
  // The end that is nearer to zero fixes the zero point.
  const double exact =
      128 - (low / step) < 127 + (high / step) ? -128 - (low / step) : 127 - (high / step);
  const auto zero = static_cast<float>(std::clamp(std::round(exact), -128.0, 127.0));
  const float gain = 1 / static_cast<float>(step);
  for (double& x : numbers) {
    x = std::clamp(std::round(zero + (static_cast<float>(x) * gain)), -128.0F, 127.0F) - zero;
  }
  return static_cast<float>(step);
}

}  // namespace graft::tflite
