// The values that an operator only hands on to its graphs; see `kCapturesAttr`.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "generic/passes.h"
#include "graft/ir/module.h"
#include "graft/ir/status.h"

namespace graft::patterns {
namespace {

int CapturesOf(Node node) {
  return static_cast<int>(
      std::clamp<int64_t>(node.attrs()[kCapturesAttr].as_int(), 0, node.num_operands()));
}

Value CaptureOf(const Graph& graph, int count, int index) {
  return graph.input(graph.num_inputs() - count + index);
}

// A copy of `graph` that holds the constants among `captured` itself, and lacks what is not `kept`.
absl::StatusOr<GraphRef> AddWithFewerCaptures(Edit& edit, const Graph& graph, ValueSpan captured,
                                              const std::vector<bool>& kept) {
  std::unique_ptr<Graph> copy = graph.Clone();
  const auto count = static_cast<int>(captured.size());
  GRAFT_RETURN_IF_ERROR(ApplyEdit(*copy, [&](Edit& inside) {
    for (int i = 0; i < count; ++i) {
      if (kept[i]) continue;
      const Value input = CaptureOf(*copy, count, i);
      if (input.has_uses()) inside.Replace(input, inside.Constant(*captured[i].constant()));
      inside.RemoveInput(input);
    }
    return Accept();
  }));
  return edit.AddGraph(std::move(copy));
}

Outcome DropCaptures(const Match& match, Edit& edit) {
  const Node node = match.root();
  const Module* module = edit.graph().module();
  const int count = CapturesOf(node);
  Values operands = node.operands();
  const Values captured(operands.end() - count, operands.end());
  operands.resize(operands.size() - count);

  std::vector<bool> kept(count);
  for (const auto& [key, value] : node.attrs()) {
    if (GraphsIn({{key, value}}).empty()) continue;
    const Graph* graph = module != nullptr ? module->Find(value.as_graph()) : nullptr;
    if (graph == nullptr || graph->num_inputs() < count) return Decline("its graphs do not fit it");
    for (int i = 0; i < count; ++i) {
      const Value input = CaptureOf(*graph, count, i);
      const bool moves_in = captured[i].constant() && Unify(input.type(), captured[i].type());
      if (input.has_uses() && !moves_in) kept[i] = true;
    }
  }
  const int64_t left = std::ranges::count(kept, true);
  if (left == count) return Decline("each value is needed, and none is a constant");

  Attrs changes = {{std::string(kCapturesAttr), left}};
  for (const auto& [key, value] : node.attrs()) {
    if (value.kind() != Attr::Kind::kGraph) continue;
    GRAFT_ASSIGN_OR_RETURN(
        const GraphRef narrowed,
        AddWithFewerCaptures(edit, *module->Find(value.as_graph()), captured, kept));
    changes.Set(key, narrowed);
  }
  for (int i = 0; i < count; ++i) {
    if (kept[i]) operands.push_back(captured[i]);
  }
  std::vector<Type> types;
  for (const Value result : node.results()) types.push_back(result.type());
  return edit.Replace(node, edit.Clone(node, operands, changes, types));
}

}  // namespace

// run(f, c, unused, x) -> run(f with c in it, x), so that rules see the constant where it is used
Rule NarrowCaptures() {
  const auto captures = [](Node node) { return CapturesOf(node) > 0; };
  return {"NarrowCaptures", is_op(Trait::kRunsGraphs).where("capturing", captures), DropCaptures};
}

}  // namespace graft::patterns
