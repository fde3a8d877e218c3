// Keeps operators after their operands while a commit adds edges.

#ifndef GRAFT_LIB_REWRITE_ORDER_H_
#define GRAFT_LIB_REWRITE_ORDER_H_

#include <cstdint>

#include "absl/status/status.h"
#include "lib/ir/storage.h"
#include "lib/rewrite/effects.h"
#include "lib/support/stack.h"

namespace graft::internal {

// An edge that runs backward is mended by moving its producer, and whatever that needs, to just
// before its user. The search stops at everything that is earlier already, so it is also a cheap
// test for cycles.
class OrderKeeper {
 public:
  explicit OrderKeeper(Storage& storage) : storage_(storage) {}

  // Notes the edge if it runs backward, and says whether it does.
  bool Watch(UseId use) {
    if (!RunsBackward(use)) return false;
    backward_.push(use);
    return true;
  }
  bool has_work() const { return !backward_.empty(); }
  // Fails on a cycle, or if an effect would cross another.
  absl::Status Mend();
  void ForEachMoved(auto visit) const {
    for (const Move& move : moves_) visit(move.node);
  }
  // One of these two ends each commit that had work.
  void Keep() {
    backward_.clear();
    moves_.clear();
  }
  void Undo();

 private:
  struct Move {
    Id node;
    Id next;  // Before the move.
  };
  struct Frame {
    Id node;
    uint32_t operand;
  };

  bool RunsBackward(UseId use) const {
    const UseRecord& edge = storage_.use(use);
    return edge.user != 0 && !storage_[edge.user].has(Record::kDying) &&
           storage_[storage_.NodeOf(edge.value)].order >= storage_[edge.user].order;
  }

  absl::Status CollectAncestors(Id producer, Id user);
  absl::Status CheckEffects(Id user);

  Storage& storage_;
  Effects effects_;
  Stack<UseId> backward_;
  Stack<Move> moves_;
  Stack<Frame> path_;
  Stack<Id> hoisted_;  // Producers first.
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_REWRITE_ORDER_H_
