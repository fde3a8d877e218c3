// What kernels on quantized integers share.

#ifndef GRAFT_LIB_ONNX_OPS_QUANTIZERS_H_
#define GRAFT_LIB_ONNX_OPS_QUANTIZERS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "graft/ir/op.h"

namespace graft::onnx {

// Operand `index` as int32, less operand `zero_point` if there is one. A list of those runs along
// `axis`.
absl::StatusOr<Tensor> LessZeroPoint(const OpCall& call, int index, int zero_point, int64_t axis);

}  // namespace graft::onnx

#endif  // GRAFT_LIB_ONNX_OPS_QUANTIZERS_H_
