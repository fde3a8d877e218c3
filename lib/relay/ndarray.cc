#include "lib/relay/ndarray.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>

#include "graft/ir/limits.h"
#include "graft/ir/status.h"
#include "lib/support/strings.h"

namespace graft::relay {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kArrayMagic = 0xDD5E40F096B4A13F;
constexpr uint64_t kParametersMagic = 0xF7E58D4F05049CB7;

struct ArrayHeader {
  uint64_t magic = kArrayMagic;
  uint64_t reserved = 0;
  int32_t device_type = 1;  // The CPU.
  int32_t device_id = 0;
  int32_t rank = 0;
  uint8_t type_code = 0;
  uint8_t bits = 0;
  uint16_t lanes = 1;
};
static_assert(sizeof(ArrayHeader) == 32);

struct Encoding {
  DType dtype;
  uint8_t type_code;
  uint8_t bits;
};
constexpr auto kEncodings = std::to_array<Encoding>({
    {DType::kInt8, 0, 8},
    {DType::kInt16, 0, 16},
    {DType::kInt32, 0, 32},
    {DType::kInt64, 0, 64},
    {DType::kBool, 1, 1},
    {DType::kUInt8, 1, 8},
    {DType::kUInt16, 1, 16},
    {DType::kUInt32, 1, 32},
    {DType::kUInt64, 1, 64},
    {DType::kFloat16, 2, 16},
    {DType::kFloat32, 2, 32},
    {DType::kFloat64, 2, 64},
    {DType::kBFloat16, 4, 16},
    {DType::kFloat8E4M3, 6, 8},
    {DType::kFloat8E5M2, 7, 8},
});

absl::StatusOr<std::span<const std::byte>> TakeBytes(std::span<const std::byte>& bytes,
                                                     uint64_t count) {
  if (count > bytes.size()) return Invalid("the data is cut off");
  return std::exchange(bytes, bytes.subspan(count)).first(count);
}

template <typename T>
absl::StatusOr<T> Take(std::span<const std::byte>& bytes) {
  GRAFT_ASSIGN_OR_RETURN(const auto taken, TakeBytes(bytes, sizeof(T)));
  T value;
  std::memcpy(&value, taken.data(), sizeof(T));
  return value;
}

absl::StatusOr<std::span<const std::byte>> TakeSized(std::span<const std::byte>& bytes) {
  GRAFT_ASSIGN_OR_RETURN(const uint64_t size, Take<uint64_t>(bytes));
  return TakeBytes(bytes, size);
}

template <typename T>
void Put(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

}  // namespace

absl::StatusOr<Tensor> ReadArray(std::span<const std::byte>& bytes) {
  GRAFT_ASSIGN_OR_RETURN(const ArrayHeader header, Take<ArrayHeader>(bytes));
  if (header.magic != kArrayMagic) return Invalid("the data is not a TVM array");
  if (header.rank < 0 || header.rank > kMaxRank) {
    return Invalid("the rank ", header.rank, " is outside the limit of ", kMaxRank);
  }
  const auto* encoding = std::ranges::find_if(kEncodings, [&](const Encoding& candidate) {
    return candidate.type_code == header.type_code && candidate.bits == header.bits;
  });
  if (encoding == kEncodings.end() || header.lanes != 1) {
    return Unimplemented("elements of type code ", int{header.type_code}, " with ",
                         int{header.bits}, " bits and ", header.lanes, " lanes are not supported");
  }
  Dims dims(header.rank);
  for (int64_t& dim : dims) {
    GRAFT_ASSIGN_OR_RETURN(dim, Take<int64_t>(bytes));
  }
  const Type type(encoding->dtype, dims);
  GRAFT_ASSIGN_OR_RETURN(const auto data, TakeSized(bytes));
  if (type.byte_size() != std::ssize(data)) {
    return Invalid(data.size(), " bytes are not a tensor of ", ToString(type));
  }
  return Tensor::Copy(type, data);
}

absl::StatusOr<std::string> WriteArray(const Tensor& tensor) {
  const auto* encoding = std::ranges::find(kEncodings, tensor.dtype(), &Encoding::dtype);
  if (encoding == kEncodings.end() || tensor.type().is_quantized()) {
    return Unimplemented("Relay has no constants of type ", ToString(tensor.type()));
  }
  std::string bytes;
  Put(bytes,
      ArrayHeader{
          .rank = tensor.type().rank(), .type_code = encoding->type_code, .bits = encoding->bits});
  for (const int64_t dim : tensor.shape().dims()) Put(bytes, dim);
  Put(bytes, uint64_t{tensor.bytes().size()});
  bytes.append(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
  return bytes;
}

absl::StatusOr<std::vector<Parameter>> ReadParameters(std::span<const std::byte> file) {
  const auto header = Take<std::array<uint64_t, 3>>(file);
  if (!header.ok() || (*header)[0] != kParametersMagic) {
    return Invalid("it is not a TVM parameter file, as relay.save_param_dict writes");
  }
  const uint64_t count = (*header)[2];
  std::vector<Parameter> parameters;
  for (uint64_t i = 0; i < count; ++i) {
    GRAFT_ASSIGN_OR_RETURN(const auto name, TakeSized(file));
    parameters.push_back({std::string(reinterpret_cast<const char*>(name.data()), name.size())});
  }
  GRAFT_ASSIGN_OR_RETURN(const uint64_t arrays, Take<uint64_t>(file));
  if (arrays != count) return Invalid("it has ", count, " names but ", arrays, " arrays");
  for (Parameter& parameter : parameters) {
    absl::StatusOr<Tensor> tensor = ReadArray(file);
    if (!tensor.ok()) return Within(tensor.status(), parameter.name);
    parameter.tensor = *std::move(tensor);
  }
  return parameters;
}

}  // namespace graft::relay
