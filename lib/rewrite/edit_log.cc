#include "graft/rewrite/edit_log.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "lib/ir/infer.h"
#include "lib/ir/storage.h"

namespace graft {
namespace {

EditLog::NodeState StateOf(Node node) {
  const internal::Storage& storage = node.graph().storage();
  return {.node = node,
          .previous = storage.Make<Node>(node.is_operator() ? storage[node.id()].prev : 0),
          .op = &node.op(),
          .operands = node.operands(),
          .attrs = node.attrs(),
          .results = node.results(),
          .types = ResultTypes(storage, node.id()),
          .tensor = storage.TensorOf(node.id())};
}

// Inputs do not know their positions, so this looks through them all.
void PlaceInputs(const Graph& graph, std::span<EditLog::NodeState> inputs) {
  absl::flat_hash_map<Node, int> positions;
  for (int i = 0; i < graph.num_inputs(); ++i) positions[graph.input(i).node()] = i;
  std::ranges::sort(inputs, {}, [&](const auto& input) { return positions[input.node]; });
  for (auto& input : inputs) input.previous = graph.input(positions[input.node] - 1).node();
}

}  // namespace

absl::Status EditLog::AfterCommit(const Commit& commit) {
  Entry& entry = entries_.emplace_back(Entry{.graph = &commit.graph,
                                             .rule = commit.rule.name(),
                                             .num_outputs = commit.graph.num_outputs(),
                                             .erased = commit.erased});
  std::vector<NodeState>& nodes = entry.nodes;
  nodes.reserve(commit.created.size() + commit.changed.size());
  for (size_t i = 0; i < commit.created.size(); ++i) {
    if (!commit.created[i].is_alive()) continue;
    nodes.push_back(StateOf(commit.created[i]));
    nodes.back().origin = commit.origins[i];
  }
  for (const Node node : commit.changed) nodes.push_back(StateOf(node));

  const internal::Storage& storage = commit.graph.storage();
  const auto place = [&](const NodeState& state) {
    return std::pair(storage[state.node.id()].order, storage[state.node.id()].op);
  };
  if (!std::ranges::is_sorted(nodes, {}, place)) std::ranges::stable_sort(nodes, {}, place);
  const auto inputs_end =
      std::ranges::find_if_not(nodes, [](const auto& x) { return x.node.result().is_input(); });
  if (inputs_end != nodes.begin()) PlaceInputs(commit.graph, {nodes.begin(), inputs_end});
  for (const int index : commit.outputs) {
    entry.outputs.emplace_back(index, commit.graph.output(index));
  }
  return absl::OkStatus();
}

}  // namespace graft
