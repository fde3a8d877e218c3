// Writes the table of one tensor.

#ifndef GRAFT_LIB_TFLITE_TENSOR_WRITER_H_
#define GRAFT_LIB_TFLITE_TENSOR_WRITER_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "graft/ir/attr.h"
#include "graft/ir/type.h"
#include "lib/tflite/output_file.h"
#include "lib/tflite/wire.h"

namespace graft::tflite {

struct TensorEntry {
  std::string_view name;
  const Type& type;
  const Attrs& annotations;
  uint32_t buffer = 0;
  bool is_variable = false;
  const Shape* stored_shape = nullptr;  // Without it, the annotations say.
  // Of a sparse or an encoded constant: the attributes of its node, and the tensors it refers to.
  const Attrs* encoding = nullptr;
  int32_t scales = kNoTensor;
  int32_t zero_points = kNoTensor;
};

absl::StatusOr<flatbuffers::Offset<schema::Tensor>> WriteTensor(const TensorEntry& entry,
                                                                OutputFile& file);

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_TENSOR_WRITER_H_
