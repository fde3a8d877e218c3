// The commit of an edit that replaces one value by pure nodes which fit where the root is, as most
// edits do. A few comparisons of order prove beforehand that nothing can fail, so it needs no log.

#include "lib/rewrite/commit.h"

namespace graft::internal {

bool Committer::IsDirect(Id root) const {
  const Storage& storage = storage_;
  if (!draft_.is_plain || draft_.actions.size() != 1) return false;
  const Action& action = draft_.actions[0];
  if (action.kind != Action::Kind::kReplace) return false;
  // Every user of the old value comes after this.
  const uint64_t old_order = storage[storage.NodeOf(action.target)].order;
  const Record& replacement = storage[storage.NodeOf(action.value)];
  if (!replacement.has(Record::kStaged))
    return draft_.nodes.empty() && replacement.order <= old_order;

  const uint64_t place = storage[root].order;
  if (place == 0 || place > old_order) return false;
  for (const Draft::NewNode& node : draft_.nodes) {
    const Record& record = storage[node.id];
    if (storage.HasEffects(node.id)) return false;
    for (UseId use = record.operands, end = use + record.num_operands; use != end; ++use) {
      const Record& producer = storage[storage.NodeOf(storage.use(use).value)];
      if (producer.order >= place && !producer.has(Record::kStaged)) return false;
    }
  }
  return true;
}

inline void Committer::LinkBefore(Id root) {
  Storage& storage = storage_;
  if (draft_.nodes.size() == 1) {
    storage[draft_.nodes[0].id].set(Record::kNeeded);
  } else {
    MarkNeeded();
  }
  for (const Draft::NewNode& node : draft_.nodes) {
    Record& record = storage[node.id];
    if (!record.has(Record::kNeeded)) continue;
    created_.push(node);
    for (UseId use = record.operands, end = use + record.num_operands; use != end; ++use) {
      storage.LinkUse(use);
    }
    if (record.is_operator()) {
      storage.InsertOperator(node.id, root);
    } else {
      record.order = 0;
      storage.AppendConstant(node.id);
    }
  }
}

void Committer::ApplyDirectly(Id root) {
  Storage& storage = storage_;
  const Action action = draft_.actions[0];
  const Id old = storage.NodeOf(action.target);
  created_.clear();
  erased_.clear();

  const bool was_used = storage.MoveUses(action.target, action.value);
  if (!draft_.nodes.empty()) LinkBefore(root);
  if (action.index == Action::kAndRetire ? storage.IsUnused(old) && storage[old].op != kInputOp
                                         : was_used && IsDead(old)) {
    Kill(old);
  }
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows as operands are left unused.
  for (uint32_t i = 0; i < erased_.size(); ++i) {
    const Record& record = storage[erased_[i].id];
    for (UseId use = record.operands, end = use + record.num_operands; use != end; ++use) {
      const Id value = storage.use(use).value;
      if (value == 0) continue;
      storage.UnlinkUse(use);
      if (storage[value].first_use == 0 && IsDead(storage.NodeOf(value)))
        Kill(storage.NodeOf(value));
    }
  }
  if (!draft_.nodes.empty()) SettleNewNodes(root);
  FreeErased();
  draft_.Clear();
}

}  // namespace graft::internal
