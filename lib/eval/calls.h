// What the evaluator and the inference of facts both do with a node.

#ifndef GRAFT_LIB_EVAL_CALLS_H_
#define GRAFT_LIB_EVAL_CALLS_H_

#include <span>

#include "absl/status/statusor.h"
#include "graft/ir/node.h"
#include "graft/ir/op.h"
#include "graft/ir/type.h"

namespace graft::eval {

Types ResultTypes(Node node);
OpCall CallOf(Node node, std::span<const OpCall::Operand> operands, const Types& results);

// Checks the arity and runs the type rule, which must exist. Quantization is that of
// `call.results`, if there are any, and so is an element type that the rule cannot tell.
absl::StatusOr<Types> InferResults(const OpCall& call);

}  // namespace graft::eval

#endif  // GRAFT_LIB_EVAL_CALLS_H_
