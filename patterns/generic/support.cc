#include "generic/support.h"

#include <optional>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "graft/ir/analysis.h"
#include "graft/tflite/tflite.h"

namespace graft::patterns {
namespace {

struct Effects {
  std::vector<bool> graphs;
};

struct CalledGraphs {
  std::optional<absl::flat_hash_set<const Graph*>> graphs;
};

absl::flat_hash_set<const Graph*> FindCalledGraphs(const Module& module) {
  absl::flat_hash_set<const Graph*> called;
  for (int i = 0; i < module.num_graphs(); ++i) {
    for (const Node node : module.graph(i).operators()) {
      for (const GraphRef ref : GraphsIn(node.attrs())) called.insert(module.Find(ref));
    }
  }
  return called;
}

}  // namespace

bool IsEntryPoint(const Edit& edit) {
  const Module* module = edit.graph().module();
  if (module == nullptr) return true;
  auto& called = edit.context().state<CalledGraphs>().graphs;
  if (!called) called = FindCalledGraphs(*module);
  return module->is_exported(edit.graph()) && !called->contains(&edit.graph());
}

bool HasEffects(const Edit& edit, Node node) {
  if (!node.has_effects()) return false;
  const Module* module = edit.graph().module();
  if (module == nullptr || !node.has(Trait::kRunsGraphs)) return true;
  std::vector<bool>& graphs = edit.context().state<Effects>().graphs;
  if (graphs.empty()) graphs = GraphsWithEffects(*module);
  return graft::HasEffects(node, graphs);
}

bool IsCustom(Node node) { return node.op().name.starts_with(tflite::kCustomPrefix); }

std::string NameAndPlace(Node node) { return absl::StrCat(node.op().name, " at ", Label(node)); }

}  // namespace graft::patterns
