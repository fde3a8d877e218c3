// Kernels that change the element type, and those that make values from shapes.

#include <array>
#include <cmath>
#include <complex>
#include <numbers>

#include "lib/eval/elementwise.h"
#include "lib/eval/fixed_point.h"
#include "lib/eval/movement.h"
#include "lib/tflite/ops/kernels.h"

namespace graft::tflite {
namespace {

using Complex = std::complex<double>;

absl::StatusOr<Tensor> Cast(const OpCall& call) {
  return eval::Cast(*call.value(0), ResultType(call).dtype());
}

absl::StatusOr<Tensor> Bitcast(const OpCall& call) {
  if (BitWidth(call.type(0).dtype()) < 8 || BitWidth(ResultType(call).dtype()) < 8 ||
      ResultType(call).dtype() == DType::kBool) {
    return NotCovered(call);
  }
  return call.value(0)->WithType(ResultType(call));
}

absl::StatusOr<Tensor> Dequantize(const OpCall& call) {
  if (IsFloat(call.type(0).dtype())) return eval::Cast(*call.value(0), DType::kFloat32);
  if (!call.type(0).is_quantized()) return NotCovered(call);
  return eval::Dequantize(*call.value(0));
}

absl::StatusOr<Tensor> Quantize(const OpCall& call) {
  if (IsFloat(call.type(0).dtype())) return eval::Quantize(Stored(call, 0), ResultType(call));
  const Quantization* in = call.type(0).quantization();
  const Quantization* out = ResultType(call).quantization();
  if (in == nullptr || out == nullptr || !in->is_per_tensor() || !out->is_per_tensor()) {
    return NotCovered(call);
  }
  const auto rescale = eval::Multiplier::Of(double{in->scales[0]} / out->scales[0]);
  const eval::IntRange range = eval::RangeOf(ResultType(call).dtype());
  return eval::MapInts(*call.value(0), ResultType(call).dtype(), [&](int64_t x) {
    const int64_t steps = rescale.Apply(eval::WrappingSubtract(x, in->zero_points[0]));
    return std::clamp(eval::WrappingAdd(steps, out->zero_points[0]), range.min, range.max);
  });
}

// Rounds to a grid between `min` and `max`, which are first nudged so that zero is on it.
absl::StatusOr<Tensor> FakeQuant(const OpCall& call) {
  const int64_t bits = call.attr("num_bits").as_int();
  const auto min = static_cast<float>(call.attr("min").as_float());
  const auto max = static_cast<float>(call.attr("max").as_float());
  if (bits < 1 || bits > 16 || !(min < max)) return Invalid("the grid is empty or too fine");
  if (call.attr("narrow_range").as_bool()) return Unimplemented("there is no narrow range");
  const auto steps = static_cast<float>((1 << bits) - 1);
  const float scale = (max - min) / steps;
  const float zero = std::clamp(std::round(-min / scale), 0.0F, steps);
  const float low = -zero * scale;
  const float high = (steps - zero) * scale;
  return eval::MapFloats(*call.value(0), [&](double x) {
    const float inside = std::min(high, std::max(low, static_cast<float>(x)));
    return (std::round((inside - low) * (1 / scale)) * scale) + low;
  });
}

absl::StatusOr<Tensor> Bucketize(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(eval::CheckNumbers(*call.value(0)));
  std::vector<double> boundaries;
  for (const Attr& boundary : call.attr("boundaries").as_list()) {
    boundaries.push_back(static_cast<float>(boundary.as_float()));
  }
  if (!std::ranges::is_sorted(boundaries)) return Invalid("the boundaries are not sorted");
  std::vector<int64_t> buckets;
  for (const double x : eval::Doubles(*call.value(0))) {
    // Integers are compared as float32.
    const double number = call.type(0).dtype() == DType::kFloat64 ? x : static_cast<float>(x);
    buckets.push_back(std::ranges::upper_bound(boundaries, number) - boundaries.begin());
  }
  return eval::StoreInts(ResultType(call), buckets);
}

absl::StatusOr<Tensor> MapComplex(const OpCall& call, double (*f)(Complex)) {
  const Tensor& x = *call.value(0);
  const std::vector<double> parts =
      eval::Doubles(x.WithType(Type(ResultType(call).dtype(), {x.num_elements(), 2})));
  std::vector<double> numbers(x.num_elements());
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = f({parts[2 * i], parts[(2 * i) + 1]});
  return eval::StoreDoubles(ResultType(call), numbers);
}

absl::StatusOr<Tensor> Real(const OpCall& call) {
  return MapComplex(call, [](Complex z) { return z.real(); });
}
absl::StatusOr<Tensor> Imag(const OpCall& call) {
  return MapComplex(call, [](Complex z) { return z.imag(); });
}
absl::StatusOr<Tensor> ComplexAbs(const OpCall& call) {
  return MapComplex(call, [](Complex z) { return std::abs(z); });
}

absl::StatusOr<Tensor> Identity(const OpCall& call) { return *call.value(0); }

// Stored zeros, whatever the zero point.
absl::StatusOr<Tensor> ZerosLike(const OpCall& call) {
  return eval::Zeros(Type(ResultType(call).dtype(), ResultShape(call)));
}

absl::StatusOr<Tensor> ShapeOf(const OpCall& call) {
  return eval::StoreInts(ResultType(call), call.type(0).shape().dims());
}

absl::StatusOr<Tensor> RankOf(const OpCall& call) {
  return eval::StoreInts(ResultType(call), Dims{call.type(0).rank()});
}

absl::StatusOr<Tensor> BroadcastArgs(const OpCall& call) {
  const std::vector<int64_t> a = IntsOf(call, 0);
  const std::vector<int64_t> b = IntsOf(call, 1);
  const std::optional<Shape> shape = Broadcast(Shape(a), Shape(b));
  if (shape && Shape(a).is_static() && Shape(b).is_static()) {
    return eval::StoreInts(ResultType(call), shape->dims());
  }
  return Invalid("cannot broadcast ", ToString(Shape(a)), " and ", ToString(Shape(b)));
}

// Each element is the one before plus the step, so errors of float32 add up as in the runtime.
absl::StatusOr<Tensor> RangeKernel(const OpCall& call) {
  if (!ResultShape(call).is_static()) return NotCovered(call);
  std::vector<double> numbers(ResultShape(call).num_elements());
  const double step = eval::Doubles(*call.value(2))[0];
  double next = eval::Doubles(*call.value(0))[0];
  for (double& number : numbers) {
    number = next;
    next = IsFloat(ResultType(call).dtype()) ? static_cast<float>(next + step) : next + step;
  }
  return Tensor::FromDoubles(ResultType(call), numbers);
}

constexpr auto kConversionKernels = std::to_array<KernelEntry>({
    {"cast", Cast},
    {"bitcast", Bitcast},
    {"dequantize", Dequantize},
    {"quantize", Quantize},
    {"fake_quant", FakeQuant},
    {"bucketize", Bucketize},
    {"real", Real},
    {"imag", Imag},
    {"complex_abs", ComplexAbs},
    // Its operand, a `tfl.sparse_constant`, has given the dense tensor already.
    {"densify", Identity},
    {"zeros_like", ZerosLike},
    {"shape", ShapeOf},
    {"rank", RankOf},
    {"broadcast_args", BroadcastArgs},
    {"range", RangeKernel},
});

}  // namespace

std::span<const KernelEntry> ConversionKernels() { return kConversionKernels; }

}  // namespace graft::tflite
