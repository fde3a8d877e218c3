// The search for the region of a `dominates` pattern.

#include <queue>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "lib/pattern/search.h"

namespace graft::internal {

// NOLINTBEGIN(misc-no-recursion): a probe may meet a nested `dominates`.

// Whether the code at `at` could match `value` now. Binds nothing.
bool Search::Probe(const Instruction* at, Slot in, Id value) {
  const uint32_t floor = choices_.size();
  const uint32_t trail_size = bindings_.trail.size();
  bindings_.slots[in] = value;
  ++probes_;
  const bool holds = Run(at, floor);
  --probes_;
  choices_.truncate(floor);
  Unwind(trail_size);
  return holds;
}

// Walks back from the child, latest operator first, so that all users of an operator have been seen
// before it. One that is also used elsewhere then ends the walk at once.
bool Search::FindRegion(const Instruction* at, Id child) {
  const auto fail = [&](Fault fault, Id value, Id other = 0) {
    if (bindings_.program->code.explains) NoteFailure({fault, at->step, value, other});
    return false;
  };
  const auto fits_parent = [&](Id value) { return Probe(at + 1, at->out, value); };
  // The trail holds the list, since it must last as long as the choices within it.
  const auto list = [&](Id node) { bindings_.trail.push({kNeverBound, kUnbound, node, kNoStep}); };
  list(0);
  absl::flat_hash_set<Id> region = {child};
  std::priority_queue<std::pair<uint64_t, Id>> pending;
  pending.emplace(storage_[child].order, child);
  Id parent = 0;

  Id outsider = 0;
  const auto is_inside = [&](UseId use) {
    return region.contains(outsider = storage_.use(use).user);
  };
  while (!pending.empty()) {
    const Id node = pending.top().second;
    pending.pop();
    if (node != child) {
      if (!storage_.AllUses(node, is_inside)) return fail(Fault::kEscapes, node, outsider);
      list(node);
    }
    bool leads_on = false;
    for (uint32_t i = 0; i < storage_[node].num_operands; ++i) {
      const Id value = storage_.Operand(node, i);
      const Id producer = storage_.NodeOf(value);
      if (value == 0 || storage_[value].op == kConstantOp) continue;
      if (producer == storage_.NodeOf(parent) || region.contains(producer)) {
        // Reached before, by another route.
      } else if (const bool is_parent = fits_parent(value);
                 is_parent || (producer != value && fits_parent(producer))) {
        if (parent != 0) return fail(Fault::kTwoParents, value, parent);
        parent = is_parent ? value : producer;
      } else if (!storage_[producer].is_operator()) {
        continue;
      } else if (Probe(at + at->count, at->out, producer)) {
        region.insert(producer);
        pending.emplace(storage_[producer].order, producer);
      } else {
        return fail(Fault::kOffPath, producer);
      }
      leads_on = true;
    }
    if (!leads_on) return fail(Fault::kNoParent, node);
  }
  if (!storage_.AllUses(storage_.NodeOf(parent), is_inside)) {
    return fail(Fault::kEscapes, parent, outsider);
  }
  bindings_.slots[at->out] = parent;
  bindings_.slots[at->out + 1] = bindings_.trail.size() - 1;
  return true;
}
// NOLINTEND(misc-no-recursion)

}  // namespace graft::internal
