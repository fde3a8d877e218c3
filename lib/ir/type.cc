#include "graft/ir/type.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <tuple>

#include "absl/hash/hash.h"
#include "absl/strings/str_join.h"
#include "lib/ir/spelling.h"
#include "lib/support/strings.h"

namespace graft {
namespace {

struct DTypeFacts {
  std::string_view name;
  int bits;
};

// In the order of the enumeration.
constexpr auto kDTypes = std::to_array<DTypeFacts>({
    {"unknown", 0}, {"bool", 8},   {"i2", 2},     {"i4", 4},     {"i8", 8},       {"i16", 16},
    {"i32", 32},    {"i64", 64},   {"u4", 4},     {"u8", 8},     {"u16", 16},     {"u32", 32},
    {"u64", 64},    {"f8e4m3", 8}, {"f8e5m2", 8}, {"f16", 16},   {"bf16", 16},    {"f32", 32},
    {"f64", 64},    {"c64", 64},   {"c128", 128}, {"string", 0}, {"resource", 0}, {"variant", 0},
});
static_assert(kDTypes.size() == static_cast<size_t>(DType::kVariant) + 1);

bool SameQuantization(const Quantization* a, const Quantization* b) {
  return a == b || (a != nullptr && b != nullptr && *a == *b);
}

std::string ToString(const Quantization& quantization) {
  std::string text = "<";
  if (quantization.scales.size() > 1) Append(text, "axis ", quantization.axis, ", ");
  for (size_t i = 0; i < quantization.scales.size(); ++i) {
    const int64_t zero = i < quantization.zero_points.size() ? quantization.zero_points[i] : 0;
    Append(text, i == 0 ? "" : ", ", internal::Shortest(quantization.scales[i]), ":", zero);
  }
  return text + ">";
}

}  // namespace

std::string_view DTypeName(DType dtype) { return kDTypes[static_cast<size_t>(dtype)].name; }

std::optional<DType> ParseDType(std::string_view name) {
  const auto* found = std::ranges::find(kDTypes, name, &DTypeFacts::name);
  if (found == kDTypes.end()) return std::nullopt;
  return static_cast<DType>(found - kDTypes.begin());
}

int BitWidth(DType dtype) { return kDTypes[static_cast<size_t>(dtype)].bits; }
bool IsInteger(DType dtype) { return dtype >= DType::kInt2 && dtype <= DType::kUInt64; }
bool IsUnsigned(DType dtype) { return dtype >= DType::kUInt4 && dtype <= DType::kUInt64; }
bool IsFloat(DType dtype) { return dtype >= DType::kFloat8E4M3 && dtype <= DType::kFloat64; }

Shape Shape::Unranked() {
  Shape shape;
  shape.has_rank_ = false;
  return shape;
}

bool Shape::is_static() const {
  return has_rank_ && std::ranges::all_of(dims_, [](int64_t dim) { return dim >= 0; });
}

int64_t Shape::num_elements() const {
  if (!has_rank_) return kDynamic;
  constexpr int64_t kTooMany = int64_t{1} << 56;
  int64_t count = 1;
  for (const int64_t dim : dims_) {
    if (dim < 0) return kDynamic;
    if (__builtin_mul_overflow(count, dim, &count)) count = kTooMany;  // A later 0 still counts.
  }
  return count < kTooMany ? count : kDynamic;
}

Quantization Quantization::PerTensor(float scale, int64_t zero_point) {
  return {.scales = {scale}, .zero_points = {zero_point}};
}

bool operator==(const Quantization& a, const Quantization& b) {
  return std::ranges::equal(std::as_bytes(std::span(a.scales)),
                            std::as_bytes(std::span(b.scales))) &&
         a.zero_points == b.zero_points && (a.is_per_tensor() || a.axis == b.axis);
}

// Not inline: GCC would warn hosts that moving an empty shape reads its unused part.
Type::Type(DType dtype, Shape shape) : shape_(std::move(shape)), dtype_(dtype) {}

Type::Type(DType dtype, Shape shape, Quantization quantization)
    : Type(dtype, std::move(shape), std::move(quantization), {}) {}

Type::Type(DType dtype, Shape shape, Quantization quantization, std::string_view host_data)
    : shape_(std::move(shape)), dtype_(dtype), is_quantized_(!quantization.scales.empty()) {
  if (!is_quantized_ && host_data.empty()) return;
  extras_ = std::make_shared<const Extras>(Extras{std::move(quantization), std::string(host_data)});
}

Type Type::WithShape(Shape shape) const {
  Type type(dtype_, std::move(shape));
  type.extras_ = extras_;
  type.is_quantized_ = is_quantized_;
  return type;
}

Type Type::WithQuantization(Quantization quantization) const {
  return {dtype_, shape_, std::move(quantization), host_data()};
}

Type Type::WithQuantizationOf(const Type& other) const {
  if (host_data() != other.host_data()) {
    return WithQuantization(other.is_quantized_ ? *other.quantization() : Quantization());
  }
  Type type = other.WithShape(shape_);
  type.dtype_ = dtype_;
  return type;
}

Type Type::WithHostData(std::string_view host_data) const {
  return {dtype_, shape_, is_quantized_ ? *quantization() : Quantization(), host_data};
}

int64_t Type::byte_size() const {
  const int64_t count = shape_.num_elements();
  const int bits = BitWidth(dtype_);
  if (count == kDynamic || bits == 0) return kDynamic;
  return bits >= 8 ? count * (bits / 8) : ((count * bits) + 7) / 8;
}

size_t Type::Hash() const {
  auto hash = static_cast<uint64_t>(dtype_);
  const auto add = [&](uint64_t number) {
    hash = (std::rotl(hash, 5) ^ number) * 0x9E3779B97F4A7C15;
  };
  for (const int64_t dim : shape_.dims()) add(dim);
  if (extras_ != nullptr) {
    const auto& [scales, zero_points, axis] = extras_->quantization;
    add(absl::HashOf(absl::string_view(reinterpret_cast<const char*>(scales.data()),
                                       scales.size() * sizeof(float))));
    // Zero points that differ by channel are rare.
    if (!zero_points.empty()) add(zero_points[0]);
    if (!extras_->host_data.empty()) add(absl::HashOf(extras_->host_data));
  }
  return absl::HashOf(hash);
}

bool operator==(const Type& a, const Type& b) {
  return a.dtype_ == b.dtype_ && a.shape_ == b.shape_ &&
         (a.extras_ == b.extras_ || SameElements(a, b));
}

bool SameElements(const Type& a, const Type& b) {
  return a.dtype() == b.dtype() && SameQuantization(a.quantization(), b.quantization()) &&
         a.host_data() == b.host_data();
}

std::optional<Shape> Unify(const Shape& a, const Shape& b) {
  if (!a.has_rank()) return b;
  if (!b.has_rank()) return a;
  if (a.rank() != b.rank()) return std::nullopt;
  Dims dims = a.dims();
  for (int i = 0; i < a.rank(); ++i) {
    if (dims[i] == kDynamic) dims[i] = b[i];
    if (b[i] != kDynamic && b[i] != dims[i]) return std::nullopt;
  }
  return dims;
}

std::optional<Type> Unify(const Type& a, const Type& b) {
  std::optional<Shape> shape = Unify(a.shape(), b.shape());
  const DType dtype = a.dtype() == DType::kUnknown ? b.dtype() : a.dtype();
  if (!shape || (b.dtype() != DType::kUnknown && b.dtype() != dtype)) return std::nullopt;
  if (a.is_quantized() && b.is_quantized() && *a.quantization() != *b.quantization()) {
    return std::nullopt;
  }
  Type both = Type(dtype, *std::move(shape)).WithQuantizationOf(a.is_quantized() ? a : b);
  if (a.host_data().empty() && b.host_data().empty()) return both;
  const std::string_view data = a.host_data().empty() ? b.host_data() : a.host_data();
  if (!b.host_data().empty() && b.host_data() != data) return std::nullopt;
  return both.WithHostData(data);
}

std::optional<Shape> Broadcast(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return Shape::Unranked();
  const int rank = std::max(a.rank(), b.rank());
  Dims dims(rank);
  for (int back = 1; back <= rank; ++back) {
    const int64_t x = back <= a.rank() ? a[-back] : 1;
    const int64_t y = back <= b.rank() ? b[-back] : 1;
    if (x != y && x != 1 && y != 1 && x >= 0 && y >= 0) return std::nullopt;
    // Of two different symbols, either may be 1.
    dims[rank - back] = x == 1 ? y : y == 1 || x == y ? x : std::max({x, y, kDynamic});
  }
  return dims;
}

std::string ToString(const Shape& shape) {
  if (!shape.has_rank()) return "[*]";
  const auto spell = [](std::string* out, int64_t dim) {
    *out += dim == kDynamic ? "?" : Cat(dim);
  };
  return Cat("[", absl::StrJoin(shape.dims(), ",", spell), "]");
}

std::string ToString(const Type& type) {
  return Cat(DTypeName(type.dtype()), ToString(type.shape()),
             type.is_quantized() ? ToString(*type.quantization()) : "",
             type.host_data().empty() ? "" : "#" + internal::Quoted(type.host_data()));
}

}  // namespace graft
