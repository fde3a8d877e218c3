// Kernels of elementwise operators with several operands.

#include <array>
#include <bit>
#include <cmath>
#include <optional>

#include "lib/eval/elementwise.h"
#include "lib/eval/fixed_point.h"
#include "lib/eval/movement.h"
#include "lib/tflite/ops/kernels.h"

namespace graft::tflite {
namespace {

using eval::BinaryOp;
using eval::Comparison;
using eval::Multiplier;

struct Scales {
  Affine a;
  Affine b;
  Affine out;
};

absl::StatusOr<Scales> ScalesOf(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Affine a, Affine::Of(call.type(0)));
  GRAFT_ASSIGN_OR_RETURN(const Affine b, Affine::Of(call.type(1)));
  GRAFT_ASSIGN_OR_RETURN(const Affine out, Affine::OfResult(call));
  if (ResultType(call).dtype() != call.type(0).dtype()) return NotCovered(call);
  if (call.type(0).dtype() == DType::kInt16 && (a.zero != 0 || out.zero != 0)) {
    return Invalid("the zero point of int16 must be 0");
  }
  return Scales{a, b, out};
}

// `f` takes and gives steps from zero.
absl::StatusOr<Tensor> ZipSteps(const OpCall& call, const Scales& scales,
                                absl::FunctionRef<int64_t(int64_t, int64_t)> f) {
  return eval::ZipInts(*call.value(0), *call.value(1), ResultType(call).dtype(),
                       [&](int64_t x, int64_t y) {
                         return scales.out.Element(f(x - scales.a.zero, y - scales.b.zero));
                       });
}

// The runtime takes 8-bit operands of these operators to be quantized, whatever they state.
bool IsScaled(const OpCall& call) {
  return BitWidth(call.type(0).dtype()) == 8 || IsQuantized(call.type(0)) ||
         IsQuantized(call.type(1)) || IsQuantized(ResultType(call));
}

template <BinaryOp kOp>
absl::StatusOr<Tensor> OnStored(const OpCall& call) {
  return Activate(call, eval::Binary(kOp, *call.value(0), *call.value(1)));
}

template <BinaryOp kOp>
absl::StatusOr<Tensor> Unquantized(const OpCall& call) {
  if (IsQuantized(call.type(0)) || IsQuantized(call.type(1))) return NotCovered(call);
  return OnStored<kOp>(call);
}

// Brings both operands to twice the larger scale, with `bits` more fraction bits.
class CommonScale {
 public:
  CommonScale(const Scales& scales, int bits)
      : bits_(bits),
        scale_(2 * std::max(scales.a.scale, scales.b.scale)),
        a_(Multiplier::Of(scales.a.scale / scale_)),
        b_(Multiplier::Of(scales.b.scale / scale_)) {}

  double scale() const { return std::ldexp(scale_, -bits_); }
  int64_t a(int64_t steps) const { return a_.Apply(steps << bits_); }
  int64_t b(int64_t steps) const { return b_.Apply(steps << bits_); }

 private:
  int bits_;
  double scale_;
  Multiplier a_;
  Multiplier b_;
};

std::optional<int> Log2Of(float scale) {
  const float exponent = std::log2(scale);
  if (std::abs(exponent - std::round(exponent)) >= 1e-3F) return std::nullopt;
  return static_cast<int>(std::lround(exponent));
}

absl::StatusOr<Tensor> QuantizedSum(const OpCall& call, int sign) {
  GRAFT_ASSIGN_OR_RETURN(const Scales scales, ScalesOf(call));
  const bool is_int16 = call.type(0).dtype() == DType::kInt16;
  const std::optional<int> a = Log2Of(scales.a.scale);
  const std::optional<int> b = Log2Of(scales.b.scale);
  const std::optional<int> out = Log2Of(scales.out.scale);
  if (is_int16 && call.attr("pot_scale_int16").as_bool() && a && b && out) {
    // Powers of two are rescaled by shifts alone.
    if (std::max(*a, *b) != *out) return NotCovered(call);
    return ZipSteps(call, scales, [&](int64_t x, int64_t y) {
      return eval::RoundingShift(x, *out - *a) + (sign * eval::RoundingShift(y, *out - *b));
    });
  }
  const CommonScale common(scales, is_int16 ? 15 : 20);
  const Multiplier rescale = Multiplier::Of(common.scale() / scales.out.scale);
  return ZipSteps(call, scales, [&](int64_t x, int64_t y) {
    return rescale.Apply(common.a(x) + (sign * common.b(y)));
  });
}

absl::StatusOr<Tensor> Add(const OpCall& call) {
  return IsScaled(call) ? QuantizedSum(call, 1) : OnStored<BinaryOp::kAdd>(call);
}

absl::StatusOr<Tensor> Sub(const OpCall& call) {
  return IsScaled(call) ? QuantizedSum(call, -1) : OnStored<BinaryOp::kSubtract>(call);
}

absl::StatusOr<Tensor> Mul(const OpCall& call) {
  if (!IsScaled(call)) return OnStored<BinaryOp::kMultiply>(call);
  GRAFT_ASSIGN_OR_RETURN(const Scales scales, ScalesOf(call));
  const Multiplier rescale =
      Multiplier::Of(double{scales.a.scale} * scales.b.scale / scales.out.scale);
  return ZipSteps(call, scales, [&](int64_t x, int64_t y) { return rescale.Apply(x * y); });
}

absl::StatusOr<Tensor> Div(const OpCall& call) {
  if (!IsScaled(call)) return OnStored<BinaryOp::kDivide>(call);
  GRAFT_ASSIGN_OR_RETURN(const Scales scales, ScalesOf(call));
  if (std::ranges::count(IntsOf(call, 1), scales.b.zero) != 0) return Invalid("division by zero");
  const Multiplier rescale =
      Multiplier::Of(scales.a.scale / (double{scales.b.scale} * scales.out.scale));
  int longest_shift = 0;
  auto quotients = ZipSteps(call, scales, [&](int64_t x, int64_t y) {
    const auto dividend = static_cast<int32_t>(y < 0 ? -x : x);
    const Multiplier inverse = eval::Reciprocal(static_cast<int32_t>(std::abs(y)));
    // The dividend is first shifted up as far as it goes.
    const int room = std::countl_zero<uint32_t>(dividend < 0 ? ~dividend : dividend) - 1;
    const int32_t quotient = Multiplier{inverse.mantissa, room}.Apply(dividend);
    const int shift = room - rescale.exponent - inverse.exponent;
    longest_shift = std::max(longest_shift, shift);
    return Multiplier{rescale.mantissa, -shift}.Apply(quotient);
  });
  if (longest_shift > 31) return Unimplemented("the runtime leaves so small a quotient undefined");
  return quotients;
}

absl::StatusOr<Tensor> SquaredDifference(const OpCall& call) {
  if (!IsScaled(call)) return OnStored<BinaryOp::kSquaredDifference>(call);
  GRAFT_ASSIGN_OR_RETURN(const Scales scales, ScalesOf(call));
  const CommonScale common(scales, call.type(0).dtype() == DType::kInt16 ? 0 : 7);
  const Multiplier rescale = Multiplier::Of(common.scale() * common.scale() / scales.out.scale);
  return ZipSteps(call, scales, [&](int64_t x, int64_t y) {
    const int64_t difference = common.a(x) - common.b(y);
    return rescale.Apply(difference * difference);
  });
}

absl::StatusOr<Tensor> Prelu(const OpCall& call) {
  if (IsFloat(call.type(0).dtype())) {
    return eval::ZipFloats(*call.value(0), *call.value(1),
                           [](double x, double slope) { return x >= 0 ? x : x * slope; });
  }
  GRAFT_ASSIGN_OR_RETURN(const Scales scales, ScalesOf(call));
  if (BitWidth(call.type(1).dtype()) != 8) return NotCovered(call);
  const Multiplier above = Multiplier::Of(double{scales.a.scale} / scales.out.scale);
  const Multiplier below =
      Multiplier::Of(double{scales.a.scale} * scales.b.scale / scales.out.scale);
  return ZipSteps(call, scales, [&](int64_t x, int64_t slope) {
    return x >= 0 ? above.Apply(x) : below.Apply(x * slope);
  });
}

absl::StatusOr<Tensor> AddN(const OpCall& call) {
  if (IsQuantized(call.type(0))) return NotCovered(call);
  Tensor sum = Stored(call, 0);
  for (const Tensor& term : AllStored(call, 1)) {
    GRAFT_ASSIGN_OR_RETURN(sum, eval::Add(sum, term));
  }
  return sum;
}

// Quantized operands are compared in steps of 1/256. Those of int16 are ordered as they are stored.
absl::StatusOr<Tensor> Comparable(const OpCall& call, Comparison comparison, int operand) {
  const bool orders = comparison != Comparison::kEqual && comparison != Comparison::kNotEqual;
  if ((!IsQuantized(call.type(0)) && !IsQuantized(call.type(1))) ||
      (orders && call.type(0).dtype() == DType::kInt16)) {
    return *call.value(operand);
  }
  GRAFT_ASSIGN_OR_RETURN(const Affine in, Affine::Of(call.type(operand)));
  const Multiplier rescale = Multiplier::Of(in.scale);
  return eval::MapInts(*call.value(operand), DType::kInt32,
                       [&](int64_t x) { return rescale.Apply((x - in.zero) * 256); });
}

template <Comparison kComparison>
absl::StatusOr<Tensor> Compare(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Tensor a, Comparable(call, kComparison, 0));
  GRAFT_ASSIGN_OR_RETURN(const Tensor b, Comparable(call, kComparison, 1));
  return eval::CompareElements(kComparison, a, b);
}

absl::StatusOr<Tensor> SelectV2(const OpCall& call) {
  return eval::Select(Stored(call, 0), Stored(call, 1), Stored(call, 2));
}

// The flags line up with the first axes, not the last.
absl::StatusOr<Tensor> Select(const OpCall& call) {
  Dims dims = call.type(0).shape().dims();
  dims.resize(call.type(1).rank(), 1);
  GRAFT_ASSIGN_OR_RETURN(const Tensor flags, eval::Reshape(Stored(call, 0), dims));
  GRAFT_ASSIGN_OR_RETURN(const Tensor chosen,
                         eval::Select(flags, Stored(call, 1), Stored(call, 2)));
  return eval::Reshape(chosen, ResultShape(call));
}

constexpr auto kArithmeticKernels = std::to_array<KernelEntry>({
    {"add", Add},
    {"sub", Sub},
    {"mul", Mul},
    {"div", Div},
    {"squared_difference", SquaredDifference},
    {"prelu", Prelu},
    {"add_n", AddN},
    {"maximum", OnStored<BinaryOp::kMaximum>},
    {"minimum", OnStored<BinaryOp::kMinimum>},
    {"atan2", Unquantized<BinaryOp::kAtan2>},
    {"bitwise_xor", Unquantized<BinaryOp::kXor>},
    {"floor_div", Unquantized<BinaryOp::kFloorDivide>},
    {"floor_mod", Unquantized<BinaryOp::kFloorModulo>},
    {"logical_and", Unquantized<BinaryOp::kAnd>},
    {"logical_or", Unquantized<BinaryOp::kOr>},
    {"pow", Unquantized<BinaryOp::kPower>},
    {"right_shift", Unquantized<BinaryOp::kShiftRight>},
    {"equal", Compare<Comparison::kEqual>},
    {"not_equal", Compare<Comparison::kNotEqual>},
    {"less", Compare<Comparison::kLess>},
    {"less_equal", Compare<Comparison::kLessEqual>},
    {"greater", Compare<Comparison::kGreater>},
    {"greater_equal", Compare<Comparison::kGreaterEqual>},
    {"select", Select},
    {"select_v2", SelectV2},
});

}  // namespace

std::span<const KernelEntry> ArithmeticKernels() { return kArithmeticKernels; }

}  // namespace graft::tflite
