#include "lib/onnx/tensor_reader.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "graft/ir/status.h"
#include "lib/onnx/keys.h"
#include "lib/onnx/types.h"
#include "lib/onnx/wire.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

namespace fs = std::filesystem;

// The fields of a tensor.
struct Parts {
  std::vector<int64_t> dims;
  int64_t code = 0;
  bool is_external = false;
  std::map<std::string_view, std::string_view> entries;
  std::optional<std::string_view> raw;
  std::vector<std::string_view> floats;  // In runs.
  std::vector<int64_t> ints;
  std::vector<std::string_view> strings;
  std::string rest;
};

absl::StatusOr<Parts> ReadParts(std::string_view message, bool is_initializer) {
  using namespace tag::tensor;  // NOLINT(google-build-using-namespace)
  Parts parts;
  Fields fields(message);
  while (fields.Next()) {
    switch (fields.tag()) {
      case kDims:
      case Packed(kDims):
        fields.AppendNumbers(parts.dims);
        break;
      case kElements:
        parts.code = fields.number();
        break;
      case kSegment:
        return Unimplemented("it is a segment of a larger tensor");
      case kFloats:
      case Packed(kFloats):
      case kDoubles:
      case Packed(kDoubles):
        parts.floats.push_back(fields.bytes());
        break;
      case kInt32s:
      case Packed(kInt32s):
      case kInt64s:
      case Packed(kInt64s):
      case kUInt64s:
      case Packed(kUInt64s):
        fields.AppendNumbers(parts.ints);
        break;
      case kStrings:
        parts.strings.push_back(fields.bytes());
        break;
      case kRaw:
        parts.raw = fields.bytes();
        break;
      case kExternal:
        parts.entries[FindBytes(fields.bytes(), tag::entry::kKey)] =
            FindBytes(fields.bytes(), tag::entry::kValue);
        break;
      case kLocation:
        parts.is_external = fields.number() == 1;
        break;
      default:
        if (fields.tag() != kName || !is_initializer) parts.rest += fields.whole();
    }
  }
  GRAFT_RETURN_IF_ERROR(fields.status());
  return parts;
}

absl::StatusOr<Shape> ShapeOf(const std::vector<int64_t>& dims) {
  Shape shape(dims);
  GRAFT_RETURN_IF_ERROR(CheckLimits(shape));
  if (!shape.is_static()) return Invalid("it has a negative dimension");
  return shape;
}

int64_t BytesOf(const Type& type) { return ((type.shape().num_elements() * BitsOf(type)) + 7) / 8; }

// Each number holds an element, or else a byte of elements that fit one evenly.
std::vector<uint8_t> PackInts(const std::vector<int64_t>& ints, unsigned bits) {
  if (8 % bits == 0) bits = 8;
  std::vector<uint8_t> bytes(((ints.size() * bits) + 7) / 8);
  for (size_t i = 0; i < ints.size(); ++i) {
    if (bits % 8 == 0) std::memcpy(&bytes[i * bits / 8], &ints[i], bits / 8);
    for (size_t bit = 0, at = i * bits; bits % 8 != 0 && bit < bits; ++bit, ++at) {
      bytes[at / 8] |= ((static_cast<uint64_t>(ints[i]) >> bit) & 1U) << (at % 8);
    }
  }
  return bytes;
}

Tensor ReadInline(const Type& type, const Parts& parts, const std::shared_ptr<const void>& owner) {
  if (parts.raw) return Tensor::ViewUnaligned(type, AsBytes(*parts.raw), owner);
  if (parts.floats.size() == 1) return Tensor::ViewUnaligned(type, AsBytes(parts.floats[0]), owner);
  if (parts.floats.empty())
    return Tensor::Adopt(type, PackInts(parts.ints, std::min(BitsOf(type), 64)));
  std::vector<char> bytes;
  for (const std::string_view run : parts.floats) bytes.insert(bytes.end(), run.begin(), run.end());
  return Tensor::Adopt(type, std::move(bytes));
}

bool IsUnder(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace

absl::StatusOr<Stored> TensorReader::Read(std::string_view message, bool is_initializer) {
  GRAFT_ASSIGN_OR_RETURN(Parts parts, ReadParts(message, is_initializer));
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, ShapeOf(parts.dims));
  const Type type = ElementsOf(parts.code).WithShape(shape);
  if (type.dtype() == DType::kUnknown)
    return Invalid("its element type ", parts.code, " is not one that Graft knows");
  Stored stored;
  if (!parts.rest.empty()) stored.annotations.Set(key::kTensorFields, std::move(parts.rest));
  if (type.dtype() == DType::kString) {
    if (std::ssize(parts.strings) != shape.num_elements())
      return Invalid(parts.strings.size(), " strings do not fill the shape ", ToString(shape));
    stored.tensor = Tensor::FromStrings(shape, parts.strings);
    return stored;
  }
  if (parts.is_external) {
    GRAFT_ASSIGN_OR_RETURN(stored.tensor, ReadExternal(type, parts.entries));
  } else {
    stored.tensor = ReadInline(type, parts, owner_);
  }
  if (std::ssize(stored.tensor.bytes()) == BytesOf(type)) return stored;
  return Invalid("it has ", stored.tensor.bytes().size(), " bytes, and ", ToString(type), " takes ",
                 BytesOf(type));
}

absl::StatusOr<Sparse> TensorReader::ReadSparse(std::string_view message, bool is_initializer) {
  std::vector<int64_t> dims;
  Fields fields(message);
  while (fields.Next()) {
    if (Packed(fields.tag()) == Packed(tag::sparse::kDims)) fields.AppendNumbers(dims);
  }
  GRAFT_RETURN_IF_ERROR(fields.status());
  Sparse sparse;
  GRAFT_ASSIGN_OR_RETURN(sparse.shape, ShapeOf(dims));
  GRAFT_ASSIGN_OR_RETURN(sparse.values,
                         Read(FindBytes(message, tag::sparse::kValues), is_initializer));
  GRAFT_ASSIGN_OR_RETURN(sparse.indices, Read(FindBytes(message, tag::sparse::kIndices), false));
  return sparse;
}

absl::StatusOr<Tensor> TensorReader::ReadExternal(const Type& type, const Entries& entries) {
  if (!entries.contains("location")) return Invalid("its external data has no location");
  GRAFT_ASSIGN_OR_RETURN(const FileContents file, Open(entries.at("location")));
  ++external_count_;
  int64_t offset = 0, length = BytesOf(type);
  for (const auto& [name, number] : {std::pair("offset", &offset), {"length", &length}}) {
    const auto text = entries.find(name);
    if (text != entries.end() && (!absl::SimpleAtoi(ToAbsl(text->second), number) || *number < 0))
      return Invalid("the ", name, " of its external data is ", Quoted(text->second));
  }
  if (length > std::ssize(file.bytes) - offset) {
    return Invalid("its ", length, " bytes at ", offset, " pass the end of ",
                   Quoted(entries.at("location")), ", which has ", file.bytes.size());
  }
  return Tensor::ViewUnaligned(type, file.bytes.subspan(offset, length), file.owner);
}

absl::StatusOr<FileContents> TensorReader::Open(std::string_view location) {
  if (const auto known = files_.find(location); known != files_.end()) return known->second;
  const auto refuse = [&](const auto&... why) {
    return Invalid("its data is in ", Quoted(location), why...);
  };
  if (options_.path.empty()) return refuse(", but the model was not read from a folder");
  std::error_code error;
  const fs::path model = fs::absolute(options_.path, error);
  const fs::path folder = fs::canonical(model.parent_path(), error);
  const fs::path named = (folder / location).lexically_normal();
  if (error || fs::path(location).is_absolute() || !IsUnder(named, folder) ||
      location.find('\0') != std::string_view::npos) {
    return refuse(", which is outside the model's folder");
  }
  const fs::path path = fs::canonical(named, error);
  if (error) return refuse(", which must lie beside the model: ", error.message());
  // A cache of downloads links both files into one other folder.
  if (!IsUnder(path, folder) && path.parent_path() != fs::canonical(model, error).parent_path())
    return refuse(", a link that leads out of the model's folder");
  if (!fs::is_regular_file(path, error)) return refuse(", which is not a regular file");
  GRAFT_ASSIGN_OR_RETURN(const FileContents file, LoadFile(path));
  if (options_.count_bytes) options_.count_bytes(std::ssize(file.bytes));
  return files_[std::string(location)] = file;
}

}  // namespace graft::onnx
