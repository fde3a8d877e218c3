// The straight-line form of a program whose every binding has the same shape: one without
// alternatives, lists or regions, as most are. Each step then has a fixed place, so the search
// needs no goals and no trail, and backtracks over commuted operands with two bit masks.

#ifndef GRAFT_LIB_PATTERN_ROUTE_H_
#define GRAFT_LIB_PATTERN_ROUTE_H_

#include <cstdint>
#include <limits>
#include <vector>

#include "lib/ir/op_table.h"

namespace graft::internal {

struct Program;

// Fetches a value, checks it, and binds it to the step `to`.
struct Hop {
  // What to do besides comparing the operator with a range of ids.
  enum class Extra : uint8_t { kNone, kAdmit, kTest, kCompare };
  static constexpr uint32_t kItself = std::numeric_limits<uint32_t>::max();

  // The value is this operand of the node bound to the step `from`.
  uint32_t from = 0;
  uint32_t operand = kItself;
  // The bit that says whether that node's first two operands are swapped, if this is one of them.
  uint32_t swap_bit = 0;
  uint32_t to = 0;
  // Further operands must be absent.
  uint32_t most_operands = std::numeric_limits<uint32_t>::max();
  // For kAdmit: the bit of this node's own swap, if it can have one.
  uint32_t own_bit = 0;
  OpId first_op = kNoOp;
  OpId more_ops = std::numeric_limits<OpId>::max();
  Extra extra = Extra::kNone;
};

struct Route {
  // In the order in which the general search would bind them. Empty if the program has no route.
  std::vector<Hop> hops;
  // For each swap bit, the hop to go on from once it is set.
  std::vector<uint32_t> after_swap;
  // The steps whose nodes may have no user outside the match.
  std::vector<uint32_t> private_steps;
};

Route PlanRoute(const Program& program);

}  // namespace graft::internal

#endif  // GRAFT_LIB_PATTERN_ROUTE_H_
