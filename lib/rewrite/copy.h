// Moving operators between graphs.

#ifndef GRAFT_LIB_REWRITE_COPY_H_
#define GRAFT_LIB_REWRITE_COPY_H_

#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graft/ir/graph.h"
#include "graft/ir/module.h"
#include "graft/rewrite/edit.h"

namespace graft::internal {

// A constant, or a pure operator that only unpacks such.
bool IsWeight(Node node);
// `nodes` and the weights that they read, each once and producers first.
std::vector<Node> WithWeights(std::span<const Node> nodes);
// Leaves each once.
void SortProducersFirst(std::vector<Node>& nodes);

struct Copies {
  absl::flat_hash_map<Node, Node> nodes;
  // The operands that were not among the nodes. An input stands for each.
  std::vector<Value> inputs;
  absl::flat_hash_map<Value, Value> values;
};

// Appends copies of operators and constants, given producers first, to another graph.
Copies CopyInto(Graph& graph, std::span<const Node> nodes);

// `Edit::Inline`, in edit_create.cc. `known` has, by id, what stands for each input of the callee
// and for any of its constants.
Values InlineInto(Edit& edit, const Graph& callee, std::vector<Value> known);

// Removes the graphs that have become unreachable since it was made.
class Orphans {
 public:
  explicit Orphans(Module& module);
  void Remove();

 private:
  Module& module_;
  std::vector<GraphRef> unreachable_before_;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_REWRITE_COPY_H_
