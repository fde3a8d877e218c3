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
      order_(storage_) {}

void Committer::MarkNeeded() {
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
[[gnu::noinline]] Id Committer::PlaceElsewhere(const Draft::NewNode& node, Id next) {
  agenda_.ProtectAll();
  if (storage_.HasEffects(node.id) && storage_[node.original].is_operator()) return node.original;
  Id latest = 0;
  for (const UseRecord& use : storage_.OperandsOf(node.id)) {
    const Id producer = storage_.NodeOf(use.value);
    if (storage_[producer].order > storage_[latest].order) latest = producer;
  }
  return next != 0 && storage_[latest].order >= storage_[next].order ? storage_[latest].next : next;
}

[[gnu::always_inline]] inline void Committer::LinkNewNodes(Id root) {
  Storage& storage = storage_;
  const Id usual = storage[root].is_operator() ? root : 0;
  bool needs_watching = draft_.Has(Kind::kSetOperand);
  if (needs_watching) [[unlikely]] {
    // An operand may then be a new node that has no place yet.
    for (const Draft::NewNode& node : draft_.nodes) storage[node.id].order = 0;
  }
  for (const Draft::NewNode& node : draft_.nodes) {
    Record& record = storage[node.id];
    if (!record.has(Record::kNeeded)) continue;
    created_.push(node);
    if (!record.is_operator()) {
      record.order = 0;
      if (record.op == kConstantOp) storage.AppendConstant(node.id);
      continue;
    }
    uint64_t latest = 0;
    for (UseId use = record.operands, end = use + record.num_operands; use != end; ++use) {
      storage.LinkUse(use);
      latest = std::max(latest, storage[storage.NodeOf(storage.use(use).value)].order);
    }
    const bool is_usual = latest < storage[usual].order && !storage.HasEffects(node.id);
    needs_watching |= !is_usual;
    storage.InsertOperator(node.id, is_usual ? usual : PlaceElsewhere(node, usual));
  }
  if (!needs_watching) [[likely]]
    return;
  for (const Draft::NewNode& node : created_) {
    const Record& record = storage[node.id];
    for (uint32_t i = 0; i < record.num_operands; ++i) {
      if (order_.Watch(record.operands + i)) agenda_.ProtectAll();
    }
  }
}

// Puts the uses that the action has taken from its target before those of its value.
[[gnu::always_inline]] inline void Committer::MoveUses(Action& action) {
  Storage& storage = storage_;
  const Id to = action.value;
  // Every user comes after the target.
  const bool may_run_backward =
      storage[storage.NodeOf(to)].order > storage[storage.NodeOf(action.target)].order;
  const bool is_followed = backlog_ != nullptr || journal_ != nullptr;
  UseId last = 0;
  for (UseId at = action.first_use; at != 0; at = storage.use(at).next) {
    storage.use(last = at).value = to;
    if (may_run_backward && order_.Watch(at)) [[unlikely]]
      agenda_.ProtectAll();
    if (is_followed) NoteChange(storage.use(at).user);
  }
  action.last_use = last;
  const UseId next = std::exchange(storage[to].first_use, action.first_use);
  storage.use(last).next = next;
  storage.use(next).prev = last;
}

[[gnu::always_inline]] inline void Committer::EraseOperands() {
  Storage& storage = storage_;
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows as operands are left unused.
  for (size_t i = 0; i < erased_.size(); ++i) {
    const Record& record = storage[erased_[i].id];
    for (UseId use = record.operands, end = use + record.num_operands; use != end; ++use) {
      const Id value = storage.use(use).value;
      if (value == 0) continue;
      storage.UnlinkUse(use);
      if (storage[value].first_use == 0) KillIfDead(storage.NodeOf(value));
    }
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

// Gives new nodes their spans, names and host ids, and frees those that nothing needs.
[[gnu::always_inline]] inline void Committer::SettleNewNodes(Id root) {
  Storage& storage = storage_;
  SpanIds erased_span;
  uint32_t has_legacy = 0;
  for (const Erased& node : erased_) {
    const Record& record = storage[node.id];
    if (record.is_operator()) erased_span.Merge(record.span);
    has_legacy |= record.details | (record.flags & Record::kHasHostId);
  }
  if (erased_span.last == 0) erased_span = storage[root].span;

  if (has_legacy != 0) {
    for (const Action& action : draft_.actions) {
      if (action.kind == Kind::kReplace && draft_.IsStaged(action.value))
        Inherit(action.value, action.target);
    }
    for (const Draft::NewNode& node : created_) Inherit(node.id, node.original);
  }

  const auto has_several_operators = [&] {
    int count = 0;
    return std::ranges::any_of(created_, [&](const Draft::NewNode& node) {
      return storage[node.id].is_operator() && ++count > 1;
    });
  };
  for (const Draft::NewNode& node : draft_.nodes) {
    Record& record = storage[node.id];
    if (!record.has(Record::kNeeded)) [[unlikely]] {
      storage.Free(node.id);
      continue;
    }
    record.clear(Record::kStaged | Record::kNeeded);
    // Among several new operators, a clone stands for its original alone.
    const bool keeps_own = record.span.last != 0 &&
                           (!record.is_operator() || (node.is_clone && has_several_operators()));
    if (!keeps_own) record.span.Merge(erased_span);
  }
}

[[gnu::always_inline]] inline void Committer::FreeErased() {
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
  created_.clear();
  erased_.clear();

  // All uses are taken before any are given, so that one replacement does not feed the next.
  for (Action& action : actions) {
    agenda_.Protect(storage.NodeOf(action.target));
    if (replaces(action)) action.first_use = std::exchange(storage[action.target].first_use, 0);
    if (action.retires()) storage[action.target].set(Record::kRetired);
  }
  const bool creates = !draft_.nodes.empty();
  if (creates) {
    if (kExtent == 1 && draft_.nodes.size() == 1 && draft_.nodes[0].id == actions[0].value) {
      storage[actions[0].value].set(Record::kNeeded);
    } else {
      MarkNeeded();
    }
    LinkNewNodes(root);
  }
  for (Action& action : actions) {
    if (action.first_use != 0) MoveUses(action);
  }
  if (!is_plain) ChangeInPlace();
  for (const Action& action : actions) {
    if (action.first_use != 0 || action.retires()) KillIfDead(storage.NodeOf(action.target));
  }
  EraseOperands();
  if ((!is_plain || order_.has_work()) && !Check()) return false;

  if (backlog_ != nullptr && backlog_->has_doubts()) NoteReleased();
  if (journal_ != nullptr) [[unlikely]]
    FinishJournal(root);
  if (!is_plain) SettleInPlace();
  for (const Action& action : actions) storage[action.target].clear(Record::kRetired);
  if (creates) SettleNewNodes(root);
  FreeErased();
  agenda_.Succeed(created_, erased_);
  ++storage.version;
  draft_.Clear();
  return true;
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

void Committer::FinishJournal(Id root) {
  if (root != 0) journal_->nodes.push(storage_.StampOf(root));
  for (const Draft::NewNode& node : created_) journal_->nodes.push(storage_.StampOf(node.id));
  if (journal_->version == storage_.version) ++journal_->version;
}

void Committer::Undo() {
  in_progress_ = false;
  order_.Undo();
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
  while (!created_.empty()) {
    const Id node = created_.pop().id;
    const Record& record = storage_[node];
    for (uint32_t i = 0; i < record.num_operands; ++i) storage_.UnlinkUse(record.operands + i);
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
