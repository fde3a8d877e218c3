// The attributes that each standard operator takes, so that no edit gives it others.

#ifndef GRAFT_LIB_ONNX_SIGNATURES_H_
#define GRAFT_LIB_ONNX_SIGNATURES_H_

#include <string_view>

#include "absl/status/status.h"
#include "graft/ir/op.h"

namespace graft::onnx {

// Whether any standard operator has it, or it is one of Graft's own.
bool IsAttrName(std::string_view name);
// `op` has the prefix.
bool HoldsFloats(std::string_view op, std::string_view attr);

// Whether the module's opset takes this use of a standard operator.
absl::Status CheckSignature(const OpCall& call);

}  // namespace graft::onnx

#endif  // GRAFT_LIB_ONNX_SIGNATURES_H_
