// Carries out a draft, all of it or none.
//
// The draft is applied with a log, checked in the state that results, and undone if a check fails.
// Only then are dead nodes freed.

#ifndef GRAFT_LIB_REWRITE_COMMIT_H_
#define GRAFT_LIB_REWRITE_COMMIT_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "graft/rewrite/observer.h"
#include "lib/ir/storage.h"
#include "lib/rewrite/draft.h"
#include "lib/rewrite/order.h"
#include "lib/support/stack.h"

namespace graft::internal {

class Committer {
 public:
  // A use that was pointed elsewhere, or whose user died.
  struct Rewire {
    UseId use;
    Id value;    // The one before.
    UseId prev;  // Its place in that value's list.
  };
  struct Erased {
    Id id;
    uint32_t generation;
    OpId op;
    bool was_pending;
  };

  explicit Committer(Draft& draft) : draft_(draft), storage_(draft.storage), order_(storage_) {}
  Committer(const Committer&) = delete;
  Committer& operator=(const Committer&) = delete;
  // A type rule may throw in mid-commit.
  ~Committer() {
    if (in_progress_) Undo();
  }

  // Fills in what the draft would change and create.
  void Describe(Commit& commit);
  // `root` may be 0. The draft is empty afterwards, whatever the outcome.
  absl::Status Apply(Id root);

  // Whether the draft is of the common kind that cannot fail, and a quicker way to apply that. It
  // leaves `rewired` and `edited` out of date.
  bool IsDirect(Id root) const;
  void ApplyDirectly(Id root);

  // What the last successful commit did.
  const Stack<Draft::NewNode>& created() const { return created_; }
  const Stack<Erased>& erased() const { return erased_; }
  const Stack<Rewire>& rewired() const { return rewired_; }
  const Stack<Id>& edited() const { return edited_; }

 private:
  // The attributes or the type that a record had.
  struct Saved {
    Id id;
    uint32_t payload;
    TypeId type;
  };

  [[gnu::always_inline]] bool IsDead(Id node) const {
    const Record& record = storage_[node];
    return storage_.IsUnused(node) && !record.has(Record::kDying) && record.op != kInputOp &&
           (record.has(Record::kRetired) || !storage_.HasEffects(node));
  }
  [[gnu::always_inline]] void Kill(Id node) {
    Record& record = storage_[node];
    record.set(Record::kDying);
    erased_.push({node, record.generation, record.op, record.has(Record::kPending)});
  }
  [[gnu::always_inline]] void FreeErased() {
    Storage& storage = storage_;
    for (const Erased& node : erased_) {
      if (node.op >= kFirstOperator) {
        storage.RemoveOperator(node.id);
      } else if (node.op == kConstantOp) {
        storage.RemoveConstant(node.id);
      }
      storage.Free(node.id);
    }
  }

  // In commit_direct.cc.
  void LinkBefore(Id root);

  // In commit.cc.
  void MarkNeeded();
  void Point(UseId use, Id value);
  void Redirect();
  void LinkNewNodes(Id root);
  void EraseDead();
  void Inherit(Id heir, Id old);
  void SettleNewNodes(Id root);
  void Undo();

  // In commit_in_place.cc: the actions beyond replacing.
  void NoteEditedNodes();
  void ChangeInPlace();
  absl::Status CheckInPlace();
  absl::Status CheckNode(Id node);
  absl::Status CheckRetyped(const Saved& saved) const;
  absl::Status CheckUnused(Id node) const;
  void SettleInPlace();
  void UndoInPlace();

  Draft& draft_;
  Storage& storage_;
  OrderKeeper order_;
  bool in_progress_ = false;

  Stack<Draft::NewNode> created_;
  Stack<Erased> erased_;
  Stack<Rewire> rewired_;
  uint32_t redirected_ = 0;  // How many of those came before the new nodes were linked.
  Stack<Rewire> planned_;    // Here `value` is the new one.
  Stack<Id> maybe_dead_;

  Stack<Id> edited_;
  Stack<Id> to_check_;
  Stack<Saved> saved_;
  std::vector<UseId> restated_outputs_;
  std::vector<OutputRecord> new_outputs_;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_REWRITE_COMMIT_H_
