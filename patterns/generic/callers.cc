#include "generic/callers.h"

#include <vector>

#include "generic/passes.h"
#include "graft/ir/module.h"

namespace graft::patterns {
namespace {

struct Callers {
  std::vector<int> counts;
  // The options of a custom operator may name any graph.
  bool unknown = false;
};

Callers CountCallers(const Module& module) {
  Callers callers = {.counts = std::vector<int>(module.num_graphs())};
  for (int i = 0; i < module.num_graphs(); ++i) {
    for (const Node node : module.graph(i).operators()) {
      callers.unknown |= IsCustom(node);
      for (const GraphRef ref : GraphsIn(node.attrs())) {
        // A graph that calls itself counts as having another caller.
        if (module.Find(ref) != nullptr) callers.counts[ref.index] += ref.index == i ? 2 : 1;
      }
    }
  }
  return callers;
}

}  // namespace

bool HasOneCaller(const Edit& edit, GraphRef callee) {
  const Module* module = edit.graph().module();
  const Graph* graph = module ? module->Find(callee) : nullptr;
  if (graph == nullptr || module->is_exported(*graph)) return false;
  Callers& callers = edit.context().state<Callers>();
  if (callers.counts.empty()) callers = CountCallers(*module);
  return !callers.unknown && callee.index < std::ssize(callers.counts) &&
         callers.counts[callee.index] == 1;
}

}  // namespace graft::patterns
