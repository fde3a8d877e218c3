#include "lib/rewrite/order.h"

#include <algorithm>

#include "graft/ir/status.h"
#include "lib/support/strings.h"

namespace graft::internal {

absl::Status OrderKeeper::Mend() {
  effects_ = {};  // Callees may have changed since the last commit.
  // The earliest user first, so that a node moves only once.
  std::ranges::sort(backward_, {}, [&](UseId use) {
    return std::pair(storage_[storage_.use(use).user].order, use);
  });
  for (const UseId use : backward_) {
    if (!RunsBackward(use)) continue;
    const Id user = storage_.use(use).user;
    absl::Status status = CollectAncestors(storage_.NodeOf(storage_.use(use).value), user);
    if (status.ok()) status = CheckEffects(user);
    for (const Frame& frame : path_) storage_[frame.node].clear(Record::kHoisted | Record::kOnPath);
    for (const Id node : hoisted_) storage_[node].clear(Record::kHoisted);
    GRAFT_RETURN_IF_ERROR(status);
    for (const Id node : hoisted_) {
      moves_.push({node, storage_[node].next});
      storage_.RemoveOperator(storage_[node]);
      storage_.InsertOperator(node, user);
    }
  }
  return absl::OkStatus();
}

absl::Status OrderKeeper::CollectAncestors(Id producer, Id user) {
  hoisted_.clear();
  path_.clear();
  for (Id node = producer;;) {
    if (node == user || storage_[node].has(Record::kOnPath)) {
      return Invalid("the edit would make a cycle through ", LabelOf(storage_, node));
    }
    if (storage_[node].order > storage_[user].order && !storage_[node].has(Record::kHoisted)) {
      storage_[node].set(Record::kHoisted | Record::kOnPath);
      path_.push({node, 0});
    }
    while (!path_.empty() && path_.back().operand == storage_[path_.back().node].num_operands) {
      hoisted_.push(path_.pop().node);
      storage_[hoisted_.back()].clear(Record::kOnPath);
    }
    if (path_.empty()) return absl::OkStatus();
    node = storage_.NodeOf(storage_.Operand(path_.back().node, path_.back().operand++));
  }
}

absl::Status OrderKeeper::CheckEffects(Id user) {
  const auto has_effects = [&](Id node) {
    return storage_.HasEffects(node) && !storage_[node].has(Record::kDying) &&
           effects_.Of(storage_.Make<Node>(node));
  };
  // Hoisted effects must be the first ones from the user on, and stay in their order.
  Id expected = user;
  for (const Id node : hoisted_) {
    if (!has_effects(node)) continue;
    while (expected != node && !has_effects(expected)) expected = storage_[expected].next;
    if (expected != node) {
      return Invalid("the edit would move ", LabelOf(storage_, node), " across ",
                     LabelOf(storage_, expected), ", and both have effects");
    }
    expected = storage_[node].next;
  }
  return absl::OkStatus();
}

void OrderKeeper::Undo() {
  backward_.clear();
  while (!moves_.empty()) {
    const Move move = moves_.pop();
    storage_.RemoveOperator(storage_[move.node]);
    storage_.InsertOperator(move.node, move.next);
  }
}

}  // namespace graft::internal
