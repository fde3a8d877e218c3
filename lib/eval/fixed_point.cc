#include "lib/eval/fixed_point.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "lib/eval/numbers.h"

namespace graft::eval {
namespace {

// product / 2^bits, with ties toward +infinity.
int32_t ShiftRoundingUp(int64_t product, int bits) {
  bits = std::clamp(bits, 1, 62);
  return static_cast<int32_t>(WrappingAdd(product, int64_t{1} << (bits - 1)) >> bits);
}

constexpr int32_t kOne = std::numeric_limits<int32_t>::max();  // As near as Q0.31 gets.

int32_t Fixed(double real, int integer_bits = 0) {
  return static_cast<int32_t>(std::llround(std::ldexp(real, 31 - integer_bits)));
}

int32_t Mul(int32_t a, int32_t b) { return MultiplyFractions(a, b); }
int32_t ShiftLeft(int32_t x, int bits) { return SaturateToInt32(int64_t{x} << bits); }
int32_t HalfSum(int32_t a, int32_t b) { return static_cast<int32_t>((int64_t{a} + b + 1) / 2); }
int LeadingZeros(int32_t x) { return std::countl_zero(static_cast<uint32_t>(x)); }

// 1 / (1 + x) for x in [0, 1): three Newton steps in Q2.29 from the best linear guess.
int32_t ReciprocalOfOnePlus(int32_t x) {
  const int32_t half = HalfSum(x, kOne);
  int32_t guess = Fixed(48.0 / 17, 2) + Mul(half, Fixed(-32.0 / 17, 2));
  for (int step = 0; step < 3; ++step) {
    guess += ShiftLeft(Mul(guess, Fixed(1, 2) - Mul(half, guess)), 2);
  }
  return ShiftLeft(guess, 1);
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

int32_t FixedExp(int32_t x) {
  if (x >= 0) return kOne;
  // x = part - quarters, with part in [-1/4, 0). A series around -1/8 gives e^part.
  constexpr int32_t kQuarter = 1 << 24;
  const int32_t part = (x & (kQuarter - 1)) - kQuarter;
  const int32_t quarters = part - x;
  const int32_t t = (part * 32) + Fixed(1.0 / 8);
  const int32_t t2 = Mul(t, t);
  const int32_t tail = Mul(RoundingShift(Mul(t2, t2), 2) + Mul(t2, t), Fixed(1.0 / 3));
  const int32_t centre = Fixed(std::exp(-1.0 / 8));
  int32_t power = centre + Mul(centre, t + RoundingShift(tail + t2, 1));
  for (int bit = 0; bit < 7; ++bit) {
    if ((quarters & (kQuarter << bit)) != 0)
      power = Mul(power, Fixed(std::exp(-0.25 * (1 << bit))));
  }
  return power;
}

int32_t FixedLog(int32_t x) {
  // x = r * 2^exponent, with r near 2^(-1/4) and the exponent an odd number of quarters, in Q6.25.
  const double root = std::sqrt(std::numbers::sqrt2);
  const int32_t half_root = Fixed(std::sqrt(0.5));
  const int zeros = LeadingZeros(x);
  const int scaled_zeros = LeadingZeros(Mul(x, half_root)) - 1;
  const int32_t r =
      std::min(ShiftLeft(Mul(ShiftLeft(x, zeros - 1), half_root), 1), ShiftLeft(x, scaled_zeros));
  const int32_t exponent = Fixed(std::max(12.25 - zeros, 11.75 - scaled_zeros), 6);

  // A rational function of the distance from 2^(-1/4).
  const int32_t q = 2 * (r - Fixed(1 / root));
  const int32_t q2 = Mul(q, q);
  const int32_t numerator = Mul(q, r) + Mul(Mul(q, q2), Fixed(11 * root / 240));
  const int32_t denominator_less_one =
      Mul(HalfSum(r, Fixed(1 / root)), Fixed((2 / root) - root) + q + Mul(Fixed(root / 20), q2)) +
      Mul(Fixed(root / 4), q);
  return ShiftLeft(Mul(exponent, Fixed(std::numbers::ln2)) +
                       Mul(RoundingShift(numerator, 6), ReciprocalOfOnePlus(denominator_less_one)),
                   1);
}

Multiplier Reciprocal(int32_t x) {
  const int zeros = LeadingZeros(x);
  const auto fraction = static_cast<int32_t>((int64_t{x} << zeros) & kOne);
  return {.mantissa = ReciprocalOfOnePlus(fraction), .exponent = zeros - 31};
}

Multiplier ReciprocalRoot(int32_t x) {
  if (x <= 1) return {.mantissa = kOne};
  // Powers of 4 bring x into [2^27, 2^29), and five Newton steps in Q3.28 follow.
  int shift = 11;
  for (; x >= 1 << 29; x /= 4) ++shift;
  for (; x < 1 << 27; x *= 4) --shift;
  const int32_t half = RoundingShift(x / 2, 1);
  int32_t guess = Fixed(1, 3);
  for (int step = 0; step < 5; ++step) {
    const int32_t cube = ShiftLeft(Mul(Mul(guess, guess), guess), 6);
    guess = ShiftLeft(Mul(Fixed(1.5, 3), guess) - Mul(half, cube), 3);
  }
  guess = Mul(guess, Fixed(std::sqrt(0.5)));
  return {.mantissa = ShiftLeft(guess, std::max(-shift, 0)), .exponent = -std::max(shift, 0)};
}

}  // namespace graft::eval
