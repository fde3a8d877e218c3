// What the dialects need to work with values that are known in part; see graft/eval/facts.h.

#ifndef GRAFT_LIB_EVAL_PARTIAL_H_
#define GRAFT_LIB_EVAL_PARTIAL_H_

#include <vector>

#include "absl/status/statusor.h"
#include "graft/eval/facts.h"
#include "graft/ir/op.h"
#include "graft/ir/tensor.h"

#pragma GCC visibility push(default)
namespace graft::eval {

// It points into `fact`.
OpCall::Operand OperandOf(const Fact& fact);
// For an operator that is in no graph yet. It must have a type rule.
absl::StatusOr<std::vector<Fact>> InferFacts(OpCall call);

// For value rules. An error only means that nothing can be told.

// A small tensor of int32 or int64.
bool HoldsSizes(const Type& type);
// Such an operand, with marks for what is not known.
absl::StatusOr<Tensor> PartlyKnown(const OpCall& call, int index);
// Runs the kernel with `values` in place of the operands from `first` on.
absl::StatusOr<std::vector<Tensor>> RunWith(OpCall call, int first,
                                            const std::vector<Tensor>& values);
// For a kernel that only copies the elements of these operands, and so their marks. The other
// operands must be known.
absl::StatusOr<std::vector<Tensor>> MoveMarks(const OpCall& call, int first, int last);

}  // namespace graft::eval
#pragma GCC visibility pop

#endif  // GRAFT_LIB_EVAL_PARTIAL_H_
