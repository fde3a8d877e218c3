// Narrows many programs down to the few that can match at a node.
//
// Each inner state looks at the operator in one place below the root, once for all the programs
// that are left, and each leaf lists those that remain. It may offer a program that then fails, but
// never withholds one that would match.

#ifndef GRAFT_LIB_PATTERN_DECISION_TREE_H_
#define GRAFT_LIB_PATTERN_DECISION_TREE_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "lib/ir/storage.h"
#include "lib/pattern/program.h"

namespace graft::internal {

class DecisionTree {
 public:
  explicit DecisionTree(std::span<const ProgramPtr> programs);

  // False if no program can have this operator as its root.
  bool HasRoot(OpId op) const { return first_operands_[op % kRoots] != 0; }
  bool has_operator_root() const { return has_operator_root_; }
  bool has_leaf_root() const { return has_leaf_root_; }
  // A glance at the node and its first operand, which is all that most nodes need.
  [[gnu::always_inline]] bool MayMatch(const Storage& storage, const Record& root) const {
    const uint64_t allowed = first_operands_[root.op % kRoots];
    if (allowed == 0 || root.num_operands == 0) return allowed != 0;
    return (allowed & BitOf(storage[storage.use(root.operands).value].op)) != 0;
  }

  // The positions of the programs worth trying, ascending.
  [[gnu::always_inline]] std::span<const uint32_t> Candidates(const Storage& storage,
                                                              Id root) const {
    const State* state = &states_[roots_[storage[root].op % kRoots]];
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
  static constexpr uint32_t kNoPrograms = 0;
  // Operators whose ids differ by this much share their programs.
  static constexpr OpId kRoots = 512;

  // A state is a leaf if it has no path.
  struct State {
    Path path = 0;
    // Its part of `numbers_`. For a leaf, the programs. Otherwise the next state for each of
    // `count` operators from `first_op` on, and then that for all others.
    uint32_t first = 0;
    uint32_t count = 0;
    uint32_t first_op = 0;
  };

  static uint64_t BitOf(OpId op) { return uint64_t{1} << (op % 64U); }
  uint32_t Follow(const State& state, OpId op) const {
    return numbers_[state.first + std::min(op - state.first_op, state.count)];
  }

  std::vector<State> states_;
  std::vector<uint32_t> numbers_;
  std::array<uint32_t, kRoots> roots_ = {};
  // For each root, the bits of the operators that some program allows as its first operand.
  std::array<uint64_t, kRoots> first_operands_ = {};
  bool has_operator_root_ = false;
  bool has_leaf_root_ = false;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_PATTERN_DECISION_TREE_H_
