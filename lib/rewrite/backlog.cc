#include "lib/rewrite/backlog.h"

#include <limits>

namespace graft::internal {
namespace {

// Within a run, no more users of one node are followed than this, so that a value with very many
// costs no more than others. One whole sweep then makes up for all that were left out.
constexpr int kMostUsersFollowed = 16;

}  // namespace

// Lists in `roots_` the nodes at which a pattern could see one of these.
void Backlog::FindRootsNear(std::span<const Stamp> changed, int64_t most_users) {
  reached_.clear();
  roots_.clear();
  const auto reach = [&](Id node) {
    if (node == 0 || storage_[node].has(Record::kPending)) return;
    storage_[node].set(Record::kPending);
    reached_.push(node);
  };
  for (const Stamp node : changed) {
    if (storage_.IsAlive(node)) reach(node.id);
  }
  size_t begin = 0;
  for (int level = 0; level < rules_.depth; ++level) {
    for (const size_t end = reached_.size(); begin < end; ++begin) {
      int followed = 0;
      owes_whole_sweep_ |= !storage_.AllUses(reached_[begin], [&](UseId use) {
        reach(storage_.use(use).user);
        return ++followed <= most_users;
      });
    }
  }
  for (const Id node : reached_) {
    storage_[node].clear(Record::kPending);
    if (rules_.tree.MayMatch(storage_, storage_[node])) roots_.push(storage_.StampOf(node));
  }
}

bool Backlog::StartNearChanges(Agenda& agenda) {
  FindRootsNear(changed_, kMostUsersFollowed);
  changed_.clear();
  return agenda.StartPartial(roots_);
}

bool Backlog::Resume(const Bookmark& bookmark, Agenda& agenda) {
  const Journal* journal = bookmark.journal.get();
  if (journal == nullptr || journal != storage_.journal.get()) return false;
  const auto changed = std::span<const Stamp>(journal->nodes).subspan(bookmark.position);
  if (!IsWorthListing(std::ssize(changed))) return false;
  FindRootsNear(changed, std::numeric_limits<int>::max());
  for (const Stamp node : bookmark.doubts) roots_.push(node);
  agenda.StartPartial(roots_);
  return true;
}

std::vector<Stamp> Backlog::TakeDoubts() {
  std::vector<Stamp> alive;
  for (const Stamp node : doubts_) {
    if (!storage_.IsAlive(node)) continue;
    storage_[node.id].clear(Record::kDoubtful);
    alive.push_back(node);
  }
  doubts_.clear();
  return alive;
}

}  // namespace graft::internal
