#include "lib/tflite/ops/operands.h"

#include <algorithm>
#include <array>
#include <utility>

#include "graft/ir/limits.h"
#include "graft/ir/status.h"
#include "lib/support/strings.h"

namespace graft::tflite {
namespace {

// The sizes of a SPLIT_V are the longest list of parameters.
constexpr int64_t kMaxParameters = 1 << 16;

}  // namespace

absl::StatusOr<std::optional<MaybeInts>> ElementsOf(const OpCall& call, int operand) {
  GRAFT_RETURN_IF_ERROR(CheckIndices(call, operand));
  const int64_t count = call.type(operand).shape().num_elements();
  if (count == kDynamic || count > kMaxParameters) return std::nullopt;
  MaybeInts elements(count);
  const Tensor* whole = call.value(operand);
  const Tensor* source = whole != nullptr ? whole : call.operands[operand].partial_value;
  const auto ints = source != nullptr ? source->ToInts() : std::nullopt;
  if (!ints || std::ssize(*ints) != count) return elements;
  for (int64_t i = 0; i < count; ++i) {
    if (whole != nullptr || (*ints)[i] != OpCall::kUnknownElement) elements[i] = (*ints)[i];
  }
  return elements;
}

absl::StatusOr<MaybeInts> ElementsOf(const OpCall& call, int operand, int64_t count) {
  const int64_t actual = call.type(operand).shape().num_elements();
  if (actual != kDynamic && actual != count) {
    return Invalid("operand ", operand, " has ", actual, " elements, not ", count);
  }
  GRAFT_ASSIGN_OR_RETURN(std::optional<MaybeInts> elements, ElementsOf(call, operand));
  return std::move(elements).value_or(MaybeInts(count));
}

absl::StatusOr<MaybeInt> ScalarOf(const OpCall& call, int operand) {
  GRAFT_ASSIGN_OR_RETURN(const MaybeInts elements, ElementsOf(call, operand, 1));
  return elements[0];
}

absl::StatusOr<Shape> ShapeIn(const OpCall& call, int operand) {
  GRAFT_ASSIGN_OR_RETURN(const std::optional<MaybeInts> sizes, ElementsOf(call, operand));
  if (!sizes) return Shape::Unranked();
  if (sizes->size() > kMaxRank) return Invalid("a shape has more than ", kMaxRank, " axes");
  Dims dims;
  for (const MaybeInt size : *sizes) {
    GRAFT_ASSIGN_OR_RETURN(dims.emplace_back(), SizeIn(size));
  }
  return Shape(dims);
}

absl::StatusOr<int64_t> SizeIn(MaybeInt size) {
  if (size && *size < 0) return Invalid("a size cannot be ", *size);
  return size.value_or(kDynamic);
}

absl::StatusOr<Dims> DimsOf(const OpCall& call, int operand, int rank) {
  const Shape& shape = call.type(operand).shape();
  if (!shape.has_rank()) return Dims(rank, kDynamic);
  if (shape.rank() == rank) return shape.dims();
  return Invalid("operand ", operand, " is ", ToString(shape), ", but must have rank ", rank);
}

absl::Status CheckMinRank(const OpCall& call, int operand, int rank) {
  const Shape& shape = call.type(operand).shape();
  if (!shape.has_rank() || shape.rank() >= rank) return absl::OkStatus();
  return Invalid("operand ", operand, " is ", ToString(shape), ", but needs rank ", rank,
                 " or more");
}

absl::Status CheckDType(const OpCall& call, int operand, std::initializer_list<DType> allowed) {
  const DType dtype = call.type(operand).dtype();
  if (dtype == DType::kUnknown || std::ranges::count(allowed, dtype) != 0) return absl::OkStatus();
  return Invalid("operand ", operand, " cannot be ", DTypeName(dtype));
}

absl::Status CheckIndices(const OpCall& call, int operand) {
  return CheckDType(call, operand, {DType::kInt16, DType::kInt32, DType::kInt64});
}

absl::StatusOr<DType> CommonDType(const OpCall& call, int first, int last) {
  DType common = DType::kUnknown;
  for (int i = first; i <= last; ++i) {
    const DType dtype = call.type(i).dtype();
    if (common == DType::kUnknown) common = dtype;
    if (dtype == DType::kUnknown || dtype == common) continue;
    return Invalid("the operands are ", DTypeName(common), " and ", DTypeName(dtype));
  }
  return common;
}

DType StatedDType(const OpCall& call, DType fallback, int result) {
  const bool is_stated =
      result < std::ssize(call.results) && call.results[result].dtype() != DType::kUnknown;
  return is_stated ? call.results[result].dtype() : fallback;
}

DType ProductDType(const OpCall& call, int operand) {
  const Type& type = call.type(operand);
  const bool may_differ =
      type.is_quantized() && IsInteger(type.dtype()) && IsInteger(StatedDType(call));
  return may_differ ? StatedDType(call) : type.dtype();
}

DType DTypeAttr(const OpCall& call, std::string_view key) {
  using enum DType;
  // clang-format off
  static constexpr auto kNames = std::to_array<std::pair<std::string_view, DType>>({
      {"BOOL", kBool},       {"INT4", kInt4},       {"INT8", kInt8},       {"INT16", kInt16},
      {"INT32", kInt32},     {"INT64", kInt64},     {"UINT8", kUInt8},     {"UINT16", kUInt16},
      {"UINT32", kUInt32},   {"UINT64", kUInt64},   {"FLOAT16", kFloat16}, {"BFLOAT16", kBFloat16},
      {"FLOAT32", kFloat32}, {"FLOAT64", kFloat64}, {"COMPLEX64", kComplex64}});
  // clang-format on
  for (const auto& [name, dtype] : kNames) {
    if (name == call.attr(key).as_string()) return dtype;
  }
  return kUnknown;
}

absl::StatusOr<Type> Copied(const OpCall& call, int first, int last, const Shape& shape) {
  GRAFT_ASSIGN_OR_RETURN(const DType dtype, CommonDType(call, first, last));
  const Type& type = call.type(first);
  bool keeps = type.is_quantized() && type.quantization()->is_per_tensor();
  for (int i = first + 1; keeps && i <= last; ++i) keeps = SameElements(type, call.type(i));
  return keeps ? type.WithShape(shape) : Type(dtype, shape);
}

absl::StatusOr<int64_t> Agree(int64_t a, int64_t b, std::string_view what) {
  if (a == kDynamic || a == b) return b;
  if (b == kDynamic) return a;
  return Invalid(what, " are both ", a, " and ", b);
}

absl::StatusOr<Shape> Agree(const Shape& a, const Shape& b) {
  if (std::optional<Shape> shape = Unify(a, b)) return *std::move(shape);
  return Invalid("the shapes ", ToString(a), " and ", ToString(b), " differ");
}

absl::StatusOr<Shape> Broadcasted(const Shape& a, const Shape& b) {
  if (std::optional<Shape> shape = Broadcast(a, b)) return *std::move(shape);
  return Invalid("cannot broadcast ", ToString(a), " and ", ToString(b));
}

int64_t Plus(int64_t a, int64_t b) {
  int64_t sum = 0;
  return a < 0 || b < 0 || __builtin_add_overflow(a, b, &sum) ? kDynamic : sum;
}

int64_t Times(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t product = 0;
  return a < 0 || b < 0 || __builtin_mul_overflow(a, b, &product) ? kDynamic : product;
}

absl::StatusOr<int64_t> DivideExactly(int64_t dim, int64_t divisor) {
  if (dim == kDynamic || divisor == kDynamic) return kDynamic;
  if (divisor <= 0 || dim % divisor != 0) return Invalid(dim, " is no multiple of ", divisor);
  return dim / divisor;
}

Shape OfRank(int64_t rank) {
  return rank < 0 || rank > kMaxRank ? Shape::Unranked() : Shape(Dims(rank, kDynamic));
}

}  // namespace graft::tflite
