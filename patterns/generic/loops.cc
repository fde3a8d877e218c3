#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "generic/callers.h"
#include "generic/passes.h"
#include "graft/ir/module.h"
#include "graft/ir/status.h"

namespace graft::patterns {
namespace {

// Which of the values that a loop carries reach its condition, an effect or a result that is used.
std::vector<bool> LiveSlots(Node loop, const Graph& condition, const Graph& body) {
  std::vector<bool> live(loop.num_results());
  std::vector<Node> pending;
  const auto keep = [&](int slot) {
    if (!live[slot]) pending.push_back(body.output(slot).value.node());
    live[slot] = true;
  };
  absl::flat_hash_map<Node, int> slots;
  for (int i = 0; i < loop.num_results(); ++i) {
    slots[body.input(i).node()] = i;
    if (loop.result(i).has_uses() || condition.input(i).has_uses()) keep(i);
  }
  for (const Node node : body.operators()) {
    if (node.has_effects()) pending.push_back(node);
  }
  for (absl::flat_hash_set<Node> seen; !pending.empty();) {
    const Node node = pending.back();
    pending.pop_back();
    if (!seen.insert(node).second) continue;
    if (const auto slot = slots.find(node); slot != slots.end()) keep(slot->second);
    for (const Value operand : node.operands()) {
      if (operand) pending.push_back(operand.node());
    }
  }
  return live;
}

absl::StatusOr<GraphRef> AddNarrowed(Edit& edit, const Graph& graph, const std::vector<bool>& live,
                                     bool outputs_too) {
  std::unique_ptr<Graph> copy = graph.Clone();
  GRAFT_RETURN_IF_ERROR(ApplyEdit(*copy, [&](Edit& narrow) {
    for (int i = 0; i < std::ssize(live); ++i) {
      if (live[i]) continue;
      if (outputs_too) narrow.RemoveOutput(i);
      narrow.RemoveInput(copy->input(i));
    }
    return Accept();
  }));
  return edit.AddGraph(std::move(copy));
}

// while(a, b) -> while(a), where b only ever feeds itself
Rule RemoveDeadLoopValues() {
  return {
      "RemoveDeadLoopValues", is_op(Trait::kLoop), [](const Match& match, Edit& edit) -> Outcome {
        const Node loop = match.root();
        const std::vector<std::string>& keys = loop.op().graph_attrs;
        if (keys.size() != 2) return Decline("its graphs are not known");
        const GraphRef test = loop.attr(keys[0]).as_graph(), step = loop.attr(keys[1]).as_graph();
        if (!HasOneCaller(edit, test) || !HasOneCaller(edit, step)) {
          return Decline("its graphs would stay for other callers");
        }
        const Graph& condition = *edit.graph().module()->Find(test);
        const Graph& body = *edit.graph().module()->Find(step);
        const int count = loop.num_results();
        if (loop.num_operands() != count || condition.num_inputs() != count ||
            body.num_inputs() != count || body.num_outputs() != count) {
          return Decline("its graphs do not fit it");
        }
        const std::vector<bool> live = LiveSlots(loop, condition, body);
        Values operands, results(count);
        std::vector<Type> types;
        for (int i = 0; i < count; ++i) {
          if (!live[i]) continue;
          operands.push_back(loop.operand(i));
          types.push_back(loop.result(i).type());
        }
        if (operands.empty() || std::ssize(operands) == count) return Decline("no value is dead");
        GRAFT_ASSIGN_OR_RETURN(const GraphRef new_test, AddNarrowed(edit, condition, live, false));
        GRAFT_ASSIGN_OR_RETURN(const GraphRef new_step, AddNarrowed(edit, body, live, true));
        const Node narrowed =
            edit.Clone(loop, operands, {{keys[0], new_test}, {keys[1], new_step}}, types);
        for (int i = 0, next = 0; i < count; ++i) {
          if (live[i]) results[i] = narrowed.result(next++);
        }
        return edit.Replace(loop, results);
      }};
}

}  // namespace

Pass SimplifyLoops() {
  return {
      .name = "SimplifyLoops",
      .index = 121,
      .description = "Removes the values that a loop carries for nothing",
      .stages = {Guarded({RemoveDeadLoopValues()})},
      .post_hooks = {"DeadCodeElimination"},
  };
}

}  // namespace graft::patterns
