// Narrows many programs down to the few that can match at a node.
//
// Each inner state looks at the operator in one place below the root, once for all the programs
// that are left, and each leaf lists those that remain. It may offer a program that then fails, but
// never withholds one that would match.

#ifndef GRAFT_LIB_PATTERN_DECISION_TREE_H_
#define GRAFT_LIB_PATTERN_DECISION_TREE_H_

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "lib/ir/storage.h"
#include "lib/pattern/program.h"

namespace graft::internal {

class DecisionTree {
 public:
  explicit DecisionTree(std::span<const ProgramPtr> programs);

  // Whether any program can have this operator as its root.
  bool HasRoot(OpId op) const { return Follow(states_[0], op) != kNoPrograms; }

  const OpFilter& roots() const { return roots_; }

  // The positions of the programs worth trying, ascending.
  [[gnu::always_inline]] std::span<const uint32_t> Candidates(const Storage& storage,
                                                              Id root) const {
    const State* state = &states_[Follow(states_[0], storage[root].op)];
    while (state->path != 0) {
      Id value = root;
      for (Path path = state->path; path != 0; path >>= 8U) {
        value = storage.Operand(value, (path & 0xFFU) - 1);
      }
      state = &states_[Follow(*state, storage[value].op)];
    }
    return {&numbers_[state->first], state->count};
  }

 private:
  class Builder;
  // The operand indices from the root to a place, each plus one, a byte each from the lowest.
  using Path = uint64_t;
  static constexpr uint32_t kNoPrograms = 1;

  // A state other than the first is a leaf if it has no path.
  struct State {
    Path path = 0;
    // Its part of `numbers_`. For a leaf, the programs. Otherwise the next state for each of
    // `count` operators from `first_op` on, and then that for all others.
    uint32_t first = 0;
    uint32_t count = 0;
    uint32_t first_op = 0;
  };

  uint32_t Follow(const State& state, OpId op) const {
    return numbers_[state.first + std::min(op - state.first_op, state.count)];
  }

  std::vector<State> states_;
  std::vector<uint32_t> numbers_;
  OpFilter roots_;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_PATTERN_DECISION_TREE_H_
