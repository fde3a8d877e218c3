#include "lib/rewrite/commit.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "graft/ir/status.h"
#include "graft/rewrite/edit.h"
#include "lib/rewrite/change.h"
#include "lib/rewrite/edit_checks.h"

namespace graft {
namespace internal {

using Kind = Action::Kind;

Committer::Committer(Draft& draft, Agenda& agenda, Backlog* backlog)
    : draft_(draft),
      storage_(draft.storage),
      agenda_(agenda),
      backlog_(backlog),
      journal_(storage_.journal),
      is_followed_(backlog != nullptr || journal_ != nullptr),
      order_(storage_) {}

void Committer::MarkNeeded() {
  for (const Draft::NewNode& node : draft_.nodes) storage_[node.id].clear(Record::kNeeded);
  const auto need = [&](Id value) __attribute__((always_inline)) {
    Record& node = storage_[storage_.NodeOf(value)];
    const bool is_news = node.has(Record::kStaged) && !node.has(Record::kNeeded);
    if (is_news) node.set(Record::kNeeded);
    return is_news;
  };
  for (const Action& action : draft_.actions) {
    if (!draft_.IsStaged(action.target)) need(action.value);
  }
  // Operands are older than their users, so one pass will do unless `SetOperand` changed that.
  for (bool again = true; again;) {
    again = false;
    for (uint32_t i = draft_.nodes.size(); i-- > 0;) {
      const Id node = draft_.nodes[i].id;
      if (!storage_[node].has(Record::kNeeded) && !(storage_.HasEffects(node) && need(node)))
        continue;
      for (const UseRecord& use : storage_.OperandsOf(node)) again |= need(use.value);
    }
    again = again && draft_.Has(Kind::kSetOperand);
  }
}

void Committer::Describe(Commit& commit) {
  MarkNeeded();
  for (const Draft::NewNode& node : draft_.nodes) {
    if (storage_[node.id].has(Record::kNeeded) && storage_[node.id].op != kInputOp) {
      commit.created.push_back(storage_.Make<Node>(node.id));
    }
  }
  const auto add = [&](Id before, Id after) {
    const Commit::Change change = {storage_.Make<Value>(before), storage_.Make<Value>(after)};
    if (commit.changes.empty() || commit.changes.back().before != change.before) {
      commit.changes.push_back(change);
    }
  };
  for (const Action& action : draft_.actions) {
    if (draft_.IsStaged(action.target)) continue;
    if (action.kind == Kind::kReplace) add(action.target, action.value);
    if (action.kind == Kind::kSetType) add(action.target, action.target);
    if (action.kind == Kind::kSetOutput) {
      add(storage_.use(storage_.outputs[action.index].use).value, action.value);
    }
    if (action.kind != Kind::kSetOperand && action.kind != Kind::kSetAttr) continue;
    for (uint32_t i = 0; i < storage_.NumResults(action.target); ++i) {
      add(storage_.Result(action.target, i), storage_.Result(action.target, i));
    }
  }
}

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
    MarkNeeded();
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
      if (storage[storage.NodeOf(storage.use(use).value)].order >= limit) [[unlikely]]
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

// Puts the uses that the action has taken from its target before those of its value.
[[gnu::always_inline]] inline void Committer::MoveUses(Action& action) {
  Storage& storage = storage_;
  const Id to = action.value;
  const UseId first = action.first_use;
  UseId last = 0;
  for (UseId at = first; at != 0; at = storage.use(at).next) storage.use(last = at).value = to;
  action.last_use = last;
  Record& value = storage[to];
  const UseId next = value.first_use;
  value.first_use = first;
  storage.use(last).next = next;
  storage.use(next).prev = last;

  // Every user comes after the target.
  const bool may_run_backward =
      storage[storage.NodeOf(to)].order > storage[storage.NodeOf(action.target)].order;
  if (!may_run_backward && !is_followed_) return;
  for (UseId at = first; at != next; at = storage.use(at).next) {
    if (may_run_backward && order_.Watch(at)) [[unlikely]]
      agenda_.ProtectAll();
    NoteChange(storage.use(at).user);
  }
}

[[gnu::noinline]] bool Committer::IsDeadAfterAll(Id node, bool retires) const {
  const Record& record = storage_[node];
  return storage_.IsUnused(node) && !record.has(Record::kDying) &&
         (retires || record.has(Record::kRetired) || !storage_.HasEffects(node));
}

// Erases a dead node, and then whatever that leaves dead. It adds the operators to `span`.
[[gnu::always_inline]] inline void Committer::Erase(Id node, bool keeps_all, SpanIds& span) {
  Storage& storage = storage_;
  while (true) {
    const Record& record = storage[node];
    Id next = 0;
    for (const UseRecord& use : storage.OperandsOf(node)) {
      if (!storage.UnlinkUse(use)) continue;
      const Id producer = storage.NodeOf(use.value);
      if (!IsDead(producer)) continue;
      if (next != 0) [[unlikely]]
        doomed_.push(next);
      next = producer;
    }
    if (record.is_operator()) span.Merge(record.span);
    // A new node may inherit from one that has these.
    constexpr uint16_t kLegacy = Record::kHasHostId | Record::kPending | Record::kStaged;
    if (keeps_all || !record.is_operator() || record.details != 0 || record.has(kLegacy)) {
      Keep(node);
    } else {
      storage.RemoveOperator(node);
      storage.FreeBare(node);
    }
    if (next == 0 && doomed_.empty()) return;
    node = next != 0 ? next : doomed_.pop();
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
      storage_.RemoveOperator(node.id);
    } else if (node.op == kConstantOp) {
      storage_.RemoveConstant(node.id);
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
  order_.Keep();
  return true;
}

template <size_t kExtent>
[[gnu::always_inline]] inline bool Committer::CarryOut(std::span<Action, kExtent> actions,
                                                       Id root) {
  Storage& storage = storage_;
  const bool is_plain = kExtent == 1 || draft_.is_plain();
  const auto replaces = [](const Action& action) {
    return kExtent == 1 || action.kind == Kind::kReplace;
  };

  // All uses are taken before any are given, so that one replacement does not feed the next.
  for (Action& action : actions) {
    Record& target = storage[action.target];
    if (replaces(action)) action.first_use = std::exchange(target.first_use, 0);
    if (kExtent != 1 && action.retires()) target.set(Record::kRetired);
    agenda_.Protect(storage.NodeOf(action.target));
  }
  const bool creates = !draft_.nodes.empty();
  if (creates) {
    for (const Action& action : actions) {
      if (kExtent == 1 || !draft_.IsStaged(action.target)) storage[action.value].NoteUser();
    }
    LinkNewNodes(root);
  }
  for (Action& action : actions) {
    if (action.first_use != 0) MoveUses(action);
  }
  if (!is_plain) ChangeInPlace();
  if (journal_ != nullptr) [[unlikely]]
    ListInJournal(root);

  const bool may_fail = order_.has_work() || (!is_plain && !IsSureInPlace());
  const bool releases = backlog_ != nullptr && backlog_->has_doubts();
  SpanIds span;
  for (const Action& action : actions) {
    const bool retires = kExtent == 1 ? action.index == Action::kAndRetire : action.retires();
    const Id node = storage.NodeOf(action.target);
    if ((retires || action.first_use != 0) && IsDead(node, retires))
      Erase(node, may_fail || releases, span);
  }
  if (!is_plain && !rewired_.empty()) EraseRewired(may_fail || releases, span);
  if (may_fail && !Check()) [[unlikely]]
    return false;

  if (releases) NoteReleased();
  if (!is_plain) SettleInPlace();
  if (kExtent != 1) {
    for (const Action& action : actions) storage[action.target].clear(Record::kRetired);
  }
  if (creates) {
    if (!erased_.empty()) PassOnLegacy();
    SettleNewNodes(span.last != 0 ? span : storage[root].span);
  }
  if (!erased_.empty()) FreeKept();
  ++storage.version;
  if (journal_ != nullptr && journal_->version + 1 == storage.version) [[unlikely]]
    ++journal_->version;
  created_ = draft_.nodes;
  draft_.Clear();
  return true;
}

[[gnu::noinline]] void Committer::EraseRewired(bool keeps_all, SpanIds& span) {
  for (const Rewire& rewire : rewired_) {
    const Id node = storage_.NodeOf(rewire.value);
    if (IsDead(node)) Erase(node, keeps_all, span);
  }
}

bool Committer::ApplyOne(Id root) {
  return CarryOut(std::span<Action, 1>(&draft_.actions[0], 1), root);
}

bool Committer::ApplyAll(Id root) {
  // A file may state types that a rule disagrees with, which is no fault of the edit. That is rare,
  // so it is looked into only after a refusal.
  for (excused_.clear(); !CarryOut(std::span<Action>(draft_.actions), root);) {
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
    if (record.is_operator()) storage_.RemoveOperator(node);
    if (record.op == kConstantOp) storage_.RemoveConstant(node);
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

}  // namespace internal

absl::Status ApplyEdit(Graph& graph, const std::function<Outcome(Edit&)>& stage) {
  Context context;
  internal::Draft draft(graph.storage(), context);
  Edit edit(draft);
  const Outcome outcome = stage(edit);
  GRAFT_RETURN_IF_ERROR(draft.mistake);
  if (!outcome.accepted()) return outcome.status();
  internal::Agenda no_sweep(graph.storage());
  if (draft.status.ok() && ChangesAnything(draft)) internal::Committer(draft, no_sweep).Apply(0);
  return draft.status;
}

}  // namespace graft
