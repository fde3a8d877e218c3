#include "lib/eval/elementwise.h"

#include <algorithm>
#include <cmath>
#include <compare>
#include <optional>
#include <utility>
#include <vector>

#include "graft/eval/tensors.h"
#include "graft/ir/status.h"
#include "lib/eval/numbers.h"
#include "lib/support/strings.h"

namespace graft::eval {
namespace {

absl::Status NotDefinedOn(DType dtype) {
  return Unimplemented("the operation is not defined on ", DTypeName(dtype));
}

absl::Status CheckKind(const Tensor& x, bool (*is_of_kind)(DType)) {
  GRAFT_RETURN_IF_ERROR(CheckData(x));
  return is_of_kind(x.dtype()) ? absl::OkStatus() : NotDefinedOn(x.dtype());
}

// The upper half of u64 would be ordered and divided as if it were negative.
absl::Status CheckFitsInt64(const Tensor& x) {
  if (x.dtype() != DType::kUInt64 || x.ToInts()) return absl::OkStatus();
  return Unimplemented("there is no arithmetic on integers beyond 2^63");
}

absl::StatusOr<std::pair<Tensor, Tensor>> Aligned(const Tensor& a, const Tensor& b) {
  const std::optional<Shape> shape = Broadcast(a.shape(), b.shape());
  if (!shape)
    return Invalid("cannot broadcast ", ToString(a.shape()), " and ", ToString(b.shape()));
  std::pair<Tensor, Tensor> both;
  GRAFT_ASSIGN_OR_RETURN(both.first, BroadcastTo(a, *shape));
  GRAFT_ASSIGN_OR_RETURN(both.second, BroadcastTo(b, *shape));
  return both;
}

using FloatFunction = double (*)(double);
using IntFunction = int64_t (*)(int64_t);
using FloatOperator = double (*)(double, double);
using IntOperator = int64_t (*)(int64_t, int64_t);

// clang-format off
FloatFunction OnFloats(UnaryOp op) {
  using enum UnaryOp;
  switch (op) {
    case kAbs:         return [](double x) { return std::abs(x); };
    case kNegate:      return [](double x) { return -x; };
    case kSign:        return [](double x) { return static_cast<double>((x > 0) - (x < 0)); };
    case kSquare:      return [](double x) { return x * x; };
    case kCeil:        return [](double x) { return std::ceil(x); };
    case kFloor:       return [](double x) { return std::floor(x); };
    case kRoundToEven: return [](double x) { return std::nearbyint(x); };
    case kRoundAway:   return [](double x) { return std::round(x); };
    case kTruncate:    return [](double x) { return std::trunc(x); };
    case kCos:         return [](double x) { return std::cos(x); };
    case kErf:         return [](double x) { return std::erf(x); };
    case kExp:         return [](double x) { return std::exp(x); };
    case kLog:         return [](double x) { return std::log(x); };
    case kLogistic:    return [](double x) { return 1 / (1 + std::exp(-x)); };
    case kRsqrt:       return [](double x) { return 1 / std::sqrt(x); };
    case kSin:         return [](double x) { return std::sin(x); };
    case kSqrt:        return [](double x) { return std::sqrt(x); };
    case kTanh:        return [](double x) { return std::tanh(x); };
    default:           return nullptr;
  }
}

IntFunction OnInts(UnaryOp op, DType dtype) {
  using enum UnaryOp;
  if (op == kNot && dtype == DType::kBool) return [](int64_t x) { return 1 - x; };
  switch (op) {
    case kAbs:    return [](int64_t x) { return x < 0 ? WrappingSubtract(0, x) : x; };
    case kNegate: return [](int64_t x) { return WrappingSubtract(0, x); };
    case kSign:   return [](int64_t x) { return std::clamp<int64_t>(x, -1, 1); };
    case kSquare: return [](int64_t x) { return WrappingMultiply(x, x); };
    case kNot:    return [](int64_t x) { return ~x; };
    case kCeil: case kFloor: case kRoundToEven: case kRoundAway: case kTruncate:
      return [](int64_t x) { return x; };
    default:      return nullptr;
  }
}
// clang-format on

template <typename Number>
Number WithSignOf(Number divisor, Number remainder) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

// The most negative integer would trap when divided by -1.
int64_t Quotient(int64_t a, int64_t b) { return b == -1 ? WrappingSubtract(0, a) : a / b; }
int64_t Remainder(int64_t a, int64_t b) { return b == -1 ? 0 : a % b; }

int64_t FloorQuotient(int64_t a, int64_t b) {
  return Quotient(a, b) - (Remainder(a, b) != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

int64_t Power(int64_t base, int64_t exponent) {
  int64_t power = 1;
  for (; exponent > 0; exponent /= 2, base = WrappingMultiply(base, base)) {
    if (exponent % 2 == 1) power = WrappingMultiply(power, base);
  }
  return power;
}

int64_t SquaredDifference(int64_t a, int64_t b) { return Power(WrappingSubtract(a, b), 2); }

// clang-format off
FloatOperator OnFloats(BinaryOp op) {
  using enum BinaryOp;
  switch (op) {
    case kAdd:         return [](double a, double b) { return a + b; };
    case kSubtract:    return [](double a, double b) { return a - b; };
    case kMultiply:    return [](double a, double b) { return a * b; };
    case kDivide:      return [](double a, double b) { return a / b; };
    case kModulo:      return [](double a, double b) { return std::fmod(a, b); };
    case kFloorDivide: return [](double a, double b) { return std::floor(a / b); };
    case kFloorModulo: return [](double a, double b) { return WithSignOf(b, std::fmod(a, b)); };
    case kMaximum:     return [](double a, double b) { return a > b ? a : b; };
    case kMinimum:     return [](double a, double b) { return a < b ? a : b; };
    case kPower:       return [](double a, double b) { return std::pow(a, b); };
    case kAtan2:       return [](double a, double b) { return std::atan2(a, b); };
    case kSquaredDifference: return [](double a, double b) { return (a - b) * (a - b); };
    default:           return nullptr;
  }
}

IntOperator OnInts(BinaryOp op) {
  using enum BinaryOp;
  switch (op) {
    case kAdd:         return WrappingAdd;
    case kSubtract:    return WrappingSubtract;
    case kMultiply:    return WrappingMultiply;
    case kDivide:      return Quotient;
    case kModulo:      return Remainder;
    case kFloorDivide: return FloorQuotient;
    case kFloorModulo: return [](int64_t a, int64_t b) { return WithSignOf(b, Remainder(a, b)); };
    case kMaximum:     return [](int64_t a, int64_t b) { return std::max(a, b); };
    case kMinimum:     return [](int64_t a, int64_t b) { return std::min(a, b); };
    case kPower:       return Power;
    case kAnd:         return [](int64_t a, int64_t b) { return a & b; };
    case kOr:          return [](int64_t a, int64_t b) { return a | b; };
    case kXor:         return [](int64_t a, int64_t b) { return a ^ b; };
    case kShiftLeft:   return [](int64_t a, int64_t b) { return a << b; };
    case kShiftRight:  return [](int64_t a, int64_t b) { return a >> b; };
    case kSquaredDifference: return SquaredDifference;
    default:           return nullptr;
  }
}

bool Holds(Comparison comparison, std::partial_ordering order) {
  switch (comparison) {
    case Comparison::kEqual:     return std::is_eq(order);
    case Comparison::kNotEqual:  return std::is_neq(order);
    case Comparison::kLess:      return std::is_lt(order);
    case Comparison::kLessEqual: return std::is_lteq(order);
    case Comparison::kGreater:   return std::is_gt(order);
    default:                     return std::is_gteq(order);
  }
}
// clang-format on

template <typename Element>
std::vector<uint8_t> CompareAll(Comparison comparison, const std::vector<Element>& a,
                                const std::vector<Element>& b) {
  std::vector<uint8_t> flags(a.size());
  for (size_t i = 0; i < a.size(); ++i) flags[i] = Holds(comparison, a[i] <=> b[i]);
  return flags;
}

absl::StatusOr<Tensor> BinaryOnInts(BinaryOp op, const Tensor& a, const Tensor& b) {
  using enum BinaryOp;
  const IntOperator f = OnInts(op);
  if (f == nullptr) return NotDefinedOn(a.dtype());
  const bool divides = op == kDivide || op == kModulo || op == kFloorDivide || op == kFloorModulo;
  const bool shifts = op == kShiftLeft || op == kShiftRight;
  const int64_t widest_shift = BitWidth(a.dtype()) - 1;
  const char* fault = nullptr;
  auto result = ZipInts(a, b, a.dtype(), [&](int64_t x, int64_t y) {
    if (divides && y == 0) fault = "division by zero";
    if (op == kPower && y < 0) fault = "an integer is raised to a negative power";
    if (fault != nullptr) return x;
    return f(x, shifts ? std::clamp<int64_t>(y, 0, widest_shift) : y);
  });
  if (fault != nullptr) return Invalid(fault);
  return result;
}

absl::StatusOr<Tensor> OnUnquantized(BinaryOp op, const Tensor& a, const Tensor& b) {
  if (!a.type().is_quantized() && !b.type().is_quantized()) return Binary(op, a, b);
  return Invalid("the operands must not be quantized");
}

}  // namespace

absl::StatusOr<Tensor> MapFloats(const Tensor& x, absl::FunctionRef<double(double)> f) {
  GRAFT_RETURN_IF_ERROR(CheckKind(x, IsFloat));
  std::vector<double> numbers = Doubles(x);
  for (double& number : numbers) number = f(number);
  return StoreDoubles(Type(x.dtype(), x.shape()), numbers);
}

absl::StatusOr<Tensor> ZipFloats(const Tensor& a, const Tensor& b,
                                 absl::FunctionRef<double(double, double)> f) {
  GRAFT_RETURN_IF_ERROR(CheckKind(a, IsFloat));
  GRAFT_RETURN_IF_ERROR(CheckKind(b, IsFloat));
  GRAFT_ASSIGN_OR_RETURN(const auto both, Aligned(a, b));
  std::vector<double> numbers = Doubles(both.first);
  const std::vector<double> others = Doubles(both.second);
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = f(numbers[i], others[i]);
  return StoreDoubles(Type(a.dtype(), both.first.shape()), numbers);
}

absl::StatusOr<Tensor> MapInts(const Tensor& x, DType result,
                               absl::FunctionRef<int64_t(int64_t)> f) {
  GRAFT_RETURN_IF_ERROR(CheckKind(x, HoldsInts));
  GRAFT_RETURN_IF_ERROR(CheckFitsInt64(x));
  if (!HoldsInts(result)) return NotDefinedOn(result);
  std::vector<int64_t> ints = Ints(x);
  if (BitWidth(x.dtype()) <= 16 && ints.size() >> BitWidth(x.dtype()) != 0) {
    const IntRange range = RangeOf(x.dtype());
    std::vector<int64_t> table;
    for (int64_t element = range.min; element <= range.max; ++element) table.push_back(f(element));
    for (int64_t& element : ints) element = table[element - range.min];
  } else {
    for (int64_t& element : ints) element = f(element);
  }
  return StoreInts(Type(result, x.shape()), ints);
}

absl::StatusOr<Tensor> ZipInts(const Tensor& a, const Tensor& b, DType result,
                               absl::FunctionRef<int64_t(int64_t, int64_t)> f) {
  for (const Tensor* x : {&a, &b}) {
    GRAFT_RETURN_IF_ERROR(CheckKind(*x, HoldsInts));
    GRAFT_RETURN_IF_ERROR(CheckFitsInt64(*x));
  }
  if (!HoldsInts(result)) return NotDefinedOn(result);
  GRAFT_ASSIGN_OR_RETURN(const auto both, Aligned(a, b));
  std::vector<int64_t> ints = Ints(both.first);
  const std::vector<int64_t> others = Ints(both.second);
  for (size_t i = 0; i < ints.size(); ++i) ints[i] = f(ints[i], others[i]);
  return StoreInts(Type(result, both.first.shape()), ints);
}

absl::StatusOr<Tensor> Unary(UnaryOp op, const Tensor& x) {
  if (IsFloat(x.dtype()) && OnFloats(op) != nullptr) return MapFloats(x, OnFloats(op));
  const IntFunction f = OnInts(op, x.dtype());
  if (f == nullptr) return NotDefinedOn(x.dtype());
  return MapInts(x, x.dtype(), f);
}

absl::StatusOr<Tensor> Binary(BinaryOp op, const Tensor& a, const Tensor& b) {
  GRAFT_RETURN_IF_ERROR(CheckSameDType(a, b));
  if (IsFloat(a.dtype()) && OnFloats(op) != nullptr) return ZipFloats(a, b, OnFloats(op));
  return BinaryOnInts(op, a, b);
}

absl::StatusOr<Tensor> Add(const Tensor& a, const Tensor& b) {
  return OnUnquantized(BinaryOp::kAdd, a, b);
}

absl::StatusOr<Tensor> Multiply(const Tensor& a, const Tensor& b) {
  return OnUnquantized(BinaryOp::kMultiply, a, b);
}

absl::StatusOr<Tensor> CompareElements(Comparison comparison, const Tensor& a, const Tensor& b) {
  GRAFT_RETURN_IF_ERROR(CheckSameDType(a, b));
  if (HoldsInts(a.dtype())) {
    return ZipInts(a, b, DType::kBool,
                   [&](int64_t x, int64_t y) { return Holds(comparison, x <=> y); });
  }
  if (!IsFloat(a.dtype()) && a.dtype() != DType::kString) return NotDefinedOn(a.dtype());
  GRAFT_ASSIGN_OR_RETURN(const auto both, Aligned(a, b));
  const auto& [x, y] = both;
  return Tensor::Adopt(Type(DType::kBool, x.shape()),
                       IsFloat(a.dtype()) ? CompareAll(comparison, Doubles(x), Doubles(y))
                                          : CompareAll(comparison, *x.ToStrings(), *y.ToStrings()));
}

absl::StatusOr<Tensor> Clamp(const Tensor& x, double low, double high) {
  if (IsFloat(x.dtype())) {
    return MapFloats(x, [&](double number) { return std::min(std::max(number, low), high); });
  }
  // Storing saturates infinite bounds.
  const Tensor bounds = Tensor::FromDoubles(Type(DType::kInt64, {2}), std::vector{low, high});
  const std::span<const int64_t> limits = bounds.elements<int64_t>();
  return MapInts(x, x.dtype(), [&](int64_t element) {
    return std::min(std::max(element, limits[0]), limits[1]);
  });
}

}  // namespace graft::eval
