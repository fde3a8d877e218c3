// Where operators have the operands of a meaning.

#ifndef GRAFT_LIB_PATTERN_PLACEMENT_H_
#define GRAFT_LIB_PATTERN_PLACEMENT_H_

#include <vector>

#include "absl/container/inlined_vector.h"
#include "lib/ir/op_table.h"
#include "lib/pattern/term.h"

namespace graft::internal {

struct Placement {
  // By position in the operator. Null for an operand that is left open.
  absl::InlinedVector<const Term*, 4> operands;
  absl::InlinedVector<OpId, 4> ops = {};
  // The most operands that any of them takes, not counting those that take any number.
  int most = 0;
};

// For an operator pattern that names a meaning. Never empty, but it may have no operators.
std::vector<Placement> PlacementsOf(const Registry::Table& table, const Term& term);

}  // namespace graft::internal

#endif  // GRAFT_LIB_PATTERN_PLACEMENT_H_
