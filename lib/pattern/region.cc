// The search for the region of a `dominates` pattern.

#include <queue>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "lib/pattern/search.h"

namespace graft::internal {

// Walks back from the child, latest operator first, so that all users of an operator have been seen
// before it. One that is also used elsewhere then ends the walk at once.
// NOLINTNEXTLINE(misc-no-recursion): a probe may meet a nested `dominates`.
Search::GoalId Search::MatchRegion(const Step& step, const Goal& goal) {
  const StepId parent_step = step.children[0];
  const StepId element_step = step.children[1];
  const Id child = storage_.NodeOf(goal.value);
  absl::flat_hash_set<Id> region = {child};
  std::priority_queue<std::pair<uint64_t, Id>> pending;
  pending.emplace(storage_[child].order, child);
  Id parent = 0;
  GoalId next = goal.next;

  Id outsider = 0;
  const auto is_inside = [&](UseId use) {
    return region.contains(outsider = storage_.use(use).user);
  };
  while (!pending.empty()) {
    const Id node = pending.top().second;
    pending.pop();
    if (node != child) {
      if (!storage_.AllUses(node, is_inside))
        return Fail(Fault::kEscapes, goal.step, node, outsider);
      next = Push(element_step, node, next);
    }
    bool leads_on = false;
    for (uint32_t i = 0; i < storage_[node].num_operands; ++i) {
      const Id value = storage_.Operand(node, i);
      const Id producer = storage_.NodeOf(value);
      if (value == 0 || storage_[value].op == kConstantOp) continue;
      if (producer == storage_.NodeOf(parent) || region.contains(producer)) {
        // Reached before, by another route.
      } else if (const bool is_parent = Probe(parent_step, value);
                 is_parent || (producer != value && Probe(parent_step, producer))) {
        if (parent != 0) return Fail(Fault::kTwoParents, goal.step, value, parent);
        parent = is_parent ? value : producer;
      } else if (!storage_[producer].is_operator()) {
        continue;
      } else if (Probe(steps_[element_step].children[0], producer)) {
        region.insert(producer);
        pending.emplace(storage_[producer].order, producer);
      } else {
        return Fail(Fault::kOffPath, goal.step, producer);
      }
      leads_on = true;
    }
    if (!leads_on) return Fail(Fault::kNoParent, goal.step, node);
  }
  if (!storage_.AllUses(storage_.NodeOf(parent), is_inside)) {
    return Fail(Fault::kEscapes, goal.step, parent, outsider);
  }
  return Push(parent_step, parent, next);
}

}  // namespace graft::internal
