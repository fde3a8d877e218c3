#include "lib/tflite/tensor_writer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "graft/ir/limits.h"
#include "graft/ir/status.h"
#include "lib/support/strings.h"
#include "lib/tflite/keys.h"
#include "lib/tflite/stored_shapes.h"

namespace graft::tflite {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;
template <typename T>
using VectorOffset = Offset<flatbuffers::Vector<T>>;

absl::StatusOr<schema::TensorType> WireType(const Type& type) {
  if (!type.host_data().empty())
    return Invalid("a .tflite file has no place for a type's host data");
  const auto* const found = std::ranges::find(kDTypes, type.dtype());
  const auto fits = [](int64_t dim) { return std::in_range<int32_t>(dim); };
  if (found == kDTypes.end() || !std::ranges::all_of(type.shape().dims(), fits)) {
    return Invalid("a .tflite file cannot hold the type ", ToString(type));
  }
  double elements = 1;
  for (const int64_t dim : type.shape().dims())
    elements *= static_cast<double>(std::max<int64_t>(dim, 1));
  if (elements > kMaxElements || type.rank() > kMaxRank) {
    return Invalid("the shape ", ToString(type.shape()), " is beyond the limit of ", kMaxElements,
                   " elements or of the rank ", kMaxRank);
  }
  return static_cast<schema::TensorType>(found - kDTypes.begin());
}

// Absent if there are no such elements.
template <typename T>
VectorOffset<T> WriteElements(const Attr& attr, FlatBufferBuilder& builder,
                              size_t alignment = sizeof(uint32_t)) {
  if (attr.as_tensor().dtype() != kDTypeOf<T>) return 0;
  const std::span<const T> elements = attr.as_tensor().elements<T>();
  builder.ForceVectorAlignment(elements.size(), sizeof(T), alignment);
  return builder.CreateVector(std::vector<T>(elements.begin(), elements.end()));
}

std::pair<schema::QuantizationDetails, Offset<void>> WriteDetails(const TensorEntry& entry,
                                                                  FlatBufferBuilder& builder) {
  using Kind = schema::QuantizationDetails;
  if (entry.encoding == nullptr) return {};
  if (const Attr* custom = entry.encoding->Find(key::kCustomQuantization)) {
    const auto bytes = WriteElements<uint8_t>(*custom, builder, 16);
    return {Kind::CustomQuantization, schema::CreateCustomQuantization(builder, bytes).Union()};
  }
  const Attr* block = entry.encoding->Find(key::kBlockSize);
  if (block == nullptr) return {};
  const auto size = static_cast<int32_t>(block->as_int());
  if (const Attr* axes = entry.encoding->Find(key::kQuantizedDimensions)) {
    const auto ints = CreateInts<int32_t>(builder, axes->as_ints());
    return {Kind::MultiAxisQuantization, schema::CreateMultiAxisQuantization(
                                             builder, entry.scales, entry.zero_points, size, ints)
                                             .Union()};
  }
  const Attr* shape = entry.encoding->Find(key::kBlockShape);
  const auto dims = shape ? CreateInts<int32_t>(builder, shape->as_ints()) : 0;
  return {Kind::BlockwiseQuantization,
          schema::CreateBlockwiseQuantization(builder, entry.scales, entry.zero_points, size, dims)
              .Union()};
}

int32_t QuantizedDimension(const TensorEntry& entry) {
  const Quantization* quantization = entry.type.quantization();
  if (quantization == nullptr) {
    return entry.encoding
               ? static_cast<int32_t>((*entry.encoding)[key::kQuantizedDimension].as_int())
               : 0;
  }
  if (!quantization->is_per_tensor()) return quantization->axis;
  // With one scale the axis means nothing, but the runtime refuses one that the shape lacks.
  const int64_t axis = entry.annotations[key::kQuantizedDimension].as_int();
  return axis > 0 && axis < entry.type.rank() ? static_cast<int32_t>(axis) : 0;
}

Offset<schema::QuantizationParameters> WriteQuantization(const TensorEntry& entry,
                                                         OutputFile& file) {
  FlatBufferBuilder& builder = file.builder();
  if (!entry.type.is_quantized() && entry.annotations.empty() && entry.encoding == nullptr)
    return 0;
  const auto min = WriteElements<float>(entry.annotations[key::kMin], builder);
  const auto max = WriteElements<float>(entry.annotations[key::kMax], builder);
  const auto [kind, details] = WriteDetails(entry, builder);
  VectorOffset<float> scales;
  VectorOffset<int64_t> zero_points;
  if (const Quantization* quantization = entry.type.quantization()) {
    scales = file.Vector('s', quantization->scales,
                         [&] { return builder.CreateVector(quantization->scales); });
    zero_points = file.Vector('z', quantization->zero_points,
                              [&] { return builder.CreateVector(quantization->zero_points); });
  }
  if (min.IsNull() && max.IsNull() && details.IsNull() && scales.IsNull()) return 0;
  return schema::CreateQuantizationParameters(builder, min, max, scales, zero_points, kind, details,
                                              QuantizedDimension(entry));
}

absl::StatusOr<std::pair<schema::SparseIndexVector, Offset<void>>> WriteIndexVector(
    const Attr& attr, FlatBufferBuilder& builder) {
  using Kind = schema::SparseIndexVector;
  if (const auto values = WriteElements<int32_t>(attr, builder); !values.IsNull()) {
    return std::pair(Kind::Int32Vector, schema::CreateInt32Vector(builder, values).Union());
  }
  if (const auto values = WriteElements<uint16_t>(attr, builder); !values.IsNull()) {
    return std::pair(Kind::Uint16Vector, schema::CreateUint16Vector(builder, values).Union());
  }
  if (const auto values = WriteElements<uint8_t>(attr, builder); !values.IsNull()) {
    return std::pair(Kind::Uint8Vector, schema::CreateUint8Vector(builder, values).Union());
  }
  return Invalid("sparse indices must be tensors of i32, u16 or u8");
}

absl::StatusOr<Offset<schema::SparsityParameters>> WriteSparsity(const Attrs& attrs,
                                                                 FlatBufferBuilder& builder) {
  std::vector<Offset<schema::DimensionMetadata>> levels;
  for (const Attr& level : attrs[key::kDimMetadata].as_list()) {
    if (level.kind() == Attr::Kind::kInt) {
      levels.push_back(schema::CreateDimensionMetadata(builder, schema::DimensionType::DENSE,
                                                       static_cast<int32_t>(level.as_int())));
      continue;
    }
    std::vector<Attr> arrays = level.as_list();
    arrays.resize(2);
    GRAFT_ASSIGN_OR_RETURN(const auto segments, WriteIndexVector(arrays[0], builder));
    GRAFT_ASSIGN_OR_RETURN(const auto indices, WriteIndexVector(arrays[1], builder));
    levels.push_back(schema::CreateDimensionMetadata(builder, schema::DimensionType::SPARSE_CSR, 0,
                                                     segments.first, segments.second, indices.first,
                                                     indices.second));
  }
  const auto order = CreateInts<int32_t>(builder, attrs[key::kTraversalOrder].as_ints());
  const Attr* block_map = attrs.Find(key::kBlockMap);
  const auto blocks = block_map ? CreateInts<int32_t>(builder, block_map->as_ints()) : 0;
  return schema::CreateSparsityParameters(builder, order, blocks, builder.CreateVector(levels));
}

absl::StatusOr<VectorOffset<Offset<schema::VariantSubType>>> WriteVariantTypes(
    const Attr& types, FlatBufferBuilder& builder) {
  if (types.is_none()) return 0;
  std::vector<Offset<schema::VariantSubType>> tables;
  for (const Attr& attr : types.as_list()) {
    const Shape& shape = attr.as_type().shape();
    GRAFT_ASSIGN_OR_RETURN(const schema::TensorType type, WireType(attr.as_type()));
    tables.push_back(schema::CreateVariantSubType(
        builder, CreateInts<int32_t>(builder, shape.dims()), type, shape.has_rank()));
  }
  return tables.empty() ? 0 : builder.CreateVector(tables);
}

// With the builder's steps inlined, a field that has its default costs next to nothing.
template <auto kCreate>
[[gnu::flatten]] auto Flat(FlatBufferBuilder& builder, auto... fields) {
  return kCreate(builder, fields...);
}

}  // namespace

absl::StatusOr<Offset<schema::Tensor>> WriteTensor(const TensorEntry& entry, OutputFile& file) {
  GRAFT_RETURN_IF_ERROR(file.CheckRoom(entry.name.size()));
  GRAFT_ASSIGN_OR_RETURN(const schema::TensorType type, WireType(entry.type));
  FlatBufferBuilder& builder = file.builder();
  const Shape& shape = entry.type.shape();
  const auto name =
      file.shares_vectors() && entry.name.empty() ? 0 : builder.CreateString(entry.name);
  const bool is_dynamic = shape.has_rank() && !shape.is_static();
  const auto sizes = [&](const Dims& dims) {
    return file.Vector('d', dims, [&] { return CreateInts<int32_t>(builder, dims); });
  };
  const auto stored = is_dynamic && entry.stored_shape == nullptr
                          ? sizes(AnnotatedDims(shape, entry.annotations))
                          : sizes((is_dynamic ? *entry.stored_shape : shape).dims());
  const auto signature = is_dynamic ? sizes(shape.dims()) : 0;
  const auto quantization = WriteQuantization(entry, file);
  GRAFT_ASSIGN_OR_RETURN(const auto variants,
                         WriteVariantTypes(entry.annotations[key::kVariantTensors], builder));
  Offset<schema::SparsityParameters> sparsity;
  uint32_t external_buffer = 0;
  if (entry.encoding != nullptr) {
    if (entry.encoding->Find(key::kDimMetadata) != nullptr) {
      GRAFT_ASSIGN_OR_RETURN(sparsity, WriteSparsity(*entry.encoding, builder));
    }
    external_buffer = (*entry.encoding)[key::kExternalBuffer].as_int();
  }
  return Flat<schema::CreateTensor>(builder, stored, type, entry.buffer, name, quantization,
                                    entry.is_variable, sparsity, signature, shape.has_rank(),
                                    variants, external_buffer);
}

}  // namespace graft::tflite
