#include "graft/ir/tensor.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstring>
#include <mutex>

#include "absl/hash/hash.h"
#include "lib/ir/elements.h"
#include "lib/ir/empty.h"
#include "lib/support/strings.h"

namespace graft {

struct Tensor::Data {
  struct AlignedCopy {
    std::once_flag is_made;
    std::vector<std::byte> bytes;
  };

  Type type;
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
  std::optional<std::string> label;
  // Where the bytes of a small copy lie.
  std::array<uint64_t, 4> few_bytes = {};
  // Whether the type fixes the number of bytes, and they are that many.
  bool fills_type = false;
  // Whether all elements are equal, kept as each user of a constant may ask. Used atomically.
  enum class Uniform : uint8_t { kNotKnown, kNo, kYes };
  mutable Uniform uniform = Uniform::kNotKnown;
  // Null unless the bytes are not aligned.
  std::unique_ptr<AlignedCopy> aligned = nullptr;
};

namespace {

std::string_view AsText(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

bool IsAligned(std::span<const std::byte> bytes, DType dtype) {
  const bool is_complex = dtype == DType::kComplex64 || dtype == DType::kComplex128;
  const size_t alignment = std::max(BitWidth(dtype) / (is_complex ? 16 : 8), 1);
  return reinterpret_cast<uintptr_t>(bytes.data()) % alignment == 0;
}

template <typename Number>
Tensor FromNumbers(Type type, std::span<const Number> numbers) {
  const DType dtype = type.dtype();
  const int64_t count = type.shape().num_elements();
  if (!internal::HoldsNumbers(dtype) || count == kDynamic) return Tensor::Opaque(type, "");
  const size_t stored = numbers.size() == 1 ? count : numbers.size();
  std::vector<std::byte> bytes(((stored * BitWidth(dtype)) + 7) / 8);
  for (size_t i = 0; i < stored; ++i) {
    internal::Store(dtype, bytes.data(), i, numbers[numbers.size() == 1 ? 0 : i]);
  }
  return Tensor::Adopt(std::move(type), std::move(bytes));
}

bool HasElements(const Tensor& tensor) { return !tensor.is_opaque() && tensor.is_well_formed(); }

template <typename List>
internal::OptionalList<List> WidenInts(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (!internal::HoldsInts(dtype) || !HasElements(tensor)) return std::nullopt;
  if (dtype == DType::kInt32) {
    const std::span<const int32_t> ints = tensor.elements<int32_t>();
    return internal::OptionalList<List>(std::in_place, ints.begin(), ints.end());
  }
  List ints(tensor.num_elements());
  for (size_t i = 0; i < ints.size(); ++i) {
    ints[i] = internal::LoadInt(dtype, tensor.bytes().data(), i);
    if (ints[i] < 0 && dtype == DType::kUInt64) return std::nullopt;
  }
  return ints;
}

}  // namespace

Tensor Tensor::View(Type type, std::span<const std::byte> bytes,
                    std::shared_ptr<const void> owner) {
  if (!IsAligned(bytes, type.dtype())) {
    auto copy = std::make_shared<const std::vector<std::byte>>(bytes.begin(), bytes.end());
    bytes = *copy;
    owner = std::move(copy);
  }
  return ViewUnaligned(std::move(type), bytes, std::move(owner));
}

Tensor Tensor::ViewUnaligned(Type type, std::span<const std::byte> bytes,
                             std::shared_ptr<const void> owner) {
  auto data = std::make_shared<Data>(Data{std::move(type), bytes, std::move(owner)});
  data->fills_type = data->type.byte_size() == std::ssize(bytes);
  if (!IsAligned(bytes, data->type.dtype())) data->aligned = std::make_unique<Data::AlignedCopy>();
  Tensor tensor;
  tensor.data_ = std::move(data);
  return tensor;
}

const std::byte* Tensor::AlignedData() const {
  if (!data_ || !data_->aligned) return bytes().data();
  Data::AlignedCopy& copy = *data_->aligned;
  std::call_once(copy.is_made, [&] { copy.bytes.assign(bytes().begin(), bytes().end()); });
  return copy.bytes.data();
}

Tensor Tensor::Copy(Type type, std::span<const std::byte> bytes) {
  if (bytes.size() > sizeof(Data::few_bytes)) {
    return Adopt(std::move(type), std::vector<std::byte>(bytes.begin(), bytes.end()));
  }
  auto data = std::make_shared<Data>(Data{std::move(type)});
  const auto copy = std::as_writable_bytes(std::span(data->few_bytes)).first(bytes.size());
  std::ranges::copy(bytes, copy.begin());
  data->bytes = copy;
  data->fills_type = data->type.byte_size() == std::ssize(bytes);
  Tensor tensor;
  tensor.data_ = std::move(data);
  return tensor;
}

Tensor Tensor::FromDoubles(Type type, std::span<const double> numbers) {
  return FromNumbers(std::move(type), numbers);
}

Tensor Tensor::FromInts(Type type, std::span<const int64_t> numbers) {
  return FromNumbers(std::move(type), numbers);
}

Tensor Tensor::FromStrings(Shape shape, std::span<const std::string_view> strings) {
  std::vector<int32_t> header = {static_cast<int32_t>(strings.size())};
  size_t offset = (strings.size() + 2) * sizeof(int32_t);
  header.push_back(static_cast<int32_t>(offset));
  for (const std::string_view text : strings) {
    header.push_back(static_cast<int32_t>(offset += text.size()));
  }
  std::string bytes(AsText(std::as_bytes(std::span(header))));
  for (const std::string_view text : strings) bytes += text;
  return Copy(Type(DType::kString, std::move(shape)), std::as_bytes(std::span(bytes)));
}

Tensor Tensor::Opaque(Type type, std::string label) {
  Tensor tensor;
  tensor.data_ = std::make_shared<const Data>(Data{std::move(type), {}, {}, std::move(label)});
  return tensor;
}

const Type& Tensor::type() const { return data_ ? data_->type : internal::Empty<Type>(); }
bool Tensor::is_opaque() const { return !data_ || data_->label.has_value(); }

std::string_view Tensor::label() const {
  return data_ && data_->label ? std::string_view(*data_->label) : std::string_view();
}

std::span<const std::byte> Tensor::bytes() const {
  return data_ ? data_->bytes : std::span<const std::byte>();
}

bool Tensor::is_well_formed() const {
  if (is_opaque() || data_->fills_type) return true;
  return dtype() == DType::kString ? ToStrings().has_value() : BitWidth(dtype()) == 0;
}

internal::OptionalList<std::vector<int64_t>> Tensor::ToInts() const {
  return WidenInts<std::vector<int64_t>>(*this);
}

internal::OptionalList<Dims> Tensor::ToDims() const { return WidenInts<Dims>(*this); }

internal::OptionalList<std::vector<double>> Tensor::ToDoubles() const {
  if (!internal::HoldsNumbers(dtype()) || !HasElements(*this)) return std::nullopt;
  if (const auto floats = elements<float>(); !floats.empty()) {
    return std::vector<double>(floats.begin(), floats.end());
  }
  std::vector<double> numbers(num_elements());
  for (size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = internal::LoadNumber(data_->type.dtype(), data_->bytes.data(), i);
  }
  return numbers;
}

internal::OptionalList<std::vector<std::string_view>> Tensor::ToStrings() const {
  const int64_t count = num_elements();
  const int64_t size = std::ssize(bytes());
  if (dtype() != DType::kString || is_opaque() || count == kDynamic) return std::nullopt;
  if (count == 0) return std::vector<std::string_view>();
  const auto word = [&](int64_t i) { return internal::LoadInt(DType::kInt32, bytes().data(), i); };
  if (size / 4 < count + 2 || word(0) != count) return std::nullopt;
  std::vector<std::string_view> strings;
  for (int64_t i = 1; i <= count; ++i) {
    if (word(i) < 0 || word(i) > word(i + 1) || word(i + 1) > size) return std::nullopt;
    strings.push_back(AsText(bytes()).substr(word(i), word(i + 1) - word(i)));
  }
  return strings;
}

std::optional<double> Tensor::splat() const {
  if (!internal::HoldsNumbers(dtype()) || !HasElements(*this)) return std::nullopt;
  const int64_t count = num_elements();
  if (count == 0) return std::nullopt;
  const double stored = internal::LoadNumber(dtype(), bytes().data(), 0);
  // Beyond 2^53 neighbouring integers read as one double.
  if (IsInteger(dtype()) && std::abs(stored) >= 0x1p53) return std::nullopt;
  const std::atomic_ref uniform(data_->uniform);
  if (count > 1 && uniform == Data::Uniform::kNotKnown) {
    int64_t i = 1;
    while (i < count && internal::LoadNumber(dtype(), bytes().data(), i) == stored) ++i;
    uniform = i == count ? Data::Uniform::kYes : Data::Uniform::kNo;
  }
  if (uniform == Data::Uniform::kNo) return std::nullopt;
  const Quantization* quantization = type().quantization();
  if (quantization == nullptr) return stored;
  if (quantization->zero_points.size() != quantization->scales.size()) return std::nullopt;
  const auto real = [&](size_t i) {
    return quantization->scales[i] * (stored - static_cast<double>(quantization->zero_points[i]));
  };
  for (size_t i = 1; i < quantization->scales.size(); ++i) {
    if (real(i) != real(0)) return std::nullopt;
  }
  return real(0);
}

Tensor Tensor::WithType(Type type) const {
  if (is_opaque()) return Opaque(std::move(type), std::string(label()));
  const auto view = data_->aligned ? ViewUnaligned : View;
  return view(std::move(type), data_->bytes, data_->owner ? data_->owner : data_);
}

size_t Tensor::Hash() const {
  return absl::HashOf(type().Hash(), ToAbsl(AsText(bytes())), ToAbsl(label()));
}

bool operator==(const Tensor& a, const Tensor& b) {
  if (a.data_ == b.data_) return true;
  if (a.type() != b.type() || a.is_opaque() != b.is_opaque() || a.label() != b.label())
    return false;
  const bool same_memory =
      a.bytes().data() == b.bytes().data() && a.bytes().size() == b.bytes().size();
  return same_memory || AsText(a.bytes()) == AsText(b.bytes());
}

}  // namespace graft
