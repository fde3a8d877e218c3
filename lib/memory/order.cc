// The order of operators with the least peak: dynamic programming over the sets of operators that
// have run, which keeps only the most promising sets where there are too many.

#include <algorithm>
#include <bitset>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "graft/ir/analysis.h"
#include "lib/memory/blocks.h"

namespace graft::memory {
namespace {

// A longer graph is ordered in windows of this many operators, the highest first.
constexpr size_t kWindow = 256;
constexpr size_t kMostSets = 400;
constexpr size_t kMostMoves = 2000;  // From all the sets of one size.
constexpr int kMostWindows = 32;

using Set = std::bitset<kWindow>;

// Operators that follow each other, and are ordered among themselves.
class Window {
 public:
  // `overwritable` has the operands that each operator, by its id, may write over.
  Window(std::span<const Node> nodes, const Usage& usage, const std::vector<Values>& overwritable,
         const std::vector<bool>& graphs_with_effects)
      : steps_(nodes.size()) {
    absl::flat_hash_map<Node, size_t> positions;
    for (size_t i = 0; i < nodes.size(); ++i) positions[nodes[i]] = i;
    const auto bytes_of = [&](Value value) {
      return Aligned(usage.bytes[value.id()], usage.alignment);
    };
    absl::flat_hash_map<Value, std::optional<Set>> readers;
    const auto readers_of = [&](Value value) -> std::optional<Set> {
      const auto [entry, is_new] = readers.try_emplace(value, Set());
      for (const Use use : value.uses()) {
        if (!is_new || !entry->second) break;
        if (positions.contains(use.user)) {
          entry->second->set(positions[use.user]);
        } else if (!use.user || nodes.back().is_before(use.user)) {
          entry->second.reset();
        }
      }
      return entry->second;
    };
    Set effects;
    for (size_t i = 0; i < nodes.size(); ++i) {
      Step& step = steps_[i];
      if (HasEffects(nodes[i], graphs_with_effects)) step.needs = effects, effects.set(i);
      Values operands = nodes[i].operands();
      std::ranges::sort(operands, {}, &Value::id);
      for (const Value operand :
           std::span(operands.begin(), std::unique(operands.begin(), operands.end()))) {
        if (positions.contains(operand.node())) step.needs.set(positions[operand.node()]);
        if (!operand || bytes_of(operand) == 0) continue;
        if (const std::optional<Set> last = readers_of(operand))
          step.frees.push_back({*last, bytes_of(operand),
                                std::ranges::count(overwritable[nodes[i].id()], operand) > 0});
      }
      for (const Value result : nodes[i].results())
        (result.has_uses() ? step.kept : step.passing) += bytes_of(result);
      if (nodes[i].id() >= usage.scratch.size()) continue;
      for (const int64_t bytes : usage.scratch[nodes[i].id()])
        step.passing += Aligned(bytes, usage.alignment);
    }
  }

  struct State {
    Set done;
    // Both beyond what was alive before the window.
    int64_t alive = 0;
    int64_t peak = 0;
    size_t parent = 0;
    size_t last = 0;
  };

  State AsItIs() const {
    State state;
    for (size_t i = 0; i < steps_.size(); ++i) state = After(state, i);
    return state;
  }

  // Empty if it finds none with a lower peak.
  std::vector<size_t> Improve() const {
    const int64_t bound = AsItIs().peak;
    std::vector<std::vector<State>> layers = {{State()}};
    while (layers.size() <= steps_.size()) {
      layers.push_back(NextLayer(layers.back(), bound));
      if (layers.back().empty()) return {};
    }
    std::vector<size_t> order(steps_.size());
    for (size_t i = steps_.size(), at = 0; i > 0; at = layers[i--][at].parent)
      order[i - 1] = layers[i][at].last;
    return order;
  }

 private:
  struct Freed {
    Set readers;
    int64_t bytes;
    bool is_overwritten;
  };
  struct Step {
    Set needs;
    std::vector<Freed> frees;
    int64_t kept = 0;
    int64_t passing = 0;
  };

  State After(State state, size_t i) const {
    const Step& step = steps_[i];
    state.done.set(i), state.last = i;
    int64_t freed = 0, reused = 0;
    for (const Freed& operand : step.frees) {
      if ((operand.readers & ~state.done).any()) continue;
      freed += operand.bytes;
      if (operand.is_overwritten) reused = operand.bytes;
    }
    state.peak = std::max(state.peak, state.alive + step.kept + step.passing - reused);
    state.alive += step.kept - freed;
    return state;
  }

  std::vector<State> NextLayer(const std::vector<State>& layer, int64_t bound) const {
    std::vector<State> next;
    for (size_t parent = 0; parent < layer.size() && next.size() < kMostMoves; ++parent) {
      const State& from = layer[parent];
      const size_t siblings = next.size();
      for (size_t i = 0; i < steps_.size(); ++i) {
        if (from.done[i] || (steps_[i].needs & ~from.done).any()) continue;
        State state = After(from, i);
        state.parent = parent;
        // A step that costs nothing and frees memory can only help, so nothing else is tried.
        const bool is_free = state.peak == from.peak && state.alive <= from.alive;
        if (is_free) next.resize(siblings);
        if (state.peak < bound) next.push_back(state);
        if (is_free) break;
      }
    }
    std::ranges::stable_sort(next, {},
                             [](const State& state) { return std::pair(state.peak, state.alive); });
    std::vector<State> best;
    absl::flat_hash_set<Set, std::hash<Set>> seen;
    for (size_t i = 0; i < next.size() && best.size() < kMostSets; ++i) {
      if (seen.insert(next[i].done).second) best.push_back(next[i]);
    }
    return best;
  }

  std::vector<Step> steps_;
};

}  // namespace

std::vector<Node> LeastPeakOrder(const Graph& graph, const Usage& usage) {
  std::vector<Node> nodes = graph.operators();
  std::vector<Values> overwritable(graph.id_limit());
  for (const Share& share : usage.shares) {
    if (usage.bytes[share.operand.id()] == usage.bytes[share.result.id()])
      overwritable[share.result.node().id()].push_back(share.operand);
  }
  const std::vector<bool> effects =
      graph.module() != nullptr ? GraphsWithEffects(*graph.module()) : std::vector<bool>();
  // Windows are of one size, and one has the peak in its middle.
  const std::vector<int64_t> profile = ProfileOf(FindBlocks(graph, usage, {Share::kOverwrite}));
  const size_t peak = std::ranges::max_element(profile) - profile.begin();
  std::vector<std::tuple<int64_t, size_t, size_t>> windows;
  size_t end = nodes.size() <= kWindow ? kWindow : (peak + (kWindow / 2)) % kWindow + 1;
  for (size_t begin = 0; begin < nodes.size(); begin = std::exchange(end, end + kWindow)) {
    int64_t highest = 0;
    for (size_t step = begin + 1; step <= end && step < profile.size(); ++step)
      highest = std::max(highest, profile[step]);
    windows.emplace_back(highest, begin, std::min(end, nodes.size()) - begin);
  }
  std::ranges::sort(windows, std::greater());
  windows.resize(std::min<size_t>(windows.size(), kMostWindows));
  for (const auto& [highest, begin, size] : windows) {
    const std::vector<Node> old(nodes.begin() + begin, nodes.begin() + begin + size);
    const std::vector<size_t> order = Window(old, usage, overwritable, effects).Improve();
    for (size_t i = 0; i < order.size(); ++i) nodes[begin + i] = old[order[i]];
  }
  return nodes;
}

}  // namespace graft::memory
