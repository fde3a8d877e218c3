// Tensors as messages, with their data inside or in a file of its own.

#ifndef GRAFT_LIB_ONNX_TENSOR_WRITER_H_
#define GRAFT_LIB_ONNX_TENSOR_WRITER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "graft/ir/attr.h"
#include "graft/ir/tensor.h"
#include "lib/onnx/wire.h"

namespace graft::onnx {

class TensorWriter {
 public:
  // Without a location, all data stays in the messages. With one, that of all but the smallest
  // tensors goes there.
  explicit TensorWriter(std::string location = {}) : location_(std::move(location)) {}

  absl::StatusOr<Message> Write(const Tensor& tensor, std::string_view name,
                                const Attrs& annotations);

  // Of the file at the location.
  int64_t data_size() const { return data_size_; }
  absl::Status DrainData(const Sink& sink) const;

 private:
  int64_t Place(const Tensor& tensor);

  std::string location_;
  std::vector<std::pair<int64_t, Tensor>> data_;  // With their offsets.
  int64_t data_size_ = 0;
};

}  // namespace graft::onnx

#endif  // GRAFT_LIB_ONNX_TENSOR_WRITER_H_
