// Scaling integers by real factors in integer arithmetic, as quantized runtimes do.

#ifndef GRAFT_LIB_EVAL_FIXED_POINT_H_
#define GRAFT_LIB_EVAL_FIXED_POINT_H_

#include <algorithm>
#include <cstdint>
#include <limits>

#include "absl/status/statusor.h"
#include "graft/ir/tensor.h"

#pragma GCC visibility push(default)
namespace graft::eval {

inline int32_t SaturateToInt32(int64_t x) {
  return static_cast<int32_t>(std::clamp<int64_t>(x, std::numeric_limits<int32_t>::min(),
                                                  std::numeric_limits<int32_t>::max()));
}

// a * b / 2^31, with ties toward +infinity.
inline int32_t MultiplyFractions(int32_t a, int32_t b) {
  return SaturateToInt32(((int64_t{a} * b) + (int64_t{1} << 30)) >> 31);
}

// x / 2^bits, with ties away from zero.
inline int32_t RoundingShift(int32_t x, int bits) {
  if (bits <= 0) return x;
  bits = std::min(bits, 62);
  return static_cast<int32_t>((x + (int64_t{1} << (bits - 1)) - (x < 0 ? 1 : 0)) >> bits);
}

// The factor mantissa * 2^(exponent - 31).
struct Multiplier {
  int32_t mantissa = 0;
  int exponent = 0;

  // A factor below 2^-32, or one that is not finite, becomes zero.
  static Multiplier Of(double factor);

  // Rounds twice: after the product, and after the shift. Overflow wraps.
  int32_t Apply(int64_t x) const {
    const auto shifted = static_cast<uint64_t>(x) << std::clamp(exponent, 0, 63);
    return RoundingShift(MultiplyFractions(static_cast<int32_t>(shifted), mantissa), -exponent);
  }
  // Rounds once, with ties toward +infinity.
  int32_t ApplyRoundingOnce(int32_t x) const;
  // For sums of up to 48 bits: rounds once, with a mantissa of 16 bits.
  int32_t ApplyWide(int64_t x) const;
};

// Functions that round at the same steps as gemmlowp's, which quantized runtimes build on. Qm.n has
// m integer bits and n fraction bits.

// e^x of a Q5.26 that is not positive, as Q0.31.
int32_t FixedExp(int32_t x);
// ln x of a Q12.19 that is at least 1, as Q5.26.
int32_t FixedLog(int32_t x);
// 1 / x and 1 / sqrt(x) of a positive integer.
Multiplier Reciprocal(int32_t x);
Multiplier ReciprocalRoot(int32_t x);

// stored - zero_point, per tensor or per channel. `result` is float64, or float32 for up to 16
// bits.
absl::StatusOr<Tensor> Centered(const Tensor& x, DType result = DType::kFloat64);

}  // namespace graft::eval
#pragma GCC visibility pop

#endif  // GRAFT_LIB_EVAL_FIXED_POINT_H_
