#include "lib/eval/numbers.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "graft/ir/limits.h"
#include "graft/ir/status.h"
#include "lib/ir/verify.h"
#include "lib/support/strings.h"

namespace graft::eval {
namespace {

template <typename To, typename From>
std::vector<To> Converted(std::span<const From> elements) {
  return {elements.begin(), elements.end()};
}

template <typename Wide>
std::vector<Wide> WidenInts(const Tensor& x) {
  switch (x.dtype()) {
    case DType::kInt8:
      return Converted<Wide>(x.elements<int8_t>());
    case DType::kUInt8:
      return Converted<Wide>(x.elements<uint8_t>());
    case DType::kInt16:
      return Converted<Wide>(x.elements<int16_t>());
    case DType::kInt32:
      return Converted<Wide>(x.elements<int32_t>());
    case DType::kInt64:
      return Converted<Wide>(x.elements<int64_t>());
    case DType::kUInt64:
      return Converted<Wide>(x.elements<uint64_t>());
    default:
      break;
  }
  std::vector<Wide> wide(x.num_elements());
  const DType dtype = x.dtype();
  const std::byte* data = x.bytes().data();
  for (size_t i = 0; i < wide.size(); ++i) wide[i] = internal::LoadInt(dtype, data, i);
  return wide;
}

std::vector<uint8_t> PackBits(std::span<const int64_t> ints, unsigned width) {
  std::vector<uint8_t> bytes(((ints.size() * width) + 7) / 8);
  for (size_t i = 0; i < ints.size(); ++i) {
    bytes[i * width / 8] |= (ints[i] & ((1U << width) - 1)) << (i * width % 8);
  }
  return bytes;
}

}  // namespace

absl::Status CheckShape(const Shape& shape) {
  if (!shape.is_static()) return Invalid("the shape ", ToString(shape), " is not known");
  if (shape.rank() > kMaxRank) return Invalid("a shape has more than ", kMaxRank, " axes");
  // Empty axes count as 1, so that no product of dimensions can overflow.
  int64_t room = kMaxElements;
  for (const int64_t dim : shape.dims()) room /= std::max<int64_t>(dim, 1);
  if (room > 0) return absl::OkStatus();
  return absl::ResourceExhaustedError(Cat("the shape ", ToString(shape), " is too large"));
}

absl::Status CheckQuantization(const Type& type) { return internal::VerifyType(type); }

Tensor Raw(const Tensor& x) {
  return x.type().is_quantized() ? x.WithType(Type(x.dtype(), x.shape())) : x;
}

absl::Status CheckData(const Tensor& x) {
  if (x.is_opaque()) return Unimplemented("the data of a tensor is not at hand");
  GRAFT_RETURN_IF_ERROR(CheckShape(x.shape()));
  if (x.is_well_formed()) return absl::OkStatus();
  return Invalid(x.bytes().size(), " bytes are not a tensor of ", ToString(x.type()));
}

absl::Status CheckNumbers(const Tensor& x) {
  GRAFT_RETURN_IF_ERROR(CheckData(x));
  if (HoldsNumbers(x.dtype())) return absl::OkStatus();
  return Unimplemented("there is no arithmetic on ", DTypeName(x.dtype()));
}

absl::Status CheckSameDType(const Tensor& a, const Tensor& b) {
  if (a.dtype() == b.dtype()) return absl::OkStatus();
  return Invalid("the element types ", DTypeName(a.dtype()), " and ", DTypeName(b.dtype()),
                 " differ");
}

std::vector<int64_t> Ints(const Tensor& x) { return WidenInts<int64_t>(x); }

std::vector<float> Floats(const Tensor& x) {
  return HoldsInts(x.dtype()) ? WidenInts<float>(x) : Converted<float, double>(Doubles(x));
}

std::vector<double> Doubles(const Tensor& x) {
  if (HoldsInts(x.dtype())) return WidenInts<double>(x);
  if (x.dtype() == DType::kFloat64) return Converted<double>(x.elements<double>());
  return x.ToDoubles().value_or(std::vector<double>());
}

Tensor StoreInts(Type type, std::span<const int64_t> ints) {
  if (type.dtype() == DType::kBool) {
    std::vector<uint8_t> flags(ints.size());
    std::ranges::transform(ints, flags.begin(), [](int64_t x) { return x != 0; });
    return Tensor::Adopt(std::move(type), std::move(flags));
  }
  switch (const int width = BitWidth(type.dtype())) {
    case 8:
      return Tensor::Adopt(std::move(type), Converted<uint8_t>(ints));
    case 16:
      return Tensor::Adopt(std::move(type), Converted<uint16_t>(ints));
    case 32:
      return Tensor::Adopt(std::move(type), Converted<uint32_t>(ints));
    case 64:
      return Tensor::Copy(std::move(type), std::as_bytes(ints));
    default:
      return Tensor::Adopt(std::move(type), PackBits(ints, width));
  }
}

Tensor StoreDoubles(Type type, std::span<const double> numbers) {
  switch (type.dtype()) {
    case DType::kFloat32:
      return Tensor::Adopt(std::move(type), Converted<float>(numbers));
    case DType::kFloat64:
      return Tensor::Copy(std::move(type), std::as_bytes(numbers));
    default:
      return Tensor::FromDoubles(std::move(type), numbers);
  }
}

IntRange RangeOf(DType dtype) {
  if (dtype == DType::kBool) return {.min = 0, .max = 1};
  const int bits = std::clamp(BitWidth(dtype) - (IsUnsigned(dtype) ? 0 : 1), 0, 63);
  const int64_t max = std::numeric_limits<int64_t>::max() >> (63 - bits);
  return {.min = IsUnsigned(dtype) ? 0 : -max - 1, .max = max};
}

absl::StatusOr<int> ResolveAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) return Invalid("there is no axis ", axis, " at rank ", rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

int64_t Product(const Shape& shape, int begin, int end) {
  int64_t product = 1;
  for (int axis = begin; axis < end; ++axis) {
    if (shape[axis] < 0 || __builtin_mul_overflow(product, shape[axis], &product)) return kDynamic;
  }
  return product;
}

}  // namespace graft::eval
