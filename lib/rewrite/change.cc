#include "lib/rewrite/change.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"

namespace graft::internal {
namespace {

// Pairs new nodes with the old ones that they rebuild.
class Twins {
 public:
  explicit Twins(Draft& draft)
      : draft_(draft), storage_(draft.storage), twins_(draft.nodes.size()) {}

  bool Rebuilds(Id old_value, Id new_value) {
    pending_.clear();
    pending_.emplace_back(old_value, new_value);
    while (!pending_.empty()) {
      const auto [old, fresh] = pending_.back();
      pending_.pop_back();
      if (old != fresh && !Pair(old, fresh)) return false;
    }
    return true;
  }

  bool ChangesSomething(const Action& action) {
    if (draft_.IsStaged(action.target)) return false;
    const Id target = action.target;
    switch (action.kind) {
      case Action::Kind::kReplace:
        return (action.replaces_node() || storage_[target].first_use != 0) &&
               !Rebuilds(target, action.value);
      case Action::Kind::kRetire:
        return !IsRebuilt(target);
      case Action::Kind::kSetOperand:
        return !Rebuilds(storage_.Operand(target, action.index), action.value);
      case Action::Kind::kSetAttr: {
        const auto& [key, value] = *storage_.attrs(action.index).begin();
        return storage_.Make<Node>(target).attr(key) != value;
      }
      case Action::Kind::kSetType:
        return storage_[target].type != action.index;
      case Action::Kind::kSetName:
        return storage_.DetailsOf(target).name != draft_.entries[action.index].name;
      case Action::Kind::kSetAnnotations:
        return storage_.Make<Value>(target).annotations() != draft_.entries[action.index].attrs;
      case Action::Kind::kSetOutput:
        return !Rebuilds(storage_.use(storage_.outputs[action.index].use).value, action.value);
      default:
        return true;
    }
  }

  bool AddsAnEffect() const {
    for (uint32_t i = 0; i < twins_.size(); ++i) {
      if (twins_[i] == 0 && storage_.HasEffects(draft_.nodes[i].id)) return true;
    }
    return false;
  }

 private:
  bool Pair(Id old_value, Id new_value) {
    if (old_value == 0 || !draft_.IsStaged(new_value)) return false;
    if (storage_.ResultIndex(old_value) != storage_.ResultIndex(new_value)) return false;
    const Id old = storage_.NodeOf(old_value);
    const Id fresh = storage_.NodeOf(new_value);
    Id& twin = twins_[storage_[fresh].order];
    if (twin != 0) return twin == old;
    twin = old;
    if (!AreAlike(old, fresh)) return false;
    for (uint32_t i = 0; i < storage_[old].num_operands; ++i) {
      pending_.emplace_back(storage_.Operand(old, i), storage_.Operand(fresh, i));
    }
    return true;
  }

  bool AreAlike(Id old, Id fresh) const {
    const Record& a = storage_[old];
    const Record& b = storage_[fresh];
    if (a.op != b.op || a.op == kInputOp) return false;
    if (a.op == kConstantOp) {
      return storage_.HasOneUse(old) && storage_.TensorOf(old) == storage_.TensorOf(fresh);
    }
    const uint32_t count = storage_.NumResults(old);
    if (a.payload != b.payload || a.num_operands != b.num_operands) return false;
    if (count != storage_.NumResults(fresh)) return false;
    for (uint32_t i = 0; i < count; ++i) {
      if (storage_[storage_.Result(old, i)].type != storage_[storage_.Result(fresh, i)].type)
        return false;
    }
    return true;
  }

  bool IsRebuilt(Id old) {
    return std::ranges::find(twins_, old) != twins_.end() ||
           std::ranges::any_of(draft_.nodes, [&](const Draft::NewNode& node) {
             return node.original == old && Rebuilds(old, node.id);
           });
  }

  Draft& draft_;
  const Storage& storage_;
  absl::InlinedVector<Id, 16> twins_;
  std::vector<std::pair<Id, Id>> pending_;
};

}  // namespace

bool DiffersInFull(Draft& draft) {
  Twins twins(draft);
  const auto changes = [&](const Action& action) { return twins.ChangesSomething(action); };
  return std::ranges::any_of(draft.actions, changes) || twins.AddsAnEffect();
}

}  // namespace graft::internal
