#include "lib/rewrite/commit.h"

#include <algorithm>

#include "graft/ir/status.h"
#include "graft/rewrite/edit.h"
#include "lib/rewrite/change.h"

namespace graft {
namespace internal {

using Kind = Action::Kind;

void Committer::MarkNeeded() {
  if (draft_.nodes.empty()) return;
  const auto need = [&](Id value) {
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
      if (storage_.HasEffects(node)) need(node);
      if (!storage_[node].has(Record::kNeeded)) continue;
      for (uint32_t k = 0; k < storage_[node].num_operands; ++k) {
        again = (need(storage_.Operand(node, k)) && !draft_.is_plain) || again;
      }
    }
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

void Committer::Point(UseId use, Id value) {
  UseRecord& record = storage_.use(use);
  rewired_.push({use, record.value, record.prev});
  if (record.value != 0) maybe_dead_.push(storage_.NodeOf(record.value));
  storage_.UnlinkUse(use);
  record.value = value;
  storage_.LinkUse(use);
}

// All uses are listed before any moves, so that one replacement does not feed the next.
inline void Committer::Redirect() {
  for (const Action& action : draft_.actions) {
    if (action.kind == Kind::kReplace) {
      for (UseId at = storage_[action.target].first_use; at != 0; at = storage_.use(at).next) {
        planned_.push({at, action.value, 0});
      }
    }
    if (action.kind == Kind::kReplace ? action.index == Action::kAndRetire
                                      : action.kind <= Kind::kErase) {
      storage_[action.target].set(Record::kRetired);
      maybe_dead_.push(action.target);
    }
  }
  while (!planned_.empty()) {
    const Rewire rewire = planned_.pop();
    Point(rewire.use, rewire.value);
  }
}

inline void Committer::LinkNewNodes(Id root) {
  for (const Draft::NewNode& node : draft_.nodes) storage_[node.id].order = 0;
  for (const Draft::NewNode& node : draft_.nodes) {
    Record& record = storage_[node.id];
    if (!record.has(Record::kNeeded)) continue;
    created_.push(node);
    if (!record.is_operator()) {
      if (record.op == kConstantOp) storage_.AppendConstant(node.id);
      continue;
    }
    Id next = storage_[root].is_operator() ? root : 0;
    Id latest = 0;
    for (UseId use = record.operands; use < record.operands + record.num_operands; ++use) {
      storage_.LinkUse(use);
      const Id producer = storage_.NodeOf(storage_.use(use).value);
      if (storage_[producer].order > storage_[latest].order) latest = producer;
    }
    if (storage_.HasEffects(node.id) && storage_[node.original].is_operator()) {
      next = node.original;
    } else if (next != 0 && storage_[latest].order >= storage_[next].order) {
      next = storage_[latest].next;
    }
    storage_.InsertOperator(node.id, next);
  }
}

inline void Committer::EraseDead() {
  while (!maybe_dead_.empty()) {
    const Id node = maybe_dead_.pop();
    if (!IsDead(node)) continue;
    Kill(node);
    const Record& record = storage_[node];
    for (UseId use = record.operands; use < record.operands + record.num_operands; ++use) {
      UseRecord& edge = storage_.use(use);
      if (edge.value == 0) continue;
      rewired_.push({use, edge.value, edge.prev});
      storage_.UnlinkUse(use);
      if (storage_[edge.value].first_use == 0) maybe_dead_.push(storage_.NodeOf(edge.value));
      edge.value = 0;
    }
  }
}

void Committer::Inherit(Id heir, Id old) {
  if (storage_[old].details == 0 || !storage_[storage_.NodeOf(old)].has(Record::kDying)) return;
  Details& from = storage_.EditDetails(old);
  Details& to = storage_.EditDetails(heir);
  if (to.name.empty()) to.name.swap(from.name);
  if (to.host_id == 0) to.host_id = from.host_id;
  if (to.annotations == 0 && storage_[heir].type == storage_[old].type) {
    to.annotations = from.annotations;
  }
}

// Gives new nodes their spans, names and host ids, and frees those that nothing needs.
void Committer::SettleNewNodes(Id root) {
  Storage& storage = storage_;
  SpanIds erased_span;
  bool has_details = false;
  for (const Erased& node : erased_) {
    const Record& record = storage[node.id];
    if (record.is_operator()) erased_span.Merge(record.span);
    has_details = has_details || record.details != 0;
  }
  if (erased_span.last == 0) erased_span = storage[root].span;

  if (has_details) {
    for (const Action& action : draft_.actions) {
      if (action.kind == Kind::kReplace && draft_.IsStaged(action.value))
        Inherit(action.value, action.target);
    }
    for (const Draft::NewNode& node : created_) Inherit(node.id, node.original);
  }

  int operators = 0;
  for (const Draft::NewNode& node : created_) operators += storage[node.id].is_operator() ? 1 : 0;
  for (const Draft::NewNode& node : draft_.nodes) {
    Record& record = storage[node.id];
    // Among several new operators, a clone stands for its original alone.
    const bool keeps_own = !record.is_operator() || (node.is_clone && operators > 1);
    if (!keeps_own || record.span.last == 0) record.span.Merge(erased_span);
    if (!record.has(Record::kNeeded)) storage.Free(node.id);
    record.clear(Record::kStaged | Record::kNeeded);
  }
}

absl::Status Committer::Apply(Id root) {
  created_.clear();
  erased_.clear();
  rewired_.clear();
  edited_.clear();
  redirected_ = 0;
  order_.Begin();
  MarkNeeded();
  in_progress_ = true;
  const bool is_plain = draft_.is_plain;

  if (!is_plain) NoteEditedNodes();
  Redirect();
  if (!is_plain) ChangeInPlace();
  redirected_ = rewired_.size();
  LinkNewNodes(root);
  EraseDead();

  for (uint32_t i = 0; i < redirected_; ++i) order_.Watch(rewired_[i].use);
  for (const Draft::NewNode& node : created_) {
    const Record& record = storage_[node.id];
    for (uint32_t i = 0; i < record.num_operands; ++i) order_.Watch(record.operands + i);
  }
  absl::Status status = order_.Mend();
  if (!is_plain && status.ok()) status = CheckInPlace();
  if (!status.ok()) [[unlikely]] {
    Undo();
    draft_.Discard();
    return status;
  }

  in_progress_ = false;
  if (!is_plain) SettleInPlace();
  for (const Action& action : draft_.actions) storage_[action.target].clear(Record::kRetired);
  SettleNewNodes(root);
  FreeErased();
  draft_.Clear();
  return status;
}

void Committer::Undo() {
  in_progress_ = false;
  order_.Undo();
  const auto restore_until = [&](uint32_t size) {
    while (rewired_.size() > size) {
      const Rewire rewire = rewired_.pop();
      storage_.UnlinkUse(rewire.use);
      storage_.use(rewire.use).value = rewire.value;
      storage_.LinkUse(rewire.use, rewire.prev);
    }
  };
  restore_until(redirected_);
  while (!created_.empty()) {
    const Id node = created_.pop().id;
    const Record& record = storage_[node];
    for (uint32_t i = 0; i < record.num_operands; ++i) storage_.UnlinkUse(record.operands + i);
    if (record.is_operator()) storage_.RemoveOperator(node);
    if (record.op == kConstantOp) storage_.RemoveConstant(node);
  }
  restore_until(0);
  for (const Erased& node : erased_) storage_[node.id].clear(Record::kDying);
  for (const Action& action : draft_.actions) storage_[action.target].clear(Record::kRetired);
  UndoInPlace();
}

}  // namespace internal

absl::Status ApplyEdit(Graph& graph, const std::function<Outcome(Edit&)>& stage) {
  Context context;
  internal::Draft draft(graph.storage(), context);
  Edit edit(draft);
  const Outcome outcome = stage(edit);
  if (!outcome.accepted()) return outcome.status();
  GRAFT_RETURN_IF_ERROR(draft.status);
  return ChangesAnything(draft) ? internal::Committer(draft).Apply(0) : absl::OkStatus();
}

}  // namespace graft
