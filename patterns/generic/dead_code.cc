#include <algorithm>

#include "generic/passes.h"
#include "graft/graft.h"

namespace graft::patterns {
namespace {

bool IsUnused(Value first) {
  return !first.has_uses() && std::ranges::none_of(first.node().results(), &Value::has_uses);
}

Rule EraseUnusedOperator() {
  return Rule("EraseUnusedOperator", is_op().where("unused", IsUnused),
              [](const Match& match, Edit& edit) -> Outcome {
                const Node node = match.root();
                if (HasEffects(edit, node) && !node.has(Trait::kStorage))
                  return Decline("it has effects");
                return edit.Erase(node);
              });
}

Rule EraseUnusedConstant() {
  return Rule("EraseUnusedConstant", is_constant().has_uses(0),
              [](const Match& match, Edit& edit) { return edit.Erase(match.root()); });
}

absl::Status RemoveUnreachableGraphs(Module& module, Context& /*context*/) {
  return module.RemoveGraphs(UnreachableGraphs(module));
}

}  // namespace

Pass DeadCodeElimination() {
  return {
      .name = "DeadCodeElimination",
      .index = 0,
      .description =
          "Removes operators that have no effect and reach no output, and unused "
          "constants and graphs",
      .stages = {{.rules = {EraseUnusedOperator()}, .order = Order::kConsumersFirst},
                 {.rules = {EraseUnusedConstant()}},
                 {.function = RemoveUnreachableGraphs}},
  };
}

}  // namespace graft::patterns
