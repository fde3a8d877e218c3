// An immutable array of elements in row-major order, cheap to copy and safe to share.
//
// A tensor owns its bytes or views someone else's, such as a mapped file, and then keeps their
// owner alive. Elements narrower than a byte are packed, lowest bits first. Strings are an int32
// count, count + 1 int32 offsets from the start of the bytes, and then the characters.

#ifndef GRAFT_IR_TENSOR_H_
#define GRAFT_IR_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graft/ir/type.h"

#pragma GCC visibility push(default)
namespace graft {

// The element type that a C++ type stands for.
template <typename T>
inline constexpr DType kDTypeOf = DType::kUnknown;
// clang-format off
template <> inline constexpr DType kDTypeOf<bool> = DType::kBool;
template <> inline constexpr DType kDTypeOf<int8_t> = DType::kInt8;
template <> inline constexpr DType kDTypeOf<int16_t> = DType::kInt16;
template <> inline constexpr DType kDTypeOf<int32_t> = DType::kInt32;
template <> inline constexpr DType kDTypeOf<int64_t> = DType::kInt64;
template <> inline constexpr DType kDTypeOf<uint8_t> = DType::kUInt8;
template <> inline constexpr DType kDTypeOf<uint16_t> = DType::kUInt16;
template <> inline constexpr DType kDTypeOf<uint32_t> = DType::kUInt32;
template <> inline constexpr DType kDTypeOf<uint64_t> = DType::kUInt64;
template <> inline constexpr DType kDTypeOf<float> = DType::kFloat32;
template <> inline constexpr DType kDTypeOf<double> = DType::kFloat64;
// clang-format on

namespace internal {
// A `std::optional` that, as a temporary, hands over its list and not a reference into itself. So
// `for (auto size : *tensor.ToInts())` reads a list that is still there.
template <typename List>
class OptionalList : public std::optional<List> {
  using Base = std::optional<List>;

 public:
  using Base::Base;
  using Base::operator=;

  const List& operator*() const& { return Base::operator*(); }
  List& operator*() & { return Base::operator*(); }
  List operator*() && { return std::move(Base::operator*()); }
  const List& value() const& { return Base::value(); }
  List& value() & { return Base::value(); }
  List value() && { return std::move(Base::value()); }

  // The standard's comparisons would take a derived class for the optional's content.
  friend bool operator==(const OptionalList& a, const OptionalList& b) { return a.Equals(b); }
  friend bool operator==(const OptionalList& a, const Base& b) { return a.Equals(b); }
  friend bool operator!=(const OptionalList& a, const OptionalList& b) { return !a.Equals(b); }
  friend bool operator!=(const OptionalList& a, const Base& b) { return !a.Equals(b); }
  friend bool operator==(const Base& a, const OptionalList& b) { return b.Equals(a); }
  friend bool operator!=(const Base& a, const OptionalList& b) { return !b.Equals(a); }

 private:
  bool Equals(const Base& other) const { return static_cast<const Base&>(*this) == other; }
};
}  // namespace internal

class Tensor {
 public:
  // No tensor: an opaque one of unknown type.
  Tensor() = default;

  // Views `bytes`, which `owner` keeps valid. Bytes that are not aligned for the element type are
  // copied. A size that does not fit the type is found by `is_well_formed` and by `Verify`.
  static Tensor View(Type type, std::span<const std::byte> bytes,
                     std::shared_ptr<const void> owner);
  // The same for a file that does not align its data. Only `elements` then makes a copy, once, and
  // `bytes` may lie anywhere.
  static Tensor ViewUnaligned(Type type, std::span<const std::byte> bytes,
                              std::shared_ptr<const void> owner);
  static Tensor Copy(Type type, std::span<const std::byte> bytes);
  // Takes over the memory of `elements`, which hold the stored form of `type`.
  template <typename T>
  static Tensor Adopt(Type type, std::vector<T> elements) {
    auto owner = std::make_shared<const std::vector<T>>(std::move(elements));
    return View(std::move(type), std::as_bytes(std::span(*owner)), owner);
  }
  template <typename T>
  static Tensor Of(Shape shape, std::vector<T> elements) {
    return Adopt(Type(kDTypeOf<T>, std::move(shape)), std::move(elements));
  }
  template <typename T>
  static Tensor Scalar(T element) {
    return Copy(Type(kDTypeOf<T>, {}), std::as_bytes(std::span(&element, 1)));
  }
  // Stores each number as the nearest element of `type`, saturating integers. Quantization is not
  // applied. One number fills the whole tensor. A type without numbers gives an opaque tensor.
  static Tensor FromDoubles(Type type, std::span<const double> numbers);
  static Tensor FromInts(Type type, std::span<const int64_t> numbers);
  static Tensor FromStrings(Shape shape, std::span<const std::string_view> strings);
  // A constant whose data is not at hand. Only `label` tells it from others.
  static Tensor Opaque(Type type, std::string label);

  const Type& type() const;
  DType dtype() const { return type().dtype(); }
  const Shape& shape() const { return type().shape(); }
  int64_t num_elements() const { return shape().num_elements(); }

  bool is_opaque() const;
  std::string_view label() const;
  // Whether the tensor is opaque, or its shape is static and its bytes are what that shape takes.
  bool is_well_formed() const;

  std::span<const std::byte> bytes() const;
  // The stored elements, or none if `T` is not the element type.
  template <typename T>
  std::span<const T> elements() const {
    if (dtype() != kDTypeOf<T>) return {};
    return {reinterpret_cast<const T*>(AlignedData()), bytes().size() / sizeof(T)};
  }
  // The stored elements, widened, in a `std::optional`. Nothing if the tensor is opaque or holds
  // another kind of element.
  internal::OptionalList<std::vector<int64_t>> ToInts() const;
  internal::OptionalList<std::vector<double>> ToDoubles() const;
  internal::OptionalList<std::vector<std::string_view>> ToStrings() const;
  // Like `ToInts`, for shapes, axes and permutations: it allocates nothing for up to six.
  internal::OptionalList<Dims> ToDims() const;
  // The real number that every element stands for, with quantization applied, if there is one.
  std::optional<double> splat() const;

  // The same bytes under another type.
  Tensor WithType(Type type) const;

  // Reads every byte.
  size_t Hash() const;
  // Equal types and equal bytes, or equal labels.
  friend __attribute__((visibility("default"))) bool operator==(const Tensor& a, const Tensor& b);

 private:
  struct Data;

  const std::byte* AlignedData() const;

  std::shared_ptr<const Data> data_;
};

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_IR_TENSOR_H_
