#include "lib/rewrite/effects.h"

#include <algorithm>

#include "graft/ir/analysis.h"
#include "graft/ir/module.h"
#include "graft/rewrite/edit.h"

namespace graft {

bool internal::Effects::Of(Node node) {
  if (!node.has_effects()) return false;
  const Module* module = node.graph().module();
  if (module == nullptr || !node.has(Trait::kRunsGraphs)) return true;
  if (graphs_.empty()) graphs_ = GraphsWithEffects(*module);
  const auto has_effects = [&](Node inner) { return HasEffects(inner, graphs_); };
  for (const GraphRef callee : GraphsIn(node.attrs())) {
    while (std::ssize(graphs_) <= std::min(callee.index, module->num_graphs() - 1)) {
      const Graph& added = module->graph(static_cast<int>(graphs_.size()));
      graphs_.push_back(std::ranges::any_of(added.operators(), has_effects));
    }
  }
  return has_effects(node);
}

bool HasEffects(const Edit& edit, Node node) {
  if (!node.has_effects()) return false;
  return !node.has(Trait::kRunsGraphs) || edit.context().state<internal::Effects>().Of(node);
}

}  // namespace graft
