#include "lib/tflite/tensor_reader.h"

#include <algorithm>
#include <utility>

#include "graft/ir/limits.h"
#include "graft/ir/status.h"
#include "graft/tflite/tflite.h"
#include "lib/support/strings.h"
#include "lib/tflite/keys.h"

namespace graft::tflite {
namespace {

using IntVector = flatbuffers::Vector<int32_t>;

absl::StatusOr<DType> ReadDType(schema::TensorType type) {
  const auto index = static_cast<uint8_t>(type);
  if (index < kDTypes.size()) return kDTypes[index];
  return Unimplemented("the element type ", index, " is newer than this reader");
}

absl::Status ReadDims(const IntVector* shape, Dims& dims) {
  if (Items(shape).size() > kMaxRank) {
    return Invalid("the rank ", shape->size(), " is beyond the limit of ", kMaxRank);
  }
  double elements = 1;
  for (const int64_t dim : Items(shape)) {
    dims.push_back(dim);
    if (dim < kDynamic) return Invalid("the dimension ", dim, " is negative");
    elements *= static_cast<double>(std::max<int64_t>(dim, 1));
  }
  if (elements <= kMaxElements) return absl::OkStatus();
  return Invalid("the shape ", ToString(Shape(dims)), " has more elements than the limit of ",
                 kMaxElements);
}

// The runtime goes by `shape`, so a signature can only say which dimensions are free.
void ApplySignature(const schema::Tensor& tensor, Dims& dims, Attrs& annotations) {
  const IntVector& signature = Items(tensor.shape_signature());
  bool is_particular = false;
  for (size_t i = 0; i < dims.size(); ++i) {
    const bool is_free = signature.size() == dims.size() && signature[i] == kDynamic;
    is_particular |= (is_free && dims[i] != 1) || dims[i] == kDynamic;
    if (is_free) dims[i] = kDynamic;
  }
  if (is_particular) annotations.Set(kStoredShape, IntsAttr(tensor.shape()));
}

template <typename T>
Attr TensorAttr(const flatbuffers::Vector<T>* vector) {
  return Tensor::Of<T>({Items(vector).size()}, Copy(vector));
}

void ReadQuantization(const schema::QuantizationParameters& table, TensorInfo& info) {
  auto& [type, annotations] = info;
  if (Items(table.min()).size() > 0) annotations.Set(key::kMin, TensorAttr(table.min()));
  if (Items(table.max()).size() > 0) annotations.Set(key::kMax, TensorAttr(table.max()));
  if (Items(table.scale()).size() == 0) return;
  Quantization quantization = {Copy(table.scale()), Copy(table.zero_point())};
  // TFLite Micro lets one zero point serve all channels.
  if (std::vector<int64_t>& zeros = quantization.zero_points; zeros.size() <= 1) {
    zeros.resize(quantization.scales.size(), zeros.empty() ? 0 : int64_t{zeros[0]});
  }
  const int axis = table.quantized_dimension();
  if (quantization.is_per_tensor()) {
    if (axis != 0) annotations.Set(key::kQuantizedDimension, axis);
  } else if (type.rank() != 1) {  // Old converters gave a bias the axis of its weights.
    quantization.axis = axis;
  }
  type = type.WithQuantization(std::move(quantization));
}

absl::StatusOr<Attr> ReadVariantTypes(const schema::Tensor& tensor) {
  std::vector<Attr> types;
  for (const schema::VariantSubType* variant : *tensor.variant_tensors()) {
    GRAFT_ASSIGN_OR_RETURN(const DType dtype, ReadDType(variant->type()));
    Dims dims;
    GRAFT_RETURN_IF_ERROR(ReadDims(variant->shape(), dims));
    const bool has_rank = variant->has_rank() || !dims.empty();
    types.emplace_back(Type(dtype, has_rank ? Shape(dims) : Shape::Unranked()));
  }
  return Attr(std::move(types));
}

Attr ReadIndexVector(schema::SparseIndexVector kind, const void* table) {
  if (table == nullptr) return {};
  switch (kind) {
    case schema::SparseIndexVector::Int32Vector:
      return TensorAttr(static_cast<const schema::Int32Vector*>(table)->values());
    case schema::SparseIndexVector::Uint16Vector:
      return TensorAttr(static_cast<const schema::Uint16Vector*>(table)->values());
    case schema::SparseIndexVector::Uint8Vector:
      return TensorAttr(static_cast<const schema::Uint8Vector*>(table)->values());
    default:
      return {};
  }
}

absl::Status ReadSparsity(const schema::SparsityParameters& sparsity, Attrs& attrs) {
  std::vector<Attr> levels;
  for (const schema::DimensionMetadata* level : Items(sparsity.dim_metadata())) {
    if (level->format() == schema::DimensionType::DENSE) {
      levels.emplace_back(level->dense_size());
      continue;
    }
    if (level->format() != schema::DimensionType::SPARSE_CSR) {
      return Unimplemented("the sparse format ", static_cast<int>(level->format()),
                           " is newer than this reader");
    }
    const Attr segments = ReadIndexVector(level->array_segments_type(), level->array_segments());
    const Attr indices = ReadIndexVector(level->array_indices_type(), level->array_indices());
    if (segments.is_none() || indices.is_none()) return Invalid("a sparse dimension lacks indices");
    levels.emplace_back(std::vector{segments, indices});
  }
  attrs.Set(key::kDimMetadata, std::move(levels));
  attrs.Set(key::kTraversalOrder, IntsAttr(sparsity.traversal_order()));
  if (sparsity.block_map() != nullptr) attrs.Set(key::kBlockMap, IntsAttr(sparsity.block_map()));
  return absl::OkStatus();
}

bool HasDetails(const schema::Tensor& tensor) {
  const schema::QuantizationParameters* table = tensor.quantization();
  return table && table->details_type() != schema::QuantizationDetails::NONE && table->details();
}

}  // namespace

absl::Status ReadTensorInfo(const schema::Tensor& tensor, bool is_constant, TensorInfo& info) {
  GRAFT_ASSIGN_OR_RETURN(const DType dtype, ReadDType(tensor.type()));
  Dims dims;
  GRAFT_RETURN_IF_ERROR(ReadDims(tensor.shape(), dims));
  if (!is_constant) {
    ApplySignature(tensor, dims, info.annotations);
  } else if (std::ranges::count(dims, kDynamic) != 0) {
    return Invalid("a constant cannot have the dynamic shape ", ToString(Shape(dims)));
  }
  const bool has_rank = is_constant || !dims.empty() || tensor.has_rank();
  info.type = Type(dtype, has_rank ? Shape(std::move(dims)) : Shape::Unranked());
  if (tensor.quantization() != nullptr) ReadQuantization(*tensor.quantization(), info);
  if (Items(tensor.variant_tensors()).size() > 0) {
    GRAFT_ASSIGN_OR_RETURN(Attr types, ReadVariantTypes(tensor));
    info.annotations.Set(key::kVariantTensors, std::move(types));
  }
  return absl::OkStatus();
}

bool IsEncoded(const schema::Tensor& tensor) {
  return tensor.sparsity() != nullptr || tensor.external_buffer() != 0 || HasDetails(tensor);
}

absl::StatusOr<Encoding> ReadEncoding(const schema::Tensor& tensor) {
  Encoding encoding;
  Attrs& attrs = encoding.attrs;
  if (tensor.sparsity() != nullptr) GRAFT_RETURN_IF_ERROR(ReadSparsity(*tensor.sparsity(), attrs));
  if (tensor.external_buffer() != 0) attrs.Set(key::kExternalBuffer, tensor.external_buffer());
  if (!HasDetails(tensor)) return encoding;

  const auto read_blocks = [&](const auto& details) {
    encoding.scales = details.scales();
    encoding.zero_points = details.zero_points();
    attrs.Set(key::kBlockSize, details.block_size());
  };
  const schema::QuantizationParameters& table = *tensor.quantization();
  if (const auto* blockwise = table.details_as_BlockwiseQuantization()) {
    read_blocks(*blockwise);
    if (blockwise->block_shape()) attrs.Set(key::kBlockShape, IntsAttr(blockwise->block_shape()));
  } else if (const auto* multi_axis = table.details_as_MultiAxisQuantization()) {
    read_blocks(*multi_axis);
    attrs.Set(key::kQuantizedDimensions, IntsAttr(multi_axis->quantized_dimensions()));
  } else {
    attrs.Set(key::kCustomQuantization,
              TensorAttr(table.details_as_CustomQuantization()->custom()));
  }
  if (Items(table.scale()).size() == 0 && table.quantized_dimension() != 0) {
    attrs.Set(key::kQuantizedDimension, table.quantized_dimension());
  }
  return encoding;
}

}  // namespace graft::tflite
