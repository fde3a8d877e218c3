// Running a type rule on a node's record.

#ifndef GRAFT_LIB_IR_INFER_H_
#define GRAFT_LIB_IR_INFER_H_

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "graft/ir/op.h"
#include "graft/ir/type.h"
#include "lib/ir/storage.h"

namespace graft::internal {

// Checks the number of operands, and that the required ones are present.
absl::Status CheckArity(const Storage& storage, Id node);

// Keeps its buffers, so that repeated use does not allocate.
class Inference {
 public:
  // The operator must have a type rule. `current` is what the results are so far, if anything.
  absl::Status Run(const Storage& storage, Id node, std::span<const Type> current);
  // Checks `types` against the type rule, if there is one, and adds what that knows to them.
  absl::Status Refine(const Storage& storage, Id node, Types& types);
  Types& results() { return results_; }

 private:
  std::vector<OpCall::Operand> operands_;
  Types results_;
};

// The types that the node's results have now.
Types ResultTypes(const Storage& storage, Id node);

// Gives a new node its results.
void SetResults(Storage& storage, Id node, std::span<const Type> types);

}  // namespace graft::internal

#endif  // GRAFT_LIB_IR_INFER_H_
