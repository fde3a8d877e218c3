#include "lib/rewrite/agenda.h"

#include <algorithm>

namespace graft::internal {
namespace {

// The worklist does not follow more users of one node than this, so that a value with very many
// costs no more than others. The next full sweep finds what that misses.
constexpr int kMostUsersFollowed = 16;

}  // namespace

Agenda::~Agenda() {
  while (NextListed() != 0) {
  }
}

void Agenda::Begin() {
  entries_.clear();
  successors_.clear();
  next_ = 0;
}

void Agenda::StartSweep(bool with_leaves) {
  Begin();
  touched_.clear();
  const bool is_forward = order_ == Order::kProducersFirst;
  ahead_ = is_forward ? storage_.operators.first : storage_.operators.last;
  if (!with_leaves) return;
  if (is_forward) ListLeaves();
  ListAhead();
  if (!is_forward) ListLeaves();
}

void Agenda::ListLeaves() {
  const uint32_t first = entries_.size();
  for (const Id input : storage_.inputs) List(input);
  for (Id id = storage_.constants.first; id != 0; id = storage_[id].next) List(id);
  if (order_ == Order::kConsumersFirst) std::reverse(entries_.begin() + first, entries_.end());
}

void Agenda::ListAhead() {
  entries_.reserve(entries_.size() + storage_.operators.size);
  for (; ahead_ != 0; ahead_ = Beyond(ahead_)) List(ahead_);
}

Id Agenda::NextListed() {
  while (next_ < entries_.size()) {
    const Entry entry = entries_[next_++];
    const Id node = IsAlive(entry) ? entry.id : SuccessorOf(entry);
    if (node == 0) continue;
    storage_[node].clear(Record::kPending);
    return node;
  }
  return 0;
}

bool Agenda::ListTouched(int depth) {
  Begin();
  const auto list_once = [&](Id node) {
    if (node != 0 && !storage_[node].has(Record::kPending)) List(node);
  };
  for (const Entry& entry : touched_) {
    if (IsAlive(entry)) list_once(entry.id);
  }
  touched_.clear();
  size_t begin = 0;
  for (int level = 0; level < depth; ++level) {
    for (const size_t end = entries_.size(); begin < end; ++begin) {
      int followed = 0;
      storage_.AllUses(entries_[begin].id, [&](UseId use) {
        list_once(storage_.use(use).user);
        return ++followed < kMostUsersFollowed;
      });
    }
  }
  std::ranges::sort(entries_, {}, [&](const Entry& entry) {
    return std::pair(storage_[entry.id].order, entry.id);
  });
  if (order_ == Order::kConsumersFirst) std::ranges::reverse(entries_);
  return !entries_.empty();
}

void Agenda::Touch(const Committer& commit, Id root) {
  const auto touch = [&](Id node) {
    if (storage_[node].op != kNoOp) touched_.push({node, storage_[node].generation});
  };
  touch(root);
  for (const Id node : commit.edited()) touch(node);
  for (const Draft::NewNode& node : commit.created()) touch(node.id);
  for (const Committer::Rewire& rewire : commit.rewired()) {
    touch(storage_.use(rewire.use).user);
    touch(storage_.NodeOf(rewire.value));
  }
}

Id Agenda::SuccessorOf(Entry entry) const {
  while (!successors_.empty() && !IsAlive(entry)) {
    const auto found = successors_.find(entry.key());
    if (found == successors_.end()) break;
    entry = found->second;
  }
  return IsAlive(entry) ? entry.id : 0;
}

// A node takes the place of its original. One that was built afresh has none, and takes that of an
// erased node with the same operator.
void Agenda::PassPlacesOn(const Committer& commit) {
  vacancies_.clear();
  for (const Committer::Erased& node : commit.erased()) {
    if (node.was_pending) vacancies_.push_back(node);
  }
  const auto take = [&](Committer::Erased& vacancy, Id heir) {
    vacancy.was_pending = false;
    storage_[heir].set(Record::kPending);
    successors_[Entry{vacancy.id, vacancy.generation}.key()] = {heir, storage_[heir].generation};
  };
  const auto is_unplaced = [&](Id node) {
    return storage_[node].op != kNoOp && !storage_[node].has(Record::kPending);
  };

  std::ranges::sort(vacancies_, {}, &Committer::Erased::id);
  for (const Draft::NewNode& node : commit.created()) {
    const auto vacancy =
        std::ranges::lower_bound(vacancies_, node.original, {}, &Committer::Erased::id);
    const bool is_open =
        vacancy != vacancies_.end() && vacancy->id == node.original && vacancy->was_pending;
    if (is_open && is_unplaced(node.id)) take(*vacancy, node.id);
  }

  // Erased nodes were listed consumers first, and new ones producers first.
  const auto is_fresh = [&](const Draft::NewNode& node) {
    return node.original == 0 && is_unplaced(node.id);
  };
  if (std::ranges::none_of(commit.created(), is_fresh)) return;
  absl::flat_hash_map<OpId, std::vector<Committer::Erased>> by_op;
  for (const Committer::Erased& node : commit.erased()) {
    if (node.was_pending && !successors_.contains(Entry{node.id, node.generation}.key()))
      by_op[node.op].push_back(node);
  }
  for (const Draft::NewNode& node : commit.created()) {
    if (!is_fresh(node)) continue;
    std::vector<Committer::Erased>& open = by_op[storage_[node.id].op];
    if (open.empty()) continue;
    take(open.back(), node.id);
    open.pop_back();
  }
}

}  // namespace graft::internal
