// What a graph's arenas hold.
//
// A node and its first result are one record, so following an operand to its operator is one load.
// Further results are records of their own. Id 0 of every arena means "none".

#ifndef GRAFT_LIB_IR_RECORD_H_
#define GRAFT_LIB_IR_RECORD_H_

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "graft/ir/attr.h"
#include "lib/ir/op_table.h"
#include "lib/ir/use_arena.h"
#include "lib/support/stack.h"

namespace graft::internal {

using Id = uint32_t;
using TypeId = uint32_t;
using AttrsId = uint32_t;

// The first and last location of a span. Locations are numbered as they are added, so merging is a
// minimum and a maximum, and a span never grows.
struct SpanIds {
  uint32_t first = std::numeric_limits<uint32_t>::max();
  uint32_t last = 0;

  void Merge(SpanIds other) {
    first = std::min(first, other.first);
    last = std::max(last, other.last);
  }
};

struct Record {
  enum Flag : uint16_t {
    kImpure = 1U << 0U,
    kMutable = 1U << 1U,
    kNoResults = 1U << 2U,
    kManyResults = 1U << 3U,
    kHasData = 1U << 4U,  // A constant that is not opaque.
    kHasHostId = 1U << 5U,
    kKeepsType = 1U << 6U,  // The type rule is `SameTypeAsOperand`.
    // These two are set only within a run of the rewriter.
    kPending = 1U << 7U,   // Still to be visited by the sweep under way.
    kDoubtful = 1U << 8U,  // A change anywhere may let a rule apply here.
    kStaged = 1U << 9U,    // Made by an edit that is not yet committed.
    // Staged, and an operand of another such node. Within a commit: will be part of the graph.
    kNeeded = 1U << 10U,
    // The rest are set only within a commit.
    kRetired = 1U << 11U,  // To be erased once unused, even if it has effects.
    kDying = 1U << 12U,
    kEdited = 1U << 13U,
    kHoisted = 1U << 14U,
    kOnPath = 1U << 15U,
  };

  OpId op = kNoOp;
  uint16_t flags = 0;
  uint32_t generation = 0;
  UseId operands = 0;
  uint32_t num_operands = 0;
  UseId first_use = 0;
  TypeId type = 0;
  // Neighbours among the operators or the constants. For a further result, `prev` is its node.
  Id prev = 0;
  Id next = 0;
  // Rises along the operators, with gaps. 0 for inputs and constants.
  uint64_t order = 0;
  // An operator's attributes, a constant's tensor, or a further result's index.
  uint32_t payload = 0;
  uint32_t details = 0;
  SpanIds span;

  bool has(uint16_t any_flag) const { return (flags & any_flag) != 0; }
  void set(uint16_t flag) { flags |= flag; }
  void clear(uint16_t flag) { flags &= static_cast<uint16_t>(~flag); }
  void NoteUser() { flags |= (flags & kStaged) * (kNeeded / kStaged); }
  bool is_operator() const { return op >= kFirstOperator; }
};

// Names a node in a way that shows whether it has been erased.
struct Stamp {
  Id id;
  uint32_t generation;
};

// The nodes that commits have made, changed or rewired, for whoever wants to look only at those.
struct Journal {
  Stack<Stamp> nodes;
  // The graph's version after the last commit listed. If the graph's differs, something is missing.
  uint64_t version = 0;
};

// What few records have, or no rewrite reads.
struct Details {
  std::string name;
  AttrsId annotations = 0;
  std::vector<Id> further_results;
};

struct OutputRecord {
  UseId use = 0;
  std::string name;
  Attrs annotations;
};

struct NodeList {
  Id first = 0;
  Id last = 0;
  int64_t size = 0;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_IR_RECORD_H_
