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

  // Fills in what the draft would change and create.
  void Describe(Commit& commit);
  // `root` may be 0. On success the draft is empty, and otherwise its status says why.
  [[gnu::always_inline]] bool Apply(Id root) {
    return draft_.actions.begin() + 1 == draft_.actions.end() &&
                   draft_.kinds == Action::Bit(Action::Kind::kReplace)
               ? ApplyOne(root)
               : ApplyAll(root);
  }

  // The new nodes of the last commit, until another is staged. It may have freed some again.
  std::span<const Draft::NewNode> created() const { return created_; }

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

  [[gnu::always_inline]] void Keep(Id node) {
    Record& record = storage_[node];
    record.set(Record::kDying);
    erased_.push({node, record.generation, record.op, record.has(Record::kPending)});
  }
  [[gnu::always_inline]] bool IsDead(Id node, bool retires = false) const {
    const Record& record = storage_[node];
    constexpr uint16_t kSpecial = Record::kManyResults | Record::kDying | Record::kImpure;
    if (record.first_use != 0 || record.op < kConstantOp) return false;
    if (!record.has(kSpecial) && (retires || !storage_.has_mutable_values())) [[likely]]
      return true;
    return IsDeadAfterAll(node, retires);
  }
  [[gnu::always_inline]] void NoteChange(Id node) {
    if (node == 0) return;
    if (backlog_ != nullptr && !agenda_.WillReach(node)) backlog_->NoteChange(node);
    if (journal_ != nullptr) journal_->nodes.push(storage_.StampOf(node));
  }

  // In commit.cc. The first two are one procedure, which is also compiled for a single replacement
  // so that its loops fall away.
  bool ApplyOne(Id root);
  bool ApplyAll(Id root);
  template <size_t kExtent>
  bool CarryOut(std::span<Action, kExtent> actions, Id root);
  void MarkNeeded();
  void LinkNewNodes(Id root);
  void PlaceElsewhere(const Draft::NewNode& node, Id next);
  void WatchNewNodes();
  void MoveUses(Action& action);
  bool IsDeadAfterAll(Id node, bool retires) const;
  void Erase(Id node, bool keeps_all, SpanIds& span);
  void EraseRewired(bool keeps_all, SpanIds& span);
  void NoteReleased();
  bool Check();
  void Inherit(Id heir, Id old);
  void PassOnLegacy();
  void SettleNewNodes(SpanIds span);
  void FreeKept();
  void ListInJournal(Id root);
  void Undo();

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
  bool is_followed_;  // By either of those.
  OrderKeeper order_;
  bool in_progress_ = false;

  std::span<const Draft::NewNode> created_;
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
