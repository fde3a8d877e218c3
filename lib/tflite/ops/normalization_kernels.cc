// Kernels that normalize along the last axis.

#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "lib/eval/fixed_point.h"
#include "lib/eval/reduction.h"
#include "lib/tflite/ops/kernels.h"
#include "lib/tflite/ops/lookup_tables.h"

namespace graft::tflite {
namespace {

using eval::Multiplier;
using eval::RoundingShift;

// Lets `f` change each row of stored integers, and saturates what it leaves there.
absl::StatusOr<Tensor> MapRows(const OpCall& call, absl::FunctionRef<void(std::span<int64_t>)> f) {
  std::vector<int64_t> ints = IntsOf(call, 0);
  const int64_t length = ResultShape(call)[-1];
  for (size_t start = 0; start < ints.size(); start += length) {
    f(std::span(ints).subspan(start, length));
  }
  const eval::IntRange range = eval::RangeOf(ResultType(call).dtype());
  for (int64_t& x : ints) x = std::clamp(x, range.min, range.max);
  return eval::StoreInts(ResultType(call), ints);
}

void SubtractLargest(std::span<int64_t> row) {
  const int64_t largest = std::ranges::max(row);
  for (int64_t& x : row) x -= largest;
}

// The exponentials of 8-bit differences from the largest element of a row.
class Exponentials {
 public:
  static absl::StatusOr<Exponentials> Of(const OpCall& call, double beta) {
    GRAFT_ASSIGN_OR_RETURN(const Affine in, Affine::Of(call.type(0)));
    const double factor = std::min(beta * in.scale * 0x1p26, 0x1p31 - 1);
    if (BitWidth(call.type(0).dtype()) != 8 || !(factor > 1)) return NotCovered(call);
    return Exponentials(Multiplier::Of(factor));
  }

  // From steps to Q5.26.
  const Multiplier& rescale() const { return rescale_; }
  // Smaller differences do not fit Q5.26, and count as minus infinity.
  int64_t smallest() const { return -((int64_t{31} << 26) >> rescale_.exponent); }
  // As Q0.31.
  int32_t operator()(int64_t x) const {
    return x < smallest() ? 0 : eval::FixedExp(rescale_.Apply(x));
  }
  // As Q12.19.
  int32_t Sum(std::span<const int64_t> row) const {
    int64_t sum = 0;
    for (const int64_t x : row) sum += RoundingShift((*this)(x), 12);
    return eval::SaturateToInt32(sum);
  }

 private:
  explicit Exponentials(Multiplier rescale) : rescale_(rescale) {}
  Multiplier rescale_;
};

absl::StatusOr<Tensor> Int16Softmax(const OpCall& call, float beta) {
  GRAFT_ASSIGN_OR_RETURN(const Affine in, Affine::Of(call.type(0)));
  if (ResultType(call).dtype() != DType::kInt16 || ResultShape(call)[-1] > 65535 || !(beta >= 0)) {
    return NotCovered(call);
  }
  // The tables span [-10, 0] and [0, 1].
  constexpr double kStep = 1.0 / 65535;
  const Int16Table<double> exp(10.0 / 65535, 32767, 2 * kStep,
                               [](double x) { return std::exp(x); });
  const Int16Table<double> inverse(kStep, -32768, 2 * kStep, [](double x) { return 1 / (1 + x); });
  const Multiplier rescale = Multiplier::Of(in.scale * beta / (10.0 / 65535));
  return MapRows(call, [&](std::span<int64_t> row) {
    SubtractLargest(row);
    int64_t sum = 0;
    for (int64_t& x : row) sum += x = exp(int64_t{rescale.Apply(x)} + 32767);
    const int bits = std::bit_width(static_cast<uint64_t>(sum));
    const int64_t fraction = ((sum << (31 - bits)) + (1 << 13)) >> 14;
    const int64_t factor = inverse(fraction - (3 << 15));
    for (int64_t& x : row) x = ((x * factor) + (1 << (bits - 2))) >> (bits - 1);
  });
}

// Whatever the result states, its steps divide [0, 1).
absl::StatusOr<Tensor> Softmax(const OpCall& call) {
  const auto beta = static_cast<float>(call.attr("beta").as_float());
  if (IsFloat(call.type(0).dtype())) return eval::Softmax(*call.value(0), -1, beta);
  if (call.type(0).dtype() == DType::kInt16) return Int16Softmax(call, beta);
  GRAFT_ASSIGN_OR_RETURN(const Exponentials exp, Exponentials::Of(call, beta));
  GRAFT_ASSIGN_OR_RETURN(const Affine out, Affine::Of(ResultType(call)));
  const int bits = BitWidth(ResultType(call).dtype());
  return MapRows(call, [&](std::span<int64_t> row) {
    SubtractLargest(row);
    Multiplier divide = eval::Reciprocal(exp.Sum(row));
    divide.exponent += bits - 12;
    for (int64_t& x : row) x = int64_t{divide.Apply(exp(x))} + out.min;
  });
}

// The result has steps of 1/16, and ends at zero.
absl::StatusOr<Tensor> LogSoftmax(const OpCall& call) {
  if (IsFloat(call.type(0).dtype())) return eval::LogSoftmax(*call.value(0), -1);
  GRAFT_ASSIGN_OR_RETURN(const Exponentials exp, Exponentials::Of(call, 1));
  GRAFT_ASSIGN_OR_RETURN(const Affine out, Affine::Of(ResultType(call)));
  const Multiplier& rescale = exp.rescale();
  const Multiplier back = Multiplier::Of(std::ldexp(1.0, 31 - rescale.exponent) / rescale.mantissa);
  return MapRows(call, [&](std::span<int64_t> row) {
    SubtractLargest(row);
    const int32_t log = eval::FixedLog(exp.Sum(row));
    const int64_t underflow = std::max<int64_t>(exp.smallest() - 1, back.Apply(log - (1LL << 31)));
    for (int64_t& x : row) {
      const int32_t real = eval::SaturateToInt32(int64_t{rescale.Apply(x)} - log);
      x = x > underflow ? RoundingShift(real, 22) + out.max : out.min;
    }
  });
}

// A quantized result has steps of 1/128.
absl::StatusOr<Tensor> L2Normalization(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckNoActivation(call));
  if (IsFloat(call.type(0).dtype())) {
    return eval::MapLines(*call.value(0), -1, [](std::span<double> row) {
      const double norm = std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
      for (double& x : row) x /= std::max(norm, 1e-6);
    });
  }
  GRAFT_ASSIGN_OR_RETURN(const Affine in, Affine::Of(call.type(0)));
  if (BitWidth(call.type(0).dtype()) != 8) return NotCovered(call);
  return MapRows(call, [&](std::span<int64_t> row) {
    for (int64_t& x : row) x -= in.zero;
    const int64_t sum = std::inner_product(row.begin(), row.end(), row.begin(), int64_t{0});
    Multiplier divide = eval::ReciprocalRoot(eval::SaturateToInt32(sum));
    if (call.type(0).dtype() == DType::kInt8) {
      divide.exponent += 7;
      for (int64_t& x : row) x = divide.Apply(x);
    } else {
      for (int64_t& x : row) x = divide.Apply(x * 128) + 128;
    }
  });
}

absl::StatusOr<Tensor> LocalResponseNormalization(const OpCall& call) {
  return eval::LocalResponseNormalization(
      *call.value(0), -1, call.attr("radius").as_int(), call.attr("bias").as_float(),
      call.attr("alpha").as_float(), call.attr("beta").as_float());
}

constexpr auto kNormalizationKernels = std::to_array<KernelEntry>({
    {"softmax", Softmax},
    {"log_softmax", LogSoftmax},
    {"l2_normalization", L2Normalization},
    {"local_response_normalization", LocalResponseNormalization},
});

}  // namespace

std::span<const KernelEntry> NormalizationKernels() { return kNormalizationKernels; }

}  // namespace graft::tflite
