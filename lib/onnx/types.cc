#include "lib/onnx/types.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graft/ir/limits.h"
#include "graft/ir/status.h"
#include "lib/onnx/keys.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

struct Elements {
  DType dtype = DType::kUnknown;
  std::string_view name = {};
  int bits = 0;
};

// By their code.
constexpr auto kElements = std::to_array<Elements>({
    {},
    {DType::kFloat32},
    {DType::kUInt8},
    {DType::kInt8},
    {DType::kUInt16},
    {DType::kInt16},
    {DType::kInt32},
    {DType::kInt64},
    {DType::kString},
    {DType::kBool},
    {DType::kFloat16},
    {DType::kFloat64},
    {DType::kUInt32},
    {DType::kUInt64},
    {DType::kComplex64},
    {DType::kComplex128},
    {DType::kBFloat16},
    {DType::kFloat8E4M3},
    {DType::kVariant, "float8e4m3fnuz", 8},
    {DType::kFloat8E5M2},
    {DType::kVariant, "float8e5m2fnuz", 8},
    {DType::kUInt4},
    {DType::kInt4},
    {DType::kVariant, "float4e2m1", 4},
    {DType::kVariant, "float8e8m0", 8},
    {DType::kVariant, "uint2", 2},
    {DType::kInt2},
    {DType::kVariant, "float6e2m3", 6},
    {DType::kVariant, "float6e3m2", 6},
});

constexpr std::string_view kSequence = "sequence of ";

struct TensorType {
  int64_t code = 0;
  Attr dims;
  bool has_more = false;
};

absl::StatusOr<Attr> ReadDim(std::string_view message, bool& has_more) {
  Attr size;
  Fields fields(message);
  while (fields.Next()) {
    if (fields.tag() == tag::type::kSize) {
      size = fields.number();
    } else if (fields.tag() == tag::type::kSizeName) {
      size = fields.bytes();
    } else {
      has_more = true;
    }
  }
  GRAFT_RETURN_IF_ERROR(fields.status());
  return size;
}

absl::StatusOr<Attr> ReadDims(std::string_view message, bool& has_more) {
  std::vector<Attr> dims;
  Fields fields(message);
  while (fields.Next() && dims.size() <= kMaxRank) {
    has_more |= fields.tag() != tag::type::kDim;
    if (fields.tag() != tag::type::kDim) continue;
    GRAFT_ASSIGN_OR_RETURN(dims.emplace_back(), ReadDim(fields.bytes(), has_more));
  }
  GRAFT_RETURN_IF_ERROR(fields.status());
  return Attr(std::move(dims));
}

absl::StatusOr<TensorType> ReadTensorType(std::string_view message) {
  TensorType type;
  Fields fields(message);
  while (fields.Next()) {
    if (fields.tag() == tag::type::kElements) {
      type.code = fields.number();
    } else if (fields.tag() == tag::type::kShape) {
      GRAFT_ASSIGN_OR_RETURN(type.dims, ReadDims(fields.bytes(), type.has_more));
    } else {
      type.has_more = true;
    }
  }
  GRAFT_RETURN_IF_ERROR(fields.status());
  return type;
}

absl::Status ReadType(std::string_view message, Stated& stated) {
  bool is_plain = !message.empty();
  Fields fields(message);
  while (fields.Next()) {
    is_plain &= fields.tag() == tag::type::kTensor;
    if (fields.tag() == tag::type::kTensor) {
      GRAFT_ASSIGN_OR_RETURN(const TensorType tensor, ReadTensorType(fields.bytes()));
      stated.annotations.Set(key::kDims, tensor.dims);
      stated.type = ElementsOf(tensor.code).WithShape(StatedShape(stated.annotations));
      is_plain &= !tensor.has_more && stated.type.dtype() != DType::kUnknown;
    } else if (fields.tag() == tag::type::kSequence) {
      GRAFT_ASSIGN_OR_RETURN(const TensorType item,
                             ReadTensorType(FindBytes(FindBytes(fields.bytes(), tag::type::kItem),
                                                      tag::type::kTensor)));
      stated.type = SequenceOf(ElementsOf(item.code));
    } else if (fields.tag() != tag::type::kDenotation && stated.type == Type()) {
      stated.type = {DType::kVariant, Shape::Unranked()};
    }
  }
  if (!is_plain) stated.annotations.Set(key::kType, message);
  GRAFT_RETURN_IF_ERROR(fields.status());
  return CheckLimits(stated.type.shape());
}

// The known sizes of `shape`, and the names that `stated` has for the others.
Attr MergedDims(const Shape& shape, const Attr& stated) {
  std::vector<Attr> dims = stated.as_list();
  if (!shape.has_rank() && stated.is_none()) return {};
  if (shape.has_rank() && std::ssize(dims) != shape.rank()) dims.assign(shape.rank(), Attr());
  for (int axis = 0; axis < std::ssize(dims); ++axis) {
    if (shape[axis] >= 0) {
      dims[axis] = shape[axis];
    } else if (dims[axis].kind() == Attr::Kind::kInt && dims[axis].as_int() >= 0) {
      dims[axis] = Attr();
    }
  }
  return dims;
}

Message WriteTensorType(int64_t code, const Attr& dims) {
  Message tensor, shape;
  tensor.Add(tag::type::kElements, code);
  for (const Attr& size : dims.as_list()) {
    Message dim;
    if (size.kind() == Attr::Kind::kInt) dim.Add(tag::type::kSize, size.as_int());
    if (size.kind() == Attr::Kind::kString) dim.Add(tag::type::kSizeName, size.as_string());
    shape.Add(tag::type::kDim, dim);
  }
  if (!dims.is_none()) tensor.Add(tag::type::kShape, shape);
  return Message().Add(tag::type::kTensor, tensor);
}

}  // namespace

Type ElementsOf(int64_t code) {
  if (code < 0 || code >= std::ssize(kElements)) return {};
  const Type type(kElements[code].dtype, Shape::Unranked());
  return kElements[code].name.empty() ? type : type.WithHostData(kElements[code].name);
}

int64_t CodeOf(const Type& type) {
  const auto* found = std::ranges::find_if(kElements, [&](const Elements& each) {
    return each.dtype == type.dtype() && each.name == type.host_data();
  });
  return found == kElements.end() || type.is_quantized() ? 0 : found - kElements.begin();
}

int BitsOf(const Type& type) { return BitWidth(type.dtype()) + kElements[CodeOf(type)].bits; }

Type SequenceOf(const Type& item) {
  const Type sequence(DType::kVariant, Shape::Unranked());
  const bool is_known = item.dtype() != DType::kUnknown && item.dtype() != DType::kVariant;
  return is_known ? sequence.WithHostData(Cat(kSequence, DTypeName(item.dtype()))) : sequence;
}

Type ItemOf(const Type& sequence) {
  if (!sequence.host_data().starts_with(kSequence)) return {};
  const std::optional<DType> dtype = ParseDType(sequence.host_data().substr(kSequence.size()));
  return {dtype.value_or(DType::kUnknown), Shape::Unranked()};
}

absl::Status CheckWritable(const Type& type) {
  const bool is_plain = !type.is_quantized() && type.host_data().empty();
  if (is_plain || CodeOf(type) != 0 || type.host_data().starts_with(kSequence)) return {};
  return Invalid("ONNX has no place for the scales or the host data of ", ToString(type));
}

absl::Status CheckLimits(const Shape& shape) {
  if (shape.rank() > kMaxRank) return Invalid("a shape has more than ", kMaxRank, " dimensions");
  // Empty and unknown axes count as 1, so that no product of sizes can overflow.
  int64_t room = kMaxElements;
  for (const int64_t size : shape.dims()) room /= std::max<int64_t>(size, 1);
  if (room > 0) return absl::OkStatus();
  return Invalid("the shape ", ToString(shape), " passes the limit of ", kMaxElements, " elements");
}

absl::StatusOr<Stated> ReadValueInfo(std::string_view message) {
  std::optional<std::string_view> type;
  std::string rest;
  Fields fields(message);
  while (fields.Next()) {
    if (fields.tag() == tag::info::kType) {
      type = fields.bytes();
    } else if (fields.tag() != tag::info::kName) {
      rest += fields.whole();
    }
  }
  GRAFT_RETURN_IF_ERROR(fields.status());
  Stated stated;
  if (type) GRAFT_RETURN_IF_ERROR(ReadType(*type, stated));
  if (!type) stated.annotations.Set(key::kType, Attr());
  if (!rest.empty()) stated.annotations.Set(key::kInfoFields, std::move(rest));
  return stated;
}

bool IsStated(const Attrs& annotations) {
  return annotations.Find(key::kDims) != nullptr || annotations.Find(key::kType) != nullptr;
}

Shape StatedShape(const Attrs& annotations) {
  if (annotations[key::kDims].is_none()) return Shape::Unranked();
  Dims dims;
  for (const Attr& size : annotations[key::kDims].as_list()) {
    dims.push_back(size.kind() == Attr::Kind::kInt ? std::max(size.as_int(), kDynamic) : kDynamic);
  }
  return dims;
}

Message WriteValueInfo(std::string_view name, const Type& type, const Attrs& annotations,
                       bool is_stale) {
  const Attr& dims = annotations[key::kDims];
  const bool holds =
      IsStated(annotations) && !is_stale && Unify(type.shape(), StatedShape(annotations));
  const Attr* whole = annotations.Find(key::kType);
  Message info;
  info.Add(tag::info::kName, name);
  if (whole != nullptr && (holds || CodeOf(type) == 0)) {
    if (!whole->is_none()) info.Add(tag::info::kType, whole->as_string());
  } else if (CodeOf(type) != 0) {
    info.Add(tag::info::kType,
             WriteTensorType(CodeOf(type), holds ? dims : MergedDims(type.shape(), dims)));
  } else if (const int64_t code = CodeOf(ItemOf(type)); code != 0) {
    const Message sequence = Message().Add(tag::type::kItem, WriteTensorType(code, {}));
    info.Add(tag::info::kType, Message().Add(tag::type::kSequence, sequence));
  }
  return info.Append(annotations[key::kInfoFields].as_string());
}

}  // namespace graft::onnx
