#include "lib/rewrite/commit.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "graft/ir/status.h"
#include "lib/rewrite/edit_checks.h"

namespace graft::internal {

using Kind = Action::Kind;

Committer::Committer(Draft& draft, Agenda& agenda, Backlog* backlog)
    : draft_(draft),
      storage_(draft.storage),
      agenda_(agenda),
      backlog_(backlog),
      journal_(storage_.journal),
      order_(storage_),
      is_followed_(journal_ != nullptr) {}

// For a node that has effects, or an operand that comes after `next`, its usual place.
[[gnu::noinline]] void Committer::PlaceElsewhere(const Draft::NewNode& node, Id next) {
  agenda_.ProtectAll();
  Id latest = 0;
  for (const UseRecord& use : storage_.OperandsOf(node.id)) {
    const Id producer = storage_.NodeOf(use.value);
    if (storage_[producer].order > storage_[latest].order) latest = producer;
  }
  if (storage_.HasEffects(node.id) && storage_[node.original].is_operator()) {
    next = node.original;
  } else if (next != 0 && storage_[latest].order >= storage_[next].order) {
    next = storage_[latest].next;
  }
  storage_.InsertOperator(node.id, next);
}

[[gnu::always_inline]] inline void Committer::LinkNewNodes(Id root) {
  Storage& storage = storage_;
  const Id usual = storage[root].is_operator() ? root : 0;
  bool needs_watching = draft_.Has(Kind::kSetOperand);
  // If every new node has a user, as in most edits, all are needed.
  const auto has_user = [&](const Draft::NewNode& node) {
    return storage[node.id].has(Record::kNeeded);
  };
  bool are_all_used = !needs_watching;
  for (const Draft::NewNode& node : draft_.nodes) are_all_used &= has_user(node);
  if (!are_all_used) [[unlikely]] {
    draft_.MarkNeeded();
    // An operand may be a new node that has no place yet.
    for (const Draft::NewNode& node : draft_.nodes) storage[node.id].order = 0;
  }
  for (const Draft::NewNode& node : draft_.nodes) {
    const Id id = node.id;
    Record& record = storage[id];
    if (!record.has(Record::kNeeded)) [[unlikely]]
      continue;
    if (!record.is_operator()) {
      record.order = 0;
      if (record.op == kConstantOp) storage.AppendConstant(id);
      continue;
    }
    const uint64_t limit = storage[usual].order;
    bool is_usual = limit != 0 && !storage.HasEffects(id);
    for (UseId use = record.operands, end = use + record.num_operands; use != end; ++use) {
      if (storage.NodeOf(storage[storage.use(use).value]).order >= limit) [[unlikely]]
        is_usual = false;
      storage.LinkUse(use);
    }
    if (is_usual) [[likely]] {
      storage.InsertOperator(id, usual);
    } else {
      needs_watching = true;
      PlaceElsewhere(node, usual);
    }
  }
  if (needs_watching) [[unlikely]]
    WatchNewNodes();
}

[[gnu::noinline]] void Committer::WatchNewNodes() {
  for (const Draft::NewNode& node : draft_.nodes) {
    const Record& record = storage_[node.id];
    for (uint32_t i = 0; i < record.num_operands && record.has(Record::kNeeded); ++i) {
      if (order_.Watch(record.operands + i)) agenda_.ProtectAll();
    }
  }
}

// Puts the uses that the action has taken from a result of `old` before those of its value.
[[gnu::always_inline]] inline void Committer::MoveUses(Action& action, const Record& old,
                                                       bool is_followed) {
  Storage& storage = storage_;
  const Id to = action.value;
  const UseId first = action.first_use;
  UseId last = first;
  for (; storage.use(last).next != 0; last = storage.use(last).next) storage.use(last).value = to;
  Record& value = storage[to];
  const UseId next = value.first_use;
  value.first_use = first;
  storage.use(last).value = to;
  storage.use(last).next = next;
  storage.use(next).prev = last;
  action.last_use = last;

  // Every user comes after the old node.
  if (storage.NodeOf(value).order > old.order) [[unlikely]]
    WatchMovedUses(first, next);
  for (UseId at = first; is_followed && at != next; at = storage.use(at).next)
    NoteChange(storage.use(at).user);
}

[[gnu::noinline]] void Committer::WatchMovedUses(UseId first, UseId end) {
  for (UseId at = first; at != end; at = storage_.use(at).next) {
    if (order_.Watch(at)) agenda_.ProtectAll();
  }
}

[[gnu::noinline]] bool Committer::IsDeadAfterAll(Id node, bool retires) const {
  const Record& record = storage_[node];
  return storage_.IsUnused(node) && !record.has(Record::kDying) &&
         (retires || record.has(Record::kRetired) || !storage_.HasEffects(node));
}

// Erases a dead node, and then whatever that leaves dead. It gives the span of those operators.
[[gnu::always_inline]] inline SpanIds Committer::Erase(Id node, bool keeps_all) {
  Storage& storage = storage_;
  SpanIds span;
  for (Record* record = &storage[node];;) {
    Id next = 0;
    for (UseId use = record->operands, end = use + record->num_operands; use != end; ++use) {
      const Id value = storage.use(use).value;
      if (!storage.UnlinkUse(storage.use(use))) continue;
      const Id producer = storage.NodeOf(value);
      if (!IsDead(storage, producer)) continue;
      if (next != 0) [[unlikely]]
        doomed_.push(next);
      next = producer;
    }
    // A new node may inherit from one that has these, or details.
    constexpr uint16_t kLegacy = Record::kHasHostId | Record::kPending | Record::kStaged;
    if (keeps_all || !record->is_operator() || record->details != 0 || record->has(kLegacy)) {
      if (record->is_operator()) span.Merge(record->span);
      Keep(node, *record);
    } else {
      span.Merge(record->span);
      storage.RemoveOperator(*record);
      storage.FreeBare(node, *record);
    }
    if (next == 0 && doomed_.empty()) return span;
    node = next != 0 ? next : doomed_.pop();
    record = &storage[node];
  }
}

// A value that has lost a use may no longer keep a match from being offered.
[[gnu::noinline]] void Committer::NoteReleased() {
  const auto release = [&](Id value) {
    const Id node = storage_.NodeOf(value);
    if (storage_[node].is_operator() && !storage_[node].has(Record::kDying)) {
      backlog_->NoteChange(node);
    }
  };
  for (const Erased& node : erased_) {
    for (const UseRecord& use : storage_.OperandsOf(node.id)) release(use.value);
  }
  for (const Rewire& rewire : rewired_) release(rewire.value);
}

void Committer::Inherit(Id heir, Id old) {
  if (!storage_[storage_.NodeOf(old)].has(Record::kDying)) return;
  if (storage_.HostIdOf(heir) == 0 && storage_.HostIdOf(old) != 0) {
    storage_.SetHostId(heir, storage_.HostIdOf(old));
  }
  if (storage_[old].details == 0) return;
  Details& from = storage_.EditDetails(old);
  Details& to = storage_.EditDetails(heir);
  if (to.name.empty()) to.name.swap(from.name);
  if (to.annotations == 0 && storage_[heir].type == storage_[old].type) {
    to.annotations = from.annotations;
  }
}

// Lets new nodes take the names, host ids and places in the sweep of the erased ones that were
// kept.
[[gnu::noinline]] void Committer::PassOnLegacy() {
  for (const Action& action : draft_.actions) {
    if (action.kind == Kind::kReplace && draft_.IsStaged(action.value))
      Inherit(action.value, action.target);
  }
  for (const Draft::NewNode& node : draft_.nodes) {
    if (storage_[node.id].has(Record::kNeeded)) Inherit(node.id, node.original);
  }
}

// Gives new nodes their spans, and frees those that nothing needs.
[[gnu::always_inline]] inline void Committer::SettleNewNodes(SpanIds span) {
  Storage& storage = storage_;
  int operators = 0;
  Id last_operator = 0;
  for (const Draft::NewNode& node : draft_.nodes) {
    Record& record = storage[node.id];
    if (!record.has(Record::kNeeded)) [[unlikely]] {
      storage.Free(node.id);
      continue;
    }
    record.clear(Record::kStaged | Record::kNeeded);
    if (record.is_operator()) ++operators, last_operator = node.id;
    const bool keeps_own = (node.is_clone || !record.is_operator()) && record.span.last != 0;
    if (!keeps_own) record.span.Merge(span);
  }
  // A clone stands for its original alone only among several new operators.
  if (operators == 1) storage[last_operator].span.Merge(span);
}

[[gnu::noinline]] void Committer::FreeKept() {
  for (const Erased& node : erased_) {
    if (node.op >= kFirstOperator) {
      storage_.RemoveOperator(storage_[node.id]);
    } else if (node.op == kConstantOp) {
      storage_.RemoveConstant(storage_[node.id]);
    }
    storage_.Free(node.id);
  }
  agenda_.Succeed(draft_.nodes, erased_);
  erased_.clear();
}

[[gnu::noinline]] bool Committer::Check() {
  in_progress_ = true;
  absl::Status status = order_.has_work() ? order_.Mend() : absl::OkStatus();
  if (status.ok() && !draft_.is_plain()) status = CheckInPlace();
  in_progress_ = false;
  if (!status.ok()) {
    Undo();
    return internal::Check(draft_, status);
  }
  if (aftermath_ != nullptr) {
    order_.ForEachMoved([&](Id node) { aftermath_->changed.push_back(storage_.Make<Node>(node)); });
  }
  order_.Keep();
  return true;
}

// What follows the erasing, once nothing can fail.
[[gnu::always_inline]] inline void Committer::Finish(Id root, bool creates, SpanIds erased_span) {
  if (creates) {
    if (!erased_.empty()) PassOnLegacy();
    SettleNewNodes(erased_span.last != 0 ? erased_span : storage_[root].span);
  }
  if (!erased_.empty()) FreeKept();
  ++storage_.version;
  storage_.is_edited = true;
}

// The second half of a commit, after the graph has been rewired.
bool Committer::EraseAndCheck(Id root) {
  const bool is_plain = draft_.is_plain();
  const bool may_fail = order_.has_work() || (!is_plain && !IsSureInPlace());
  const bool releases = backlog_ != nullptr && backlog_->has_doubts();
  const bool keeps_all = may_fail || releases || aftermath_ != nullptr;
  if (journal_ != nullptr) ListInJournal(root);
  SpanIds span;
  const auto erase_if_dead = [&](Id value, bool retires) __attribute__((always_inline)) {
    const Id node = storage_.NodeOf(value);
    if (IsDead(storage_, node, retires)) span.Merge(Erase(node, keeps_all));
  };
  for (const Action& action : draft_.actions) {
    if (action.retires() || action.first_use != 0) erase_if_dead(action.target, action.retires());
  }
  for (const Rewire& rewire : rewired_) erase_if_dead(rewire.value, false);
  if (may_fail && !Check()) return false;

  if (releases) NoteReleased();
  if (aftermath_ != nullptr) ListErased();
  if (!is_plain) SettleInPlace();
  for (const Action& action : draft_.actions) storage_[action.target].clear(Record::kRetired);
  if (journal_ != nullptr && journal_->version == storage_.version) ++journal_->version;
  Finish(root, !draft_.nodes.empty(), span);
  return true;
}

template <bool kCreates>
[[gnu::always_inline]] inline bool Committer::ReplaceNode(Id root) {
  Storage& storage = storage_;
  Action& action = draft_.actions[0];
  const Id node = action.target;
  Record& old = storage[node];
  const bool is_current = agenda_.HasJustPassed(old);
  if (!is_current) agenda_.Protect(node);
  action.first_use = old.first_use;
  old.first_use = 0;
  if (kCreates) {
    storage[action.value].NoteUser();
    LinkNewNodes(root);
  }
  if (action.first_use != 0)
    MoveUses(action, old, journal_ != nullptr || (!is_current && backlog_ != nullptr));
  if (order_.has_work() || is_followed_ || (backlog_ != nullptr && backlog_->has_doubts())) {
    return EraseAndCheck(root);
  }
  Finish(root, kCreates, old.first_use == 0 && old.op != kInputOp ? Erase(node, false) : SpanIds());
  return true;
}

bool Committer::ReplaceNodeByOld(Id root) { return ReplaceNode<false>(root); }
bool Committer::ReplaceNodeByNew(Id root) { return ReplaceNode<true>(root); }

[[gnu::always_inline]] inline bool Committer::CarryOut(Id root) {
  Storage& storage = storage_;
  // All uses are taken before any are given, so that one replacement does not feed the next.
  for (Action& action : draft_.actions) {
    Record& target = storage[action.target];
    if (action.kind == Kind::kReplace) action.first_use = std::exchange(target.first_use, 0);
    if (action.retires()) target.set(Record::kRetired);
    agenda_.Protect(storage.NodeOf(action.target));
  }
  if (!draft_.nodes.empty()) {
    for (const Action& action : draft_.actions) {
      if (!draft_.IsStaged(action.target)) storage[action.value].NoteUser();
    }
    LinkNewNodes(root);
  }
  for (Action& action : draft_.actions) {
    if (action.first_use == 0) continue;
    const Record& old = storage.NodeOf(storage[action.target]);
    MoveUses(action, old,
             journal_ != nullptr || (backlog_ != nullptr && !agenda_.HasJustPassed(old)));
  }
  if (!draft_.is_plain()) ChangeInPlace();
  return EraseAndCheck(root);
}

bool Committer::ApplyAll(Id root) {
  // A file may state types that a rule disagrees with, which is no fault of the edit. That is rare,
  // so it is looked into only after a refusal.
  for (excused_.clear(); !CarryOut(root);) {
    if (!excused_.empty() || !FindExcuses()) return false;
    draft_.status = absl::OkStatus();
  }
  return true;
}

void Committer::ListInJournal(Id root) {
  if (root != 0) journal_->nodes.push(storage_.StampOf(root));
  for (const Draft::NewNode& node : draft_.nodes) journal_->nodes.push(storage_.StampOf(node.id));
}

void Committer::Undo() {
  in_progress_ = false;
  order_.Undo();
  doomed_.clear();
  while (!erased_.empty()) {
    Record& record = storage_[erased_.pop().id];
    record.clear(Record::kDying);
    for (UseId use = record.operands + record.num_operands; use-- > record.operands;) {
      storage_.LinkUse(use, storage_.use(use).prev);
    }
  }
  UndoInPlace();
  for (const Action& action : std::views::reverse(draft_.actions)) {
    if (action.first_use == 0) continue;
    const UseId next = std::exchange(storage_.use(action.last_use).next, 0);
    storage_[action.value].first_use = next;
    storage_.use(next).prev = 0;
  }
  for (const Draft::NewNode& created : std::views::reverse(draft_.nodes)) {
    const Id node = created.id;
    const Record& record = storage_[node];
    if (!record.has(Record::kNeeded)) continue;
    for (const UseRecord& use : storage_.OperandsOf(node)) storage_.UnlinkUse(use);
    if (record.is_operator()) storage_.RemoveOperator(record);
    if (record.op == kConstantOp) storage_.RemoveConstant(record);
  }
  for (const Action& action : draft_.actions) {
    storage_[action.target].clear(Record::kRetired);
    if (action.first_use == 0) continue;
    storage_[action.target].first_use = action.first_use;
    for (UseId at = action.first_use; at != 0; at = storage_.use(at).next) {
      storage_.use(at).value = action.target;
    }
  }
}

}  // namespace graft::internal
