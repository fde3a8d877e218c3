// What the steps of a program are bound to.

#ifndef GRAFT_LIB_PATTERN_BINDINGS_H_
#define GRAFT_LIB_PATTERN_BINDINGS_H_

#include <cstdint>
#include <limits>
#include <span>

#include "lib/ir/storage.h"
#include "lib/pattern/program.h"
#include "lib/support/stack.h"

namespace graft::internal {

// What a floating slot holds before it is bound. An absent operand is 0.
inline constexpr Id kUnbound = std::numeric_limits<Id>::max();

struct Bindings {
  // Backtracking puts `previous` back in the slot. An entry with a step also says what that bound.
  struct Entry {
    Slot slot;
    Id previous;
    Id value;
    StepId step;
  };

  const Program* program = nullptr;
  const Storage* storage = nullptr;
  Id* slots = nullptr;
  Stack<Entry> trail;

  Id root() const { return slots[kRootSlot]; }
  // 0 if the step took no part.
  Id ValueAt(const Home& home) const {
    return slots[home.guard] == kUnbound ? 0 : slots[home.slot];
  }

  // Calls `visit(StepId, Id value)` for each binding. The steps in a list are bound once for each
  // element, and come in that order.
  template <typename Visit>
  void ForEach(Visit visit) const {
    ForEachOf(program->code.settled.size(), nullptr, visit);
  }
  // The same for the covered nodes, of which one may come more than once.
  template <typename Visit>
  void ForEachCovered(Visit visit) const {
    ForEachOf(program->code.num_covering, &Step::covers, visit);
  }
  template <typename Visit>
  void ForEachPrivate(Visit visit) const {
    ForEachOf(program->code.num_private, &Step::is_private, visit);
  }

 private:
  template <typename Visit>
  [[gnu::always_inline]] void ForEachOf(size_t settled, bool Step::* wanted, Visit visit) const {
    for (const Home& home : std::span(program->code.settled.data(), settled)) {
      if (slots[home.guard] != kUnbound) visit(home.step, slots[home.slot]);
    }
    for (const Entry& entry : trail) {
      if (entry.step != kNoStep && (wanted == nullptr || program->steps[entry.step].*wanted)) {
        visit(entry.step, entry.value);
      }
    }
  }
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_PATTERN_BINDINGS_H_
