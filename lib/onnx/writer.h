// A module as the message of a model.

#ifndef GRAFT_LIB_ONNX_WRITER_H_
#define GRAFT_LIB_ONNX_WRITER_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "graft/ir/module.h"
#include "lib/onnx/tensor_writer.h"
#include "lib/onnx/wire.h"

namespace graft::onnx {

// The most that a protocol buffer can hold.
inline constexpr int64_t kMostMessageBytes = (int64_t{1} << 31) - 1;

absl::StatusOr<Message> WriteModel(const Module& module, TensorWriter& tensors);
absl::Status CheckSize(const Message& model);

}  // namespace graft::onnx

#endif  // GRAFT_LIB_ONNX_WRITER_H_
