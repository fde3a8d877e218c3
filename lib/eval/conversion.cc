// The functions of graft/eval/tensors.h and fixed_point.h that change the element type.

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "graft/eval/tensors.h"
#include "graft/ir/status.h"
#include "lib/eval/fixed_point.h"
#include "lib/eval/numbers.h"
#include "lib/support/strings.h"

namespace graft::eval {
namespace {

// Replaces each of `numbers`, the elements of a quantized type, by f(number, scale, zero point).
template <typename Number, typename F>
void MapByChannel(const Type& type, std::vector<Number>& numbers, const F& f) {
  const Quantization& quantization = *type.quantization();
  const size_t run = quantization.is_per_tensor()
                         ? numbers.size()
                         : AxisSplit(type.shape(), quantization.axis).inner;
  size_t channel = 0;
  for (size_t start = 0; start < numbers.size(); start += run) {
    const float scale = quantization.scales[channel];
    const auto zero_point = static_cast<Number>(quantization.zero_points[channel]);
    for (size_t i = start; i < start + run; ++i) numbers[i] = f(numbers[i], scale, zero_point);
    if (++channel == quantization.scales.size()) channel = 0;
  }
}

template <typename Number>
std::vector<Number> Centered(const Tensor& x, std::vector<Number> numbers) {
  if (x.type().is_quantized()) {
    MapByChannel(x.type(), numbers,
                 [](Number q, float /*scale*/, Number zero) { return q - zero; });
  }
  return numbers;
}

absl::StatusOr<Tensor> Truncate(const Tensor& x, const Type& type) {
  const std::vector<double> numbers = Doubles(x);
  std::vector<int64_t> ints(numbers.size());
  const IntRange range = RangeOf(type.dtype());
  for (size_t i = 0; i < ints.size(); ++i) {
    const double whole = type.dtype() == DType::kBool ? numbers[i] != 0 : std::trunc(numbers[i]);
    const bool fits =
        whole >= static_cast<double>(range.min) && whole < static_cast<double>(range.max) + 1;
    if (!fits) return absl::OutOfRangeError(Cat(DTypeName(type.dtype()), " cannot hold ", whole));
    ints[i] = static_cast<int64_t>(whole);
  }
  return StoreInts(type, ints);
}

}  // namespace

absl::StatusOr<Tensor> Cast(const Tensor& x, DType dtype) {
  GRAFT_RETURN_IF_ERROR(CheckData(x));
  if (x.dtype() == dtype) return Raw(x);
  if (!HoldsNumbers(x.dtype()) || !HoldsNumbers(dtype)) {
    return Unimplemented("cannot cast ", DTypeName(x.dtype()), " to ", DTypeName(dtype));
  }
  const Type type(dtype, x.shape());
  if (dtype == DType::kFloat32) return Tensor::Adopt(type, Floats(x));
  if (dtype == DType::kFloat64) return Tensor::Adopt(type, Doubles(x));
  if (IsFloat(dtype)) return StoreDoubles(type, Doubles(x));
  if (IsFloat(x.dtype())) return Truncate(x, type);
  return StoreInts(type, Ints(x));
}

absl::StatusOr<Tensor> Centered(const Tensor& x, DType result) {
  GRAFT_RETURN_IF_ERROR(CheckNumbers(x));
  GRAFT_RETURN_IF_ERROR(CheckQuantization(x.type()));
  if (result == DType::kFloat32) return Tensor::Of(x.shape(), Centered(x, Floats(x)));
  return Tensor::Of(x.shape(), Centered(x, Doubles(x)));
}

absl::StatusOr<Tensor> Dequantize(const Tensor& x) {
  if (!x.type().is_quantized()) return Cast(x, DType::kFloat32);
  GRAFT_RETURN_IF_ERROR(CheckNumbers(x));
  GRAFT_RETURN_IF_ERROR(CheckQuantization(x.type()));
  std::vector<double> numbers = Doubles(x);
  MapByChannel(x.type(), numbers,
               [](double q, float scale, double zero) { return scale * (q - zero); });
  return StoreDoubles(Type(DType::kFloat32, x.shape()), numbers);
}

absl::StatusOr<Tensor> Quantize(const Tensor& x, const Type& type) {
  const Type result = type.WithShape(x.shape());
  if (!result.is_quantized() || !IsInteger(result.dtype()) || BitWidth(result.dtype()) > 32) {
    return Invalid("cannot quantize to ", ToString(result));
  }
  GRAFT_RETURN_IF_ERROR(CheckQuantization(result));
  GRAFT_ASSIGN_OR_RETURN(const Tensor real, Dequantize(x));
  std::vector<double> numbers = Doubles(real);
  MapByChannel(result, numbers, [](double number, float scale, double zero) {
    return std::round(static_cast<float>(number) / scale) + zero;
  });
  if (std::ranges::any_of(numbers, [](double number) { return std::isnan(number); })) {
    return absl::OutOfRangeError("cannot quantize what is not a number");
  }
  const IntRange range = RangeOf(result.dtype());
  std::vector<int64_t> ints(numbers.size());
  for (size_t i = 0; i < ints.size(); ++i) {
    ints[i] = static_cast<int64_t>(std::clamp<double>(numbers[i], range.min, range.max));
  }
  return StoreInts(result, ints);
}

}  // namespace graft::eval
