// The visits that a rule set still owes a graph, so that it need not sweep all of it again.
//
// Where no pattern fitted, that stays so until a commit changes a node within the patterns' depth.
// Any other verdict, such as a callback's that may have read anything, is a doubt, and those nodes
// are visited again after any change at all.

#ifndef GRAFT_LIB_REWRITE_BACKLOG_H_
#define GRAFT_LIB_REWRITE_BACKLOG_H_

#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "lib/ir/storage.h"
#include "lib/rewrite/agenda.h"
#include "lib/rewrite/rule_set.h"
#include "lib/support/stack.h"

namespace graft::internal {

// What a run leaves for the next one with the same rules and options, on the same graph.
struct Bookmark {
  // The next run has to look at what this lists from `position` on. Null if at everything.
  std::shared_ptr<const Journal> journal;
  size_t position = 0;
  std::vector<Stamp> doubts;
};

class Backlog {
 public:
  Backlog(Storage& storage, const RuleSet::Compiled& rules) : storage_(storage), rules_(rules) {}
  Backlog(const Backlog&) = delete;
  Backlog& operator=(const Backlog&) = delete;
  ~Backlog() { TakeDoubts(); }

  // A commit made, changed or rewired the node.
  [[gnu::always_inline]] void NoteChange(Id node) { changed_.push(storage_.StampOf(node)); }
  // False once so many nodes are in doubt that a whole sweep costs less than listing them.
  [[gnu::always_inline]] bool NoteDoubt(Id node) {
    if (storage_[node].has(Record::kDoubtful)) return true;
    storage_[node].set(Record::kDoubtful);
    doubts_.push(storage_.StampOf(node));
    return IsWorthListing(doubts_.size());
  }
  bool has_doubts() const { return !doubts_.empty(); }
  // Whether changes were too far-reaching to follow, since the last call.
  bool TakeOwesWholeSweep() { return std::exchange(owes_whole_sweep_, false); }

  // Each of these starts a partial sweep, or gives false if there is nothing to visit.
  bool StartNearChanges(Agenda& agenda);
  bool StartAtDoubts(Agenda& agenda) { return agenda.StartPartial(TakeDoubts()); }
  // What is owed to a run that left this bookmark. False if that is a whole sweep.
  bool Resume(const Bookmark& bookmark, Agenda& agenda);

  std::vector<Stamp> TakeDoubts();

 private:
  // Listing a node costs as much as passing several.
  bool IsWorthListing(int64_t nodes) const { return nodes * 4 <= storage_.operators.size; }
  void FindRootsNear(std::span<const Stamp> changed, int64_t most_users);

  Storage& storage_;
  const RuleSet::Compiled& rules_;
  Stack<Stamp> changed_;
  Stack<Stamp> doubts_;
  Stack<Stamp> roots_;
  Stack<Id> reached_;
  bool owes_whole_sweep_ = false;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_REWRITE_BACKLOG_H_
