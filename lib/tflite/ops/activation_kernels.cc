// Kernels of elementwise functions of one operand.

#include <array>
#include <cmath>
#include <numbers>

#include "lib/eval/elementwise.h"
#include "lib/eval/fixed_point.h"
#include "lib/tflite/ops/kernels.h"
#include "lib/tflite/ops/lookup_tables.h"

namespace graft::tflite {
namespace {

using eval::Multiplier;
using eval::UnaryOp;

struct UnaryScales {
  Affine in;
  Affine out;

  double ratio() const { return double{in.scale} / out.scale; }
};

absl::StatusOr<UnaryScales> UnaryScalesOf(const OpCall& call, Bounds bounds = {}) {
  GRAFT_ASSIGN_OR_RETURN(const Affine in, Affine::Of(call.type(0)));
  GRAFT_ASSIGN_OR_RETURN(const Affine out, Affine::Of(ResultType(call), bounds));
  if (call.type(0).dtype() == DType::kInt16 && (in.zero != 0 || out.zero != 0)) {
    return Invalid("the zero point of int16 must be 0");
  }
  return UnaryScales{in, out};
}

// `f` takes and gives steps from zero.
absl::StatusOr<Tensor> MapSteps(const OpCall& call, const UnaryScales& scales,
                                absl::FunctionRef<int64_t(int32_t)> f) {
  return eval::MapInts(*call.value(0), ResultType(call).dtype(), [&](int64_t x) {
    return scales.out.Element(f(static_cast<int32_t>(x - scales.in.zero)));
  });
}

absl::StatusOr<Tensor> ByTable(const OpCall& call, absl::FunctionRef<float(float)> f) {
  GRAFT_ASSIGN_OR_RETURN(const UnaryScales scales, UnaryScalesOf(call));
  const Affine& in = scales.in;
  const Affine& out = scales.out;
  const DType dtype = call.type(0).dtype();
  if (dtype == DType::kInt16) {
    return eval::MapInts(*call.value(0), dtype, Int16Table<float>(in.scale, 0, out.scale, f));
  }
  return eval::MapInts(*call.value(0), dtype, [&](int64_t x) {
    const float real = in.scale * static_cast<float>(x - in.zero);
    return out.ElementAt(std::round(f(real) * (1 / out.scale)));
  });
}

absl::Status CheckNotNegative(const OpCall& call, const Affine& in) {
  if (std::ranges::min(IntsOf(call, 0)) >= in.zero) return absl::OkStatus();
  return Invalid("the operand is negative");
}

template <UnaryOp kOp>
absl::StatusOr<Tensor> Unquantized(const OpCall& call) {
  if (IsQuantized(call.type(0))) return NotCovered(call);
  return eval::Unary(kOp, *call.value(0));
}

absl::StatusOr<Tensor> Clamp(const OpCall& call, Bounds bounds) {
  if (IsFloat(call.type(0).dtype())) return eval::Clamp(*call.value(0), bounds.low, bounds.high);
  GRAFT_ASSIGN_OR_RETURN(const UnaryScales scales, UnaryScalesOf(call, bounds));
  const Multiplier rescale = Multiplier::Of(scales.ratio());
  return MapSteps(call, scales, [&](int32_t x) { return rescale.Apply(x); });
}

absl::StatusOr<Tensor> Relu(const OpCall& call) { return Clamp(call, {.low = 0}); }
absl::StatusOr<Tensor> Relu6(const OpCall& call) { return Clamp(call, {0, 6}); }
absl::StatusOr<Tensor> Relu0To1(const OpCall& call) { return Clamp(call, {0, 1}); }
absl::StatusOr<Tensor> ReluN1To1(const OpCall& call) { return Clamp(call, {-1, 1}); }

absl::StatusOr<Tensor> LeakyRelu(const OpCall& call) {
  const auto alpha = static_cast<float>(call.attr("alpha").as_float());
  if (IsFloat(call.type(0).dtype())) {
    return eval::MapFloats(*call.value(0), [&](double x) { return x > 0 ? x : x * alpha; });
  }
  GRAFT_ASSIGN_OR_RETURN(const UnaryScales scales, UnaryScalesOf(call));
  const Multiplier above = Multiplier::Of(scales.ratio());
  const Multiplier below = Multiplier::Of(double{scales.in.scale} * alpha / scales.out.scale);
  return MapSteps(call, scales, [&](int32_t x) { return (x >= 0 ? above : below).Apply(x); });
}

absl::StatusOr<Tensor> Abs(const OpCall& call) {
  if (!IsQuantized(call.type(0))) return eval::Unary(UnaryOp::kAbs, *call.value(0));
  GRAFT_ASSIGN_OR_RETURN(const UnaryScales scales, UnaryScalesOf(call));
  const Multiplier rescale = Multiplier::Of(scales.ratio());
  return MapSteps(call, scales, [&](int32_t x) { return rescale.Apply(std::abs(x)); });
}

// x * relu6(x + 3) / 6, in 16-bit fractions.
absl::StatusOr<Tensor> QuantizedHardSwish(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const UnaryScales scales, UnaryScalesOf(call));
  const float fine_scale = scales.in.scale / 128;
  const Multiplier to_result = Multiplier::Of(fine_scale / scales.out.scale);
  const Multiplier to_gate = Multiplier::Of(fine_scale / (3.0F / 32768));
  if (BitWidth(call.type(0).dtype()) != 8 || to_result.exponent > 0 || to_gate.exponent > 30) {
    return NotCovered(call);
  }
  const auto saturate = [](int64_t x) { return std::clamp<int64_t>(x, -32768, 32767); };
  const auto times = [&](int64_t x, const Multiplier& factor) {
    const int64_t mantissa = saturate((int64_t{factor.mantissa} + (1 << 15)) >> 16);
    return static_cast<int32_t>(((x * mantissa) + (1 << 14)) >> 15);
  };
  return MapSteps(call, scales, [&](int32_t steps) {
    const int64_t x = steps * 128;
    const int64_t gate = to_gate.exponent > 0
                             ? saturate(2 * times(saturate(x << (to_gate.exponent - 1)), to_gate))
                             : eval::RoundingShift(times(x, to_gate), -to_gate.exponent);
    const int64_t product = (gate + 32768) / 2 * times(x, to_result) / 32768;
    return eval::RoundingShift(static_cast<int32_t>(product), -to_result.exponent);
  });
}

absl::StatusOr<Tensor> HardSwish(const OpCall& call) {
  if (!IsFloat(call.type(0).dtype())) return QuantizedHardSwish(call);
  return eval::MapFloats(*call.value(0),
                         [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; });
}

// 2^16 times the logistic function at i / 24, raised by half of what the next chord misses.
int64_t LogisticKnot(int64_t i) {
  if (i >= 255) return 65535;
  const auto f = [i](double offset) {
    return 65536 / (1 + std::exp(-(static_cast<double>(i) + offset) / 24));
  };
  return std::llround(f(0) + ((f(0.5) - ((f(0) + f(1)) / 2)) / 2));
}

// Both functions interpolate between the same knots, as tanh(x) = 2 * logistic(2 * x) - 1.
absl::StatusOr<Tensor> Int16Sigmoid(const OpCall& call, bool is_tanh) {
  GRAFT_ASSIGN_OR_RETURN(const UnaryScales scales, UnaryScalesOf(call));
  if (std::abs(std::log2(scales.out.scale) + 15) >= 1e-3) return NotCovered(call);
  // To steps of 1 / (3 * 4096). A scale near 2^-12, or 2^-11 for tanh, counts as exactly that.
  double factor = scales.in.scale * 4096.0 * 3;
  for (const double exact : {3.0, is_tanh ? 6.0 : 3.0}) {
    if (std::abs(std::log2(factor / exact)) < 1e-3) factor = exact;
  }
  if (factor > 65535) return NotCovered(call);
  int shift = 0;
  for (; factor <= 32767 / 2.0 && shift <= 30; factor *= 2) ++shift;
  const int bits = is_tanh ? 8 : 9;
  return MapSteps(call, scales, [&](int32_t steps) {
    const int64_t x =
        ((steps * static_cast<int64_t>(factor)) + ((int64_t{1} << shift) / 2)) >> shift;
    const int64_t knot = std::abs(x) >> bits;
    int64_t y = is_tanh ? 0xFFFF << 8 : 0x7FFF << 10;
    if (knot < 255) {
      const int64_t low = LogisticKnot(knot);
      y = (low << bits) + (std::abs(x) % (1 << bits) * (LogisticKnot(knot + 1) - low));
    }
    if (x < 0) y = (int64_t{1} << (16 + bits)) - y - 1;
    return is_tanh ? (y - (1 << 23) + (1 << 7)) >> 8 : (y + (1 << 9)) >> 10;
  });
}

absl::StatusOr<Tensor> Logistic(const OpCall& call) {
  if (IsFloat(call.type(0).dtype())) return eval::Unary(UnaryOp::kLogistic, *call.value(0));
  if (call.type(0).dtype() == DType::kInt16) return Int16Sigmoid(call, false);
  return ByTable(call, [](float x) { return 1 / (1 + std::exp(-x)); });
}

absl::StatusOr<Tensor> Tanh(const OpCall& call) {
  if (IsFloat(call.type(0).dtype())) return eval::Unary(UnaryOp::kTanh, *call.value(0));
  if (call.type(0).dtype() == DType::kInt16) return Int16Sigmoid(call, true);
  return ByTable(call, [](float x) { return std::tanh(x); });
}

absl::StatusOr<Tensor> Exp(const OpCall& call) {
  if (IsFloat(call.type(0).dtype())) return eval::Unary(UnaryOp::kExp, *call.value(0));
  return ByTable(call, [](float x) { return std::exp(x); });
}

absl::StatusOr<Tensor> Log(const OpCall& call) {
  if (IsFloat(call.type(0).dtype())) return eval::Unary(UnaryOp::kLog, *call.value(0));
  GRAFT_ASSIGN_OR_RETURN(const Affine out, Affine::Of(ResultType(call)));
  const float lowest = static_cast<float>(out.min - out.zero) * out.scale;
  return ByTable(call, [&](float x) { return x <= 0 ? lowest : std::log(x); });
}

absl::StatusOr<Tensor> Elu(const OpCall& call) {
  const auto elu = [](auto x) { return x < 0 ? std::expm1(x) : x; };
  return IsFloat(call.type(0).dtype()) ? eval::MapFloats(*call.value(0), elu) : ByTable(call, elu);
}

absl::StatusOr<Tensor> Gelu(const OpCall& call) {
  const bool is_approximate = call.attr("approximate").as_bool();
  const auto gelu = [&]<typename Real>(Real x) {
    constexpr Real kHalf = 0.5;
    if (!is_approximate) return kHalf * x * std::erfc(x * static_cast<Real>(-std::sqrt(0.5)));
    const auto gain = static_cast<Real>(std::sqrt(2 / std::numbers::pi));
    return kHalf * x * (1 + std::tanh(gain * (x + (static_cast<Real>(0.044715) * x * x * x))));
  };
  return IsFloat(call.type(0).dtype()) ? eval::MapFloats(*call.value(0), gelu)
                                       : ByTable(call, gelu);
}

absl::StatusOr<Tensor> Sqrt(const OpCall& call) {
  if (IsFloat(call.type(0).dtype())) return eval::Unary(UnaryOp::kSqrt, *call.value(0));
  GRAFT_ASSIGN_OR_RETURN(const UnaryScales scales, UnaryScalesOf(call));
  GRAFT_RETURN_IF_ERROR(CheckNotNegative(call, scales.in));
  return eval::MapInts(*call.value(0), call.type(0).dtype(), [&](int64_t x) {
    const float real = scales.in.scale * static_cast<float>(x - scales.in.zero);
    return scales.out.ElementAt(std::trunc(std::sqrt(real) / scales.out.scale));
  });
}

absl::StatusOr<Tensor> Rsqrt(const OpCall& call) {
  if (IsFloat(call.type(0).dtype())) return eval::Unary(UnaryOp::kRsqrt, *call.value(0));
  GRAFT_ASSIGN_OR_RETURN(const UnaryScales scales, UnaryScalesOf(call));
  GRAFT_RETURN_IF_ERROR(CheckNotNegative(call, scales.in));
  if (call.type(0).dtype() == DType::kInt16) {
    return ByTable(call,
                   [&](float x) { return x <= 0 ? 32767 * scales.out.scale : 1 / std::sqrt(x); });
  }
  constexpr int kFractionBits = 20;
  Multiplier rescale = Multiplier::Of(1.0 / (std::sqrt(scales.in.scale) * scales.out.scale));
  rescale.exponent -= kFractionBits;
  return MapSteps(call, scales, [&](int32_t x) {
    if (x <= 0) return scales.out.max - scales.out.zero;
    Multiplier root = eval::ReciprocalRoot(x);
    root.exponent += kFractionBits;
    return rescale.Apply(root.Apply(1));
  });
}

constexpr auto kActivationKernels = std::to_array<KernelEntry>({
    {"abs", Abs},
    {"ceil", Unquantized<UnaryOp::kCeil>},
    {"cos", Unquantized<UnaryOp::kCos>},
    {"elu", Elu},
    {"exp", Exp},
    {"floor", Unquantized<UnaryOp::kFloor>},
    {"gelu", Gelu},
    {"hard_swish", HardSwish},
    {"leaky_relu", LeakyRelu},
    {"log", Log},
    {"logical_not", Unquantized<UnaryOp::kNot>},
    {"logistic", Logistic},
    {"neg", Unquantized<UnaryOp::kNegate>},
    {"relu", Relu},
    {"relu6", Relu6},
    {"relu_0_to_1", Relu0To1},
    {"relu_n1_to_1", ReluN1To1},
    {"round", Unquantized<UnaryOp::kRoundToEven>},
    {"rsqrt", Rsqrt},
    {"sign", Unquantized<UnaryOp::kSign>},
    {"sin", Unquantized<UnaryOp::kSin>},
    {"sqrt", Sqrt},
    {"square", Unquantized<UnaryOp::kSquare>},
    {"tanh", Tanh},
});

}  // namespace

std::span<const KernelEntry> ActivationKernels() { return kActivationKernels; }

}  // namespace graft::tflite
