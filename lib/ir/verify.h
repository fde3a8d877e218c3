#ifndef GRAFT_LIB_IR_VERIFY_H_
#define GRAFT_LIB_IR_VERIFY_H_

#include "absl/status/status.h"
#include "graft/ir/tensor.h"
#include "graft/ir/type.h"

#pragma GCC visibility push(default)
namespace graft::internal {

// The checks of `Verify` that an edit also makes on what it creates.
absl::Status VerifyType(const Type& type);
absl::Status VerifyTensor(const Tensor& tensor);

}  // namespace graft::internal
#pragma GCC visibility pop

#endif  // GRAFT_LIB_IR_VERIFY_H_
