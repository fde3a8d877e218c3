#include "lib/ir/elements.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace graft::internal {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are stored little-endian");

uint64_t LoadBits(unsigned width, const std::byte* data, size_t index) {
  uint64_t bits = 0;
  std::memcpy(&bits, data + (index * width / 8), std::max(width / 8, 1U));
  return width >= 8 ? bits : (bits >> (index * width % 8)) & ((1U << width) - 1);
}

void StoreBits(unsigned width, std::byte* data, size_t index, uint64_t bits) {
  std::byte* at = data + (index * width / 8);
  if (width >= 8) {
    std::memcpy(at, &bits, width / 8);
  } else {
    *at |= static_cast<std::byte>((bits & ((1U << width) - 1)) << (index * width % 8));
  }
}

// A float narrower than 32 bits. The core cannot use Eigen's, as it depends on Abseil alone.
class SmallFloat {
 public:
  explicit SmallFloat(DType dtype)
      : mantissa_bits_(MantissaBits(dtype)),
        sign_(1U << (BitWidth(dtype) - 1)),
        bias_((1 << (BitWidth(dtype) - 2 - mantissa_bits_)) - 1),
        // E4M3 has no infinity, and spends only its largest code on NaN.
        first_special_(dtype == DType::kFloat8E4M3
                           ? sign_ - 1
                           : (sign_ - 1) >> mantissa_bits_ << mantissa_bits_) {}

  double Decode(uint64_t bits) const {
    const uint64_t code = bits & (sign_ - 1);
    if (code > first_special_ || code == sign_ - 1) return std::numeric_limits<double>::quiet_NaN();
    const int exponent = std::max(static_cast<int>(code >> mantissa_bits_), 1);
    const uint64_t mantissa = code - (static_cast<uint64_t>(exponent - 1) << mantissa_bits_);
    const double magnitude = code == first_special_ ? std::numeric_limits<double>::infinity()
                                                    : std::ldexp(static_cast<double>(mantissa),
                                                                 exponent - bias_ - mantissa_bits_);
    return (bits & sign_) != 0 ? -magnitude : magnitude;
  }

  uint64_t Encode(double number) const {
    if (std::isnan(number)) return sign_ - 1;
    const uint64_t sign = std::signbit(number) ? sign_ : 0;
    if (number == 0) return sign;
    if (std::isinf(number)) return sign | first_special_;
    const int exponent = std::max(std::ilogb(number) + bias_, 1);
    const double mantissa =
        std::nearbyint(std::ldexp(std::abs(number), bias_ + mantissa_bits_ - exponent));
    const uint64_t code =
        (static_cast<uint64_t>(exponent - 1) << mantissa_bits_) + static_cast<uint64_t>(mantissa);
    return sign | std::min(code, first_special_);
  }

 private:
  static int MantissaBits(DType dtype) {
    if (dtype == DType::kFloat16) return 10;
    if (dtype == DType::kBFloat16) return 7;
    return dtype == DType::kFloat8E4M3 ? 3 : 2;
  }

  int mantissa_bits_;
  uint64_t sign_;
  int bias_;
  uint64_t first_special_;
};

}  // namespace

int64_t LoadInt(DType dtype, const std::byte* data, size_t index) {
  const unsigned width = BitWidth(dtype);
  const uint64_t bits = LoadBits(width, data, index);
  if (dtype == DType::kBool) return bits != 0 ? 1 : 0;
  if (IsUnsigned(dtype)) return static_cast<int64_t>(bits);
  return static_cast<int64_t>(bits << (64 - width)) >> (64 - width);
}

double LoadNumber(DType dtype, const std::byte* data, size_t index) {
  const uint64_t bits = LoadBits(BitWidth(dtype), data, index);
  if (dtype == DType::kFloat32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (dtype == DType::kFloat64) return std::bit_cast<double>(bits);
  if (dtype == DType::kUInt64) return static_cast<double>(bits);
  if (IsFloat(dtype)) return SmallFloat(dtype).Decode(bits);
  return static_cast<double>(LoadInt(dtype, data, index));
}

// NOLINTBEGIN(misc-no-recursion): each hands the other only what that one stores itself.
void Store(DType dtype, std::byte* data, size_t index, int64_t number) {
  const unsigned width = BitWidth(dtype);
  if (IsFloat(dtype)) {
    Store(dtype, data, index, static_cast<double>(number));
    return;
  }
  if (dtype == DType::kBool) {
    number = number != 0 ? 1 : 0;
  } else if (IsUnsigned(dtype)) {
    number = std::max<int64_t>(number, 0);
    if (width < 64) number = std::min(number, (int64_t{1} << width) - 1);
  } else if (width < 64) {
    const int64_t limit = int64_t{1} << (width - 1);
    number = std::clamp(number, -limit, limit - 1);
  }
  StoreBits(width, data, index, static_cast<uint64_t>(number));
}

void Store(DType dtype, std::byte* data, size_t index, double number) {
  if (dtype == DType::kFloat32) {
    StoreBits(32, data, index, std::bit_cast<uint32_t>(static_cast<float>(number)));
  } else if (dtype == DType::kFloat64) {
    StoreBits(64, data, index, std::bit_cast<uint64_t>(number));
  } else if (IsFloat(dtype)) {
    StoreBits(BitWidth(dtype), data, index, SmallFloat(dtype).Encode(number));
  } else if (dtype == DType::kBool) {
    StoreBits(8, data, index, number != 0 ? 1 : 0);
  } else if (number < 0x1p63) {
    Store(dtype, data, index, static_cast<int64_t>(std::round(std::max(number, -0x1p63))));
  } else if (dtype == DType::kUInt64 && !std::isnan(number)) {
    StoreBits(64, data, index, number < 0x1p64 ? static_cast<uint64_t>(number) : ~uint64_t{0});
  } else {
    Store(dtype, data, index, std::isnan(number) ? 0 : std::numeric_limits<int64_t>::max());
  }
}
// NOLINTEND(misc-no-recursion)

}  // namespace graft::internal
