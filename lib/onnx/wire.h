// Protocol buffers without a schema, and the numbers of ONNX's fields.

#ifndef GRAFT_LIB_ONNX_WIRE_H_
#define GRAFT_LIB_ONNX_WIRE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "graft/ir/tensor.h"
#include "graft/onnx/onnx.h"
#include "lib/support/strings.h"
#include "protozero/pbf_reader.hpp"

namespace graft::onnx {

// A field's number with its encoding. A field that is encoded otherwise counts as unknown.
using Tag = uint32_t;
constexpr Tag Varint(uint32_t number) { return number << 3U; }
constexpr Tag Fixed64(uint32_t number) { return (number << 3U) + 1; }
constexpr Tag Bytes(uint32_t number) { return (number << 3U) + 2; }
constexpr Tag Fixed32(uint32_t number) { return (number << 3U) + 5; }
// That of a repeated number in its other form.
constexpr Tag Packed(Tag tag) { return Bytes(tag >> 3U); }

namespace tag {
// clang-format off
namespace model {
inline constexpr Tag kIrVersion = Varint(1), kGraph = Bytes(7), kImport = Bytes(8),
                     kTraining = Bytes(20), kFunction = Bytes(25);
}
namespace opset { inline constexpr Tag kDomain = Bytes(1), kVersion = Varint(2); }
namespace entry { inline constexpr Tag kKey = Bytes(1), kValue = Bytes(2); }
namespace graph {
inline constexpr Tag kNode = Bytes(1), kName = Bytes(2), kInitializer = Bytes(5),
                     kInput = Bytes(11), kOutput = Bytes(12), kInfo = Bytes(13),
                     kSparse = Bytes(15);
}
namespace function {
inline constexpr Tag kName = Bytes(1), kInput = Bytes(4), kOutput = Bytes(5), kNode = Bytes(7),
                     kImport = Bytes(9), kDomain = Bytes(10), kDefault = Bytes(11),
                     kOverload = Bytes(13);
}
namespace node {
inline constexpr Tag kInput = Bytes(1), kOutput = Bytes(2), kName = Bytes(3), kType = Bytes(4),
                     kAttribute = Bytes(5), kDomain = Bytes(7), kOverload = Bytes(8);
}
namespace attribute {
inline constexpr Tag kName = Bytes(1), kFloat = Fixed32(2), kInt = Varint(3), kString = Bytes(4),
                     kTensor = Bytes(5), kGraph = Bytes(6), kFloats = Fixed32(7),
                     kInts = Varint(8), kStrings = Bytes(9), kTensors = Bytes(10),
                     kGraphs = Bytes(11), kType = Varint(20), kReference = Bytes(21),
                     kSparse = Bytes(22);
}
namespace info { inline constexpr Tag kName = Bytes(1), kType = Bytes(2); }
namespace type {
inline constexpr Tag kTensor = Bytes(1), kSequence = Bytes(4), kDenotation = Bytes(6);
// Within those.
inline constexpr Tag kElements = Varint(1), kShape = Bytes(2), kDim = Bytes(1),
                     kSize = Varint(1), kSizeName = Bytes(2), kItem = Bytes(1);
}
namespace tensor {
inline constexpr Tag kDims = Varint(1), kElements = Varint(2), kSegment = Bytes(3),
                     kFloats = Fixed32(4), kInt32s = Varint(5), kStrings = Bytes(6),
                     kInt64s = Varint(7), kName = Bytes(8), kRaw = Bytes(9),
                     kDoubles = Fixed64(10), kUInt64s = Varint(11), kExternal = Bytes(13),
                     kLocation = Varint(14);
}
namespace sparse { inline constexpr Tag kValues = Bytes(1), kIndices = Bytes(2), kDims = Varint(3); }
// clang-format on
}  // namespace tag

// Walks the fields of a message. After the last, `status` says whether that was really its end.
class Fields {
 public:
  explicit Fields(std::string_view message) : reader_(message.data(), message.size()) {}

  bool Next();
  const absl::Status& status() const { return status_; }

  Tag tag() const { return tag_; }
  int64_t number() const { return number_; }
  // The content of a field that is no varint.
  std::string_view bytes() const { return bytes_; }
  // With its tag.
  std::string_view whole() const { return whole_; }
  // Of a repeated varint in either form.
  void AppendNumbers(std::vector<int64_t>& numbers);

 private:
  void Fail(const std::exception& error);

  protozero::pbf_reader reader_;
  absl::Status status_;
  Tag tag_ = 0;
  int64_t number_ = 0;
  std::string_view bytes_;
  std::string_view whole_;
};

// The content of the last such field. Damage ends the search, and is left for others to find.
std::string_view FindBytes(std::string_view message, Tag tag);

// A message in the making. It holds the data of tensors by reference.
class Message {
 public:
  Message& Add(Tag tag, int64_t number);
  Message& Add(Tag tag, std::string_view bytes);
  Message& Add(Tag tag, const Message& nested);
  Message& AddFloat(Tag tag, double number);
  Message& AddData(Tag tag, const Tensor& tensor);
  // Whole fields.
  Message& Append(std::string_view fields);
  Message& Append(const Message& fields);

  int64_t size() const { return std::ssize(own_) + lent_; }
  absl::Status Drain(const Sink& sink) const;
  void AppendTo(std::string& text) const;

 private:
  void AddHeader(Tag tag, uint64_t number);

  std::string own_;
  std::vector<std::pair<size_t, Tensor>> loans_;  // With their places in `own_`.
  int64_t lent_ = 0;
};

inline std::span<const std::byte> AsBytes(std::string_view text) {
  return std::as_bytes(std::span(text));
}
inline std::string_view AsText(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
// For messages.
inline std::string Quoted(std::string_view name) { return ToString(Attr(name.substr(0, 200))); }

}  // namespace graft::onnx

#endif  // GRAFT_LIB_ONNX_WIRE_H_
