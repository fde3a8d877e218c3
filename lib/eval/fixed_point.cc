#include "lib/eval/fixed_point.h"

#include <cmath>

#include "lib/eval/numbers.h"

namespace graft::eval {
namespace {

// product / 2^bits, with ties toward +infinity.
int32_t ShiftRoundingUp(int64_t product, int bits) {
  bits = std::clamp(bits, 1, 62);
  return static_cast<int32_t>(WrappingAdd(product, int64_t{1} << (bits - 1)) >> bits);
}

}  // namespace

Multiplier Multiplier::Of(double factor) {
  if (!std::isfinite(factor)) return {};
  int exponent = 0;
  int64_t mantissa = std::llround(std::ldexp(std::frexp(factor, &exponent), 31));
  if (mantissa == int64_t{1} << 31) {
    mantissa /= 2;
    ++exponent;
  }
  if (exponent < -31) return {};
  return {.mantissa = static_cast<int32_t>(mantissa), .exponent = exponent};
}

int32_t Multiplier::ApplyRoundingOnce(int32_t x) const {
  return ShiftRoundingUp(int64_t{x} * mantissa, 31 - exponent);
}

int32_t Multiplier::ApplyWide(int64_t x) const {
  const int64_t narrow = std::min<int64_t>((int64_t{mantissa} + (1 << 15)) >> 16, 32767);
  return ShiftRoundingUp(WrappingMultiply(x, narrow), 15 - exponent);
}

}  // namespace graft::eval
