#include "lib/rewrite/agenda.h"

#include <algorithm>

namespace graft::internal {

Agenda::~Agenda() {
  while (NextListed() != 0) {
  }
}

void Agenda::Begin() {
  entries_.clear();
  successors_.clear();
  next_ = 0;
}

void Agenda::StartWhole(bool with_operators, bool with_leaves) {
  Begin();
  const bool is_forward = order_ == Order::kProducersFirst;
  ahead_ = 0;
  if (with_operators) ahead_ = is_forward ? storage_.operators.first : storage_.operators.last;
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
  if (ahead_ != 0) entries_.reserve(entries_.size() + storage_.operators.size);
  for (; ahead_ != 0; ahead_ = storage_[ahead_].*beyond_) List(ahead_);
}

Id Agenda::NextListed() {
  while (next_ < entries_.size()) {
    const Stamp entry = entries_[next_++];
    const Id node = storage_.IsAlive(entry) ? entry.id : SuccessorOf(entry);
    if (node == 0) continue;
    storage_[node].clear(Record::kPending);
    return node;
  }
  return 0;
}

bool Agenda::StartPartial(std::span<const Stamp> nodes) {
  Begin();
  for (const Stamp node : nodes) {
    if (storage_.IsAlive(node) && !storage_[node.id].has(Record::kPending)) List(node.id);
  }
  const auto place = [&](Stamp node) { return std::pair(storage_[node.id].order, node.id); };
  if (!std::ranges::is_sorted(entries_, {}, place)) std::ranges::sort(entries_, {}, place);
  if (order_ == Order::kConsumersFirst) std::ranges::reverse(entries_);
  return !entries_.empty();
}

Id Agenda::SuccessorOf(Stamp entry) const {
  while (!successors_.empty() && !storage_.IsAlive(entry)) {
    const auto found = successors_.find(KeyOf(entry));
    if (found == successors_.end()) break;
    entry = found->second;
  }
  return storage_.IsAlive(entry) ? entry.id : 0;
}

// A node takes the place of its original. One that was built afresh has none, and takes that of an
// erased node with the same operator.
void Agenda::PassPlacesOn(std::span<const Draft::NewNode> created, std::span<const Erased> erased) {
  vacancies_.clear();
  for (const Erased& node : erased) {
    if (node.was_pending) vacancies_.push_back(node);
  }
  const auto take = [&](Erased& vacancy, Id heir) {
    vacancy.was_pending = false;
    storage_[heir].set(Record::kPending);
    successors_[KeyOf({vacancy.id, vacancy.generation})] = storage_.StampOf(heir);
  };
  const auto is_unplaced = [&](Id node) {
    return storage_[node].op != kNoOp && !storage_[node].has(Record::kPending);
  };

  std::ranges::sort(vacancies_, {}, &Erased::id);
  for (const Draft::NewNode& node : created) {
    const auto vacancy = std::ranges::lower_bound(vacancies_, node.original, {}, &Erased::id);
    const bool is_open =
        vacancy != vacancies_.end() && vacancy->id == node.original && vacancy->was_pending;
    if (is_open && is_unplaced(node.id)) take(*vacancy, node.id);
  }

  // Erased nodes were listed consumers first, and new ones producers first.
  const auto is_fresh = [&](const Draft::NewNode& node) {
    return node.original == 0 && is_unplaced(node.id);
  };
  if (std::ranges::none_of(created, is_fresh)) return;
  absl::flat_hash_map<OpId, std::vector<Erased>> by_op;
  for (const Erased& node : erased) {
    if (node.was_pending && !successors_.contains(KeyOf({node.id, node.generation})))
      by_op[node.op].push_back(node);
  }
  for (const Draft::NewNode& node : created) {
    if (!is_fresh(node)) continue;
    std::vector<Erased>& open = by_op[storage_[node.id].op];
    if (open.empty()) continue;
    take(open.back(), node.id);
    open.pop_back();
  }
}

}  // namespace graft::internal
