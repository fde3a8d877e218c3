// What a file's table of a tensor says, in the terms of the IR.

#ifndef GRAFT_LIB_TFLITE_TENSOR_READER_H_
#define GRAFT_LIB_TFLITE_TENSOR_READER_H_

#include "absl/status/statusor.h"
#include "graft/ir/attr.h"
#include "graft/ir/type.h"
#include "lib/tflite/wire.h"

namespace graft::tflite {

struct TensorInfo {
  Type type;
  Attrs annotations;
};

// Fills in an empty `info`. The shape of a constant is the concrete one, whatever its signature
// says.
absl::Status ReadTensorInfo(const schema::Tensor& tensor, bool is_constant, TensorInfo& info);

// Whether the tensor's elements are stored in some other way than one after the other.
bool IsEncoded(const schema::Tensor& tensor);

struct Encoding {
  Attrs attrs;
  // Indices of other tensors.
  int32_t scales = kNoTensor;
  int32_t zero_points = kNoTensor;
};

absl::StatusOr<Encoding> ReadEncoding(const schema::Tensor& tensor);

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_TENSOR_READER_H_
