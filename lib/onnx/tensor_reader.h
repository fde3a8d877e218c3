// Tensors from their messages, and from the files beside a model.

#ifndef GRAFT_LIB_ONNX_TENSOR_READER_H_
#define GRAFT_LIB_ONNX_TENSOR_READER_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "graft/ir/attr.h"
#include "graft/ir/tensor.h"
#include "graft/onnx/onnx.h"
#include "lib/support/system.h"

namespace graft::onnx {

struct Stored {
  Tensor tensor;
  Attrs annotations;
};

struct Sparse {
  Stored values;
  Stored indices;
  Shape shape;
};

class TensorReader {
 public:
  // `owner` keeps the messages valid.
  TensorReader(std::shared_ptr<const void> owner, const ReadOptions& options)
      : owner_(std::move(owner)), options_(options) {}

  // The name of an initializer is its value's. Any other is kept with the remaining fields.
  absl::StatusOr<Stored> Read(std::string_view message, bool is_initializer);
  absl::StatusOr<Sparse> ReadSparse(std::string_view message, bool is_initializer);

  // How many tensors came from other files.
  int64_t external_count() const { return external_count_; }

 private:
  using Entries = std::map<std::string_view, std::string_view>;

  absl::StatusOr<Tensor> ReadExternal(const Type& type, const Entries& entries);
  absl::StatusOr<FileContents> Open(std::string_view location);

  std::shared_ptr<const void> owner_;
  const ReadOptions& options_;
  std::map<std::string, FileContents, std::less<>> files_;
  int64_t external_count_ = 0;
};

}  // namespace graft::onnx

#endif  // GRAFT_LIB_ONNX_TENSOR_READER_H_
