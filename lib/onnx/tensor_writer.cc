#include "lib/onnx/tensor_writer.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "graft/ir/status.h"
#include "lib/onnx/keys.h"
#include "lib/onnx/types.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

// A runtime can map what starts on a page. Anything smaller stays in the model, where runtimes also
// want to find shapes and axes.
constexpr int64_t kPage = 4096;

Message Entry(std::string_view name, std::string_view value) {
  return Message().Add(tag::entry::kKey, name).Add(tag::entry::kValue, value);
}

}  // namespace

absl::StatusOr<Message> TensorWriter::Write(const Tensor& tensor, std::string_view name,
                                            const Attrs& annotations) {
  if (tensor.is_opaque())
    return Invalid("the data of the constant ", Quoted(name), " is not at hand");
  if (CodeOf(tensor.type()) == 0) return Invalid("ONNX has no tensor of ", ToString(tensor.type()));
  Message message;
  for (const int64_t size : tensor.shape().dims()) message.Add(tag::tensor::kDims, size);
  message.Add(tag::tensor::kElements, CodeOf(tensor.type()));
  message.Append(annotations[key::kTensorFields].as_string());
  if (!name.empty()) message.Add(tag::tensor::kName, name);
  const int64_t bytes = std::ssize(tensor.bytes());
  if (const auto strings = tensor.ToStrings()) {
    for (const std::string_view text : *strings) message.Add(tag::tensor::kStrings, text);
  } else if (location_.empty() || bytes < kPage) {
    message.AddData(tag::tensor::kRaw, tensor);
  } else {
    message.Add(tag::tensor::kExternal, Entry("location", location_))
        .Add(tag::tensor::kExternal, Entry("offset", Cat(Place(tensor))))
        .Add(tag::tensor::kExternal, Entry("length", Cat(bytes)))
        .Add(tag::tensor::kLocation, 1);
  }
  return message;
}

int64_t TensorWriter::Place(const Tensor& tensor) {
  const int64_t offset = (data_size_ + kPage - 1) / kPage * kPage;
  data_.emplace_back(offset, tensor);
  data_size_ = offset + std::ssize(tensor.bytes());
  return offset;
}

absl::Status TensorWriter::DrainData(const Sink& sink) const {
  static constexpr std::array<std::byte, kPage> kGap = {};
  int64_t done = 0;
  for (const auto& [offset, tensor] : data_) {
    GRAFT_RETURN_IF_ERROR(sink(std::span(kGap).first(offset - done)));
    GRAFT_RETURN_IF_ERROR(sink(tensor.bytes()));
    done = offset + std::ssize(tensor.bytes());
  }
  return absl::OkStatus();
}

}  // namespace graft::onnx
