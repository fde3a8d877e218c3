// Carries out a draft, all of it or none.
//
// The draft is applied, checked in the state that results, and undone if a check fails. Undoing
// needs next to no log: the uses of a replaced value move as one run, an unlinked use remembers its
// place, and a dead node is freed only when nothing can fail any more.

#ifndef GRAFT_LIB_REWRITE_COMMIT_H_
#define GRAFT_LIB_REWRITE_COMMIT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "graft/rewrite/observer.h"
#include "lib/ir/storage.h"
#include "lib/rewrite/agenda.h"
#include "lib/rewrite/backlog.h"
#include "lib/rewrite/draft.h"
#include "lib/rewrite/order.h"
#include "lib/support/stack.h"

namespace graft::internal {

class Committer {
 public:
  // It tells the backlog, if there is one, which of the nodes that were there it changes.
  Committer(Draft& draft, Agenda& agenda, Backlog* backlog = nullptr);
  Committer(const Committer&) = delete;
  Committer& operator=(const Committer&) = delete;
  // A type rule may throw in mid-commit.
  ~Committer() {
    if (in_progress_) Undo();
  }

  // For observers: the first fills in what the draft would do, and the second the rest once it is
  // committed.
  void Describe(Commit& commit);
  void Conclude(Commit& commit);
  // `root` may be 0. On failure the draft's status says why. On success the caller must clear the
  // draft, whose nodes are now in the graph or have been freed.
  [[gnu::always_inline]] bool Apply(Id root) {
    if (draft_.actions.size() != 1 || !draft_.actions.begin()->replaces_node())
      return ApplyAll(root);
    return draft_.nodes.empty() ? ReplaceNodeByOld(root) : ReplaceNodeByNew(root);
  }

 private:
  // A use that was pointed elsewhere on its own.
  struct Rewire {
    UseId use;
    Id value;    // The one before.
    UseId prev;  // Its place in that value's list.
  };
  // The attributes or the type that a record had.
  struct Saved {
    Id id;
    uint32_t payload;
    TypeId type;
  };

  [[gnu::always_inline]] void Keep(Id node, Record& record) {
    record.set(Record::kDying);
    erased_.push({node, record.generation, record.op, record.has(Record::kPending)});
  }
  [[gnu::always_inline]] bool IsDead(const Storage& storage, Id node, bool retires = false) const {
    const Record& record = storage[node];
    constexpr uint16_t kSpecial = Record::kManyResults | Record::kDying | Record::kImpure;
    if (record.first_use != 0 || record.op < kConstantOp) return false;
    if (!record.has(kSpecial) && (retires || !storage.has_mutable_values())) [[likely]]
      return true;
    return IsDeadAfterAll(node, retires);
  }
  [[gnu::always_inline]] void NoteChange(Id node) {
    if (node == 0) return;
    if (backlog_ != nullptr && !agenda_.WillReach(node)) backlog_->NoteChange(node);
    if (journal_ != nullptr) journal_->nodes.push(storage_.StampOf(node));
  }

  // In commit.cc. Most edits replace one node, and take the same steps without their loops.
  bool ApplyAll(Id root);
  bool CarryOut(Id root);
  template <bool kCreates>
  bool ReplaceNode(Id root);
  bool ReplaceNodeByOld(Id root);
  bool ReplaceNodeByNew(Id root);
  bool EraseAndCheck(Id root);
  void Finish(Id root, bool creates, SpanIds erased_span);
  void LinkNewNodes(Id root);
  void PlaceElsewhere(const Draft::NewNode& node, Id next);
  void WatchNewNodes();
  void MoveUses(Action& action, const Record& old, bool is_followed);
  void WatchMovedUses(UseId first, UseId end);
  bool IsDeadAfterAll(Id node, bool retires) const;
  SpanIds Erase(Id node, bool keeps_all);
  void NoteReleased();
  bool Check();
  void Inherit(Id heir, Id old);
  void PassOnLegacy();
  void SettleNewNodes(SpanIds span);
  void FreeKept();
  void ListInJournal(Id root);
  void Undo();

  // In commit_report.cc.
  void ListChange(const Action& action, Commit& commit);
  void ListErased();

  // In commit_in_place.cc: the actions beyond replacing.
  void Point(UseId use, Id value);
  bool FindExcuses();
  void ChangeInPlace();
  void ChangeOutputs(const Action& action);
  bool IsSureInPlace();
  absl::Status CheckInPlace();
  absl::Status CheckEdited(Id node);
  absl::Status CheckRemovals();
  absl::Status CheckRetyped(const Saved& saved) const;
  absl::Status CheckUnused(Id node) const;
  void SettleInPlace();
  void SettleInterface();
  void UndoInPlace();

  Draft& draft_;
  Storage& storage_;
  Agenda& agenda_;
  Backlog* backlog_;
  std::shared_ptr<Journal> journal_;
  OrderKeeper order_;
  bool in_progress_ = false;
  // Whether a journal or an observer wants to know all that a commit does.
  bool is_followed_;
  // What `Conclude` will tell.
  struct Aftermath {
    std::vector<Node> changed;
    std::vector<Node> erased;
    std::vector<int> outputs;
    int num_outputs_before = 0;
    bool shifts_outputs = false;
  };
  std::unique_ptr<Aftermath> aftermath_;

  Stack<Id> doomed_;  // Found dead, and still linked to their operands.
  // The erased nodes that are not freed at once, consumers first.
  Stack<Erased> erased_;

  Stack<Rewire> rewired_;
  Stack<Id> edited_;
  // Edited nodes whose type rule disagreed with them already.
  std::vector<Id> excused_;
  Stack<Saved> saved_;
  std::vector<UseId> restated_outputs_;
  std::vector<OutputRecord> new_outputs_;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_REWRITE_COMMIT_H_
