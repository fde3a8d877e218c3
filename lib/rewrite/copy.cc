#include "lib/rewrite/copy.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "graft/ir/analysis.h"
#include "lib/ir/infer.h"
#include "lib/ir/storage.h"

namespace graft::internal {
namespace {

// Sparse float16 weights, the deepest known, take three operators.
constexpr int kMostUnpackingSteps = 4;

// NOLINTNEXTLINE(misc-no-recursion): bounded by `steps`.
bool IsWeightWithin(Node node, int steps) {
  if (node.result().is_constant()) return true;
  if (steps == 0 || !node.has(Trait::kPure | Trait::kDecompresses)) return false;
  for (int i = 0; i < node.num_operands(); ++i) {
    if (node.operand(i) && !IsWeightWithin(node.operand(i).node(), steps - 1)) return false;
  }
  return true;
}

}  // namespace

bool IsWeight(Node node) { return IsWeightWithin(node, kMostUnpackingSteps); }

std::vector<Node> WithWeights(std::span<const Node> nodes) {
  std::vector<Node> all(nodes.begin(), nodes.end());
  for (size_t i = 0; i < all.size(); ++i) {
    for (const Value operand : all[i].operands()) {
      if (IsWeight(operand.node())) all.push_back(operand.node());
    }
  }
  SortProducersFirst(all);
  return all;
}

void SortProducersFirst(std::vector<Node>& nodes) {
  std::ranges::sort(nodes, {}, [](Node node) {
    return std::pair(node.graph().storage()[node.id()].order, node.id());
  });
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
}

Copies CopyInto(Graph& graph, std::span<const Node> nodes) {
  Copies copies;
  const auto note = [&](Value original, Value copy) {
    copies.values[original] = copy;
    graph.SetName(copy, original.name());
    graph.SetAnnotations(copy, original.annotations());
  };
  for (const Node node : nodes) {
    const Storage& storage = node.graph().storage();
    Values operands = node.operands();
    for (Value& operand : operands) {
      if (operand && !copies.values.contains(operand)) {
        note(copies.inputs.emplace_back(operand), graph.AddInput(operand.type()));
      }
      if (operand) operand = copies.values[operand];
    }
    const Node copy = node.is_operator() ? graph.AddNode(node.op().name, operands, node.attrs(),
                                                         ResultTypes(storage, node.id()))
                                         : graph.AddConstant(storage.TensorOf(node.id())).node();
    copies.nodes[node] = copy;
    graph.SetSpan(copy, node.span());
    if (node.host_id() != 0) graph.SetHostId(copy, node.host_id());
    for (int i = 0; i < node.num_results(); ++i) note(node.result(i), copy.result(i));
  }
  return copies;
}

Orphans::Orphans(Module& module)
    : module_(module), unreachable_before_(UnreachableGraphs(module)) {}

void Orphans::Remove() {
  std::vector<GraphRef> orphans;
  std::ranges::set_difference(UnreachableGraphs(module_), unreachable_before_,
                              std::back_inserter(orphans), {}, &GraphRef::index, &GraphRef::index);
  // It is refused only if a graph that was unused before names one of these, and then they stay.
  module_.RemoveGraphs(orphans).IgnoreError();
}

}  // namespace graft::internal
