// The type of a value: element type, shape, quantization, and data of the host's.
//
// Types are plain values that need no context. A graph stores each distinct type once.
// There is no tuple or function type.

#ifndef GRAFT_IR_TYPE_H_
#define GRAFT_IR_TYPE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"

#pragma GCC visibility push(default)
namespace graft {

enum class DType : uint8_t {
  kUnknown,
  kBool,
  kInt2,
  kInt4,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt4,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat8E4M3,
  kFloat8E5M2,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
  kString,
  kResource,
  kVariant,
};

// The spelling in the text form: "f32", "i8", "bool".
std::string_view DTypeName(DType dtype);
std::optional<DType> ParseDType(std::string_view name);
// Bits per element, or 0 for a type without a fixed width.
int BitWidth(DType dtype);
bool IsInteger(DType dtype);
bool IsUnsigned(DType dtype);
bool IsFloat(DType dtype);

// A dimension, or an element count, that is not known before the graph runs.
inline constexpr int64_t kDynamic = -1;

using Dims = absl::InlinedVector<int64_t, 6>;

class Shape {
 public:
  Shape() = default;  // A scalar.
  Shape(std::initializer_list<int64_t> dims) : dims_(dims) {}
  Shape(Dims dims) : dims_(std::move(dims)) {}
  explicit Shape(std::span<const int64_t> dims) : dims_(dims.begin(), dims.end()) {}
  static Shape Unranked();

  bool has_rank() const { return has_rank_; }
  // -1 if the rank is unknown.
  int rank() const { return has_rank_ ? static_cast<int>(dims_.size()) : -1; }
  const Dims& dims() const { return dims_; }
  // A negative axis counts from the end. An axis that the shape lacks gives kDynamic.
  int64_t operator[](int64_t axis) const {
    if (axis < 0) axis += std::ssize(dims_);
    return axis >= 0 && axis < std::ssize(dims_) ? dims_[axis] : kDynamic;
  }
  [[gnu::pure]] bool is_static() const;
  // kDynamic unless the shape is static and the count fits in 56 bits.
  [[gnu::pure]] int64_t num_elements() const;

  friend bool operator==(const Shape& a, const Shape& b) {
    // For so few dimensions a loop beats a call of memcmp.
    return a.has_rank_ == b.has_rank_ && std::ranges::equal(a.dims_, b.dims_, std::equal_to());
  }

 private:
  Dims dims_;
  bool has_rank_ = true;
};

// real = scale * (stored - zero_point), with one pair for the tensor or one per slice of `axis`.
struct Quantization {
  std::vector<float> scales;
  std::vector<int64_t> zero_points;
  int axis = 0;

  static Quantization PerTensor(float scale, int64_t zero_point);
  bool is_per_tensor() const { return scales.size() == 1; }

  // Scales compare by their bits.
  friend __attribute__((visibility("default"))) bool operator==(const Quantization& a,
                                                                const Quantization& b);
};

class Type {
 public:
  Type() : shape_(Shape::Unranked()) {}  // Nothing is known.
  Type(DType dtype, Shape shape);
  Type(DType dtype, Shape shape, Quantization quantization);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return shape_.rank(); }
  // Null if the type is not quantized.
  const Quantization* quantization() const {
    return is_quantized_ ? &extras_->quantization : nullptr;
  }
  bool is_quantized() const { return is_quantized_; }
  // Any bytes, such as the name of a layout or a memory space. Graft only compares them, and passes
  // them on as it does quantization.
  std::string_view host_data() const {
    return extras_ != nullptr ? std::string_view(extras_->host_data) : std::string_view();
  }

  Type WithShape(Shape shape) const;
  Type WithQuantization(Quantization quantization) const;
  Type WithQuantizationOf(const Type& other) const;
  Type WithHostData(std::string_view host_data) const;

  // The bytes of a dense tensor of this type, or kDynamic if the type does not fix them.
  int64_t byte_size() const;
  size_t Hash() const;

  friend __attribute__((visibility("default"))) bool operator==(const Type& a, const Type& b);

 private:
  struct Extras {
    Quantization quantization;
    std::string host_data;
  };

  Type(DType dtype, Shape shape, Quantization quantization, std::string_view host_data);

  Shape shape_;
  std::shared_ptr<const Extras> extras_;  // Null if there are none.
  DType dtype_ = DType::kUnknown;
  bool is_quantized_ = false;
};

using Types = absl::InlinedVector<Type, 1>;

// Whether all but the shapes are equal, so that equal bytes mean equal numbers.
bool SameElements(const Type& a, const Type& b);

// All that `a` and `b` say together, or nothing if they contradict each other.
std::optional<Shape> Unify(const Shape& a, const Shape& b);
std::optional<Type> Unify(const Type& a, const Type& b);

// The result of broadcasting as in NumPy, or nothing if the shapes cannot be broadcast.
std::optional<Shape> Broadcast(const Shape& a, const Shape& b);

std::string ToString(const Shape& shape);  // [1,?,3] or [*]
std::string ToString(const Type& type);    // f32[1,?,3], i8[4]<0.5:-128> or f32[4]#"sram"

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_IR_TYPE_H_
