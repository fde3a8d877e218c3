// Narrows many programs down to the few that can match at a node.
//
// Each program contributes skeletons: the operators that it needs at fixed places below its root,
// one skeleton for each way through its alternatives. The tree is a trie of those, so rules share
// their common tests, and each inner node switches on one operator id. It may offer a program that
// then fails, but never withholds one that would match.

#ifndef GRAFT_LIB_PATTERN_DECISION_TREE_H_
#define GRAFT_LIB_PATTERN_DECISION_TREE_H_

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "lib/ir/storage.h"
#include "lib/pattern/program.h"
#include "lib/support/stack.h"

namespace graft::internal {

class DecisionTree {
 public:
  // The operand indices from the root to a place, each plus one, a byte each from the lowest.
  using Path = uint64_t;

  explicit DecisionTree(std::span<const Program> programs);
  // Moving keeps the addresses that entrances hold; copying would not.
  DecisionTree(DecisionTree&&) = default;

  // Whether any program can have this operator as its root.
  bool HasRoot(OpId op) const { return !states_[0].programs.empty() || roots_.Follow(op) != 0; }

  // Gives the positions of the programs worth trying, ascending. They may lie in `scratch`.
  [[gnu::always_inline]] std::span<const uint32_t> Candidates(const Storage& storage, Id root,
                                                              Stack<uint32_t>& scratch) const {
    const Entrance& entrance = entrances_[std::min<size_t>(storage[root].op, last_entrance_)];
    return entrance.state == nullptr ? entrance.programs
                                     : Descend(*entrance.state, storage, root, scratch);
  }

 private:
  struct Switch {
    Path path = 0;
    // The next state for each operator from `first_op` on, or 0.
    OpId first_op = 0;
    std::vector<uint32_t> next;

    uint32_t Follow(OpId op) const {
      const auto index = static_cast<size_t>(op) - first_op;
      return index < next.size() ? next[index] : 0;
    }
    uint32_t& Edge(OpId op);
  };
  struct State {
    std::vector<uint32_t> programs;
    std::vector<Switch> switches;
  };

  // What a root's operator alone decides: all of the answer, or else the state to go on from.
  struct Entrance {
    std::span<const uint32_t> programs;
    const State* state = nullptr;
  };

  void Prune();
  void MakeEntrances();
  std::span<const uint32_t> Descend(const State& state, const Storage& storage, Id root,
                                    Stack<uint32_t>& scratch) const;
  void Collect(const State& state, const Storage& storage, Id root, Stack<uint32_t>& found) const;

  // State 0 holds the programs that take any root.
  std::vector<State> states_;
  Switch roots_;
  // By operator. The last stands for all further ones.
  std::vector<Entrance> entrances_;
  size_t last_entrance_ = 0;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_PATTERN_DECISION_TREE_H_
