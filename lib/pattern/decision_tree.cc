#include "lib/pattern/decision_tree.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"

namespace graft::internal {
namespace {

using Path = DecisionTree::Path;

// Past these bounds a skeleton says less, and the search does the rest.
constexpr int kDeepest = 5;
constexpr size_t kMostOperands = 8;
constexpr size_t kMostSkeletons = 32;
constexpr int kMostVisits = 4096;

struct Need {
  Path path;
  OpId op;
  friend auto operator<=>(const Need&, const Need&) = default;
};
// All of its needs hold, parents first. An empty one fits anything.
using Skeleton = absl::InlinedVector<Need, 4>;
// One of them fits.
using Skeletons = absl::InlinedVector<Skeleton, 1>;

Skeletons Anything() { return Skeletons(1); }

// NOLINTBEGIN(misc-no-recursion): as deep as the pattern.
class SkeletonFinder {
 public:
  explicit SkeletonFinder(const Program& program) : steps_(program.steps) {}

  Skeletons Find(StepId id, Path path, int depth) {
    if (depth > kDeepest || ++visits_ > kMostVisits) return Anything();
    Skeletons found = FindUnbounded(steps_[id], path, depth);
    std::sort(found.begin(), found.end());
    found.erase(std::unique(found.begin(), found.end()), found.end());
    const bool too_many = depth > 0 && found.size() > kMostSkeletons;
    if (too_many || (!found.empty() && found[0].empty())) return Anything();
    return found;
  }

 private:
  Skeletons FindUnbounded(const Step& step, Path path, int depth) {
    switch (step.kind) {
      case Step::Kind::kLeaf:
        return {{{path, step.op}}};
      case Step::Kind::kOp:
        return FindForOp(step, path, depth);
      case Step::Kind::kResult:
        return depth == 0 ? Find(step.children[0], path, depth) : Anything();
      case Step::Kind::kGuarded:
      case Step::Kind::kTogether:
        return Find(step.children[0], path, depth);
      case Step::Kind::kEither: {
        Skeletons all;
        for (int i = 0; i < step.index; ++i) {
          for (Skeleton& one : Find(step.children[i], path, depth)) all.push_back(std::move(one));
        }
        return all;
      }
      default:
        return Anything();
    }
  }

  Skeletons FindForOp(const Step& step, Path path, int depth) {
    if (step.other_admission != Admission::kRefused) return Anything();
    std::vector<OpId> ops;
    if (step.op != kNoOp) ops.push_back(step.op);
    for (size_t op = 0; op < step.admissions.size(); ++op) {
      if (step.admissions[op] != Admission::kRefused) ops.push_back(static_cast<OpId>(op));
    }
    if (depth > 0 && ops.size() > kMostSkeletons) return Anything();
    const size_t budget = depth == 0 ? kMostSkeletons : kMostSkeletons / (2 * ops.size() + 1);
    const Skeletons in_order = FindForOperands(step, path, depth, false, budget);
    Skeletons swapped;
    Skeletons all;
    const auto add = [&](OpId op, const Skeletons& operands) {
      for (const Skeleton& rest : operands) {
        Skeleton& skeleton = all.emplace_back(Skeleton{{path, op}});
        skeleton.insert(skeleton.end(), rest.begin(), rest.end());
      }
    };
    for (const OpId op : ops) {
      add(op, in_order);
      if (step.Admits(op) != Admission::kEitherOrder) continue;
      if (swapped.empty()) swapped = FindForOperands(step, path, depth, true, budget);
      add(op, swapped);
    }
    return all;
  }

  Skeletons FindForOperands(const Step& step, Path path, int depth, bool swapped, size_t budget) {
    const size_t fixed = step.index >= 0 ? step.index : step.children.size();
    Skeletons all = Anything();
    for (size_t i = 0; i < std::min(fixed, kMostOperands); ++i) {
      const StepId child = step.children[swapped && i < 2 ? 1 - i : i];
      const Skeletons operand = Find(child, path | ((i + 1) << (8U * depth)), depth + 1);
      if (all.size() * operand.size() > std::max<size_t>(budget, 1)) continue;
      Skeletons product;
      for (const Skeleton& left : all) {
        for (const Skeleton& right : operand) {
          Skeleton& both = product.emplace_back(left);
          both.insert(both.end(), right.begin(), right.end());
        }
      }
      all = std::move(product);
    }
    return all;
  }

  const std::vector<Step>& steps_;
  int visits_ = 0;
};
// NOLINTEND(misc-no-recursion)

[[gnu::always_inline]] inline OpId OpAt(const Storage& storage, Id node, Path path) {
  for (; path != 0; path >>= 8U) node = storage.Operand(node, (path & 0xFFU) - 1);
  return storage[node].op;
}

}  // namespace

uint32_t& DecisionTree::Switch::Edge(OpId op) {
  if (next.empty()) first_op = op;
  if (op < first_op) next.insert(next.begin(), std::exchange(first_op, op) - op, 0);
  if (op - first_op >= std::ssize(next)) next.resize(op - first_op + 1);
  return next[op - first_op];
}

DecisionTree::DecisionTree(std::span<const Program> programs) : states_(1) {
  for (uint32_t index = 0; index < programs.size(); ++index) {
    for (const Skeleton& skeleton :
         SkeletonFinder(programs[index]).Find(programs[index].root, 0, 0)) {
      uint32_t state = 0;
      for (const Need need : skeleton) {
        Switch* choice = &roots_;
        if (state != 0) {
          std::vector<Switch>& switches = states_[state].switches;
          const auto found = std::ranges::find(switches, need.path, &Switch::path);
          choice = found != switches.end() ? &*found : &switches.emplace_back(Switch{need.path});
        }
        uint32_t& edge = choice->Edge(need.op);
        if (edge == 0) edge = static_cast<uint32_t>(states_.size());
        state = edge;
        if (state == states_.size()) states_.emplace_back();
      }
      states_[state].programs.push_back(index);
    }
  }
  Prune();
  MakeEntrances();
}

void DecisionTree::MakeEntrances() {
  last_entrance_ = roots_.first_op + roots_.next.size();
  for (size_t op = 0; op <= last_entrance_; ++op) {
    const uint32_t index = roots_.Follow(static_cast<OpId>(op));
    const State& state = states_[index];
    const bool is_final = state.switches.empty() && (index == 0 || states_[0].programs.empty());
    entrances_.push_back({state.programs, is_final ? nullptr : &state});
  }
}

// Where one program is left, further tests would only repeat what its search does.
void DecisionTree::Prune() {
  // A state comes after the one that leads to it.
  for (size_t index = states_.size(); index-- > 1;) {
    State& state = states_[index];
    std::vector<uint32_t> below = state.programs;
    bool all_leaves = true;
    for (const Switch& choice : state.switches) {
      for (const uint32_t next : choice.next) {
        if (next == 0) continue;
        all_leaves = all_leaves && states_[next].switches.empty();
        below.insert(below.end(), states_[next].programs.begin(), states_[next].programs.end());
      }
    }
    if (all_leaves && std::ranges::count(below, below[0]) == std::ssize(below)) {
      state = {.programs = {below[0]}};
    }
  }
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as a skeleton is long.
void DecisionTree::Collect(const State& state, const Storage& storage, Id root,
                           Stack<uint32_t>& found) const {
  for (const uint32_t program : state.programs) found.push(program);
  for (const Switch& choice : state.switches) {
    const uint32_t next = choice.Follow(OpAt(storage, root, choice.path));
    if (next != 0) Collect(states_[next], storage, root, found);
  }
}

std::span<const uint32_t> DecisionTree::Descend(const State& state, const Storage& storage, Id root,
                                                Stack<uint32_t>& scratch) const {
  // Until the way forks there is nothing to gather.
  const State* at = &state;
  const std::vector<uint32_t>& with_any_root = states_[0].programs;
  while (at->programs.empty() && at->switches.size() == 1) {
    const uint32_t next = at->switches[0].Follow(OpAt(storage, root, at->switches[0].path));
    if (next == 0) return with_any_root;
    at = &states_[next];
  }
  if (at->switches.empty() && with_any_root.empty()) return at->programs;

  scratch.clear();
  for (const uint32_t program : with_any_root) scratch.push(program);
  Collect(*at, storage, root, scratch);
  if (scratch.size() < 2) return {scratch.begin(), scratch.end()};
  std::ranges::sort(scratch);
  return {scratch.begin(), std::unique(scratch.begin(), scratch.end())};
}

}  // namespace graft::internal
