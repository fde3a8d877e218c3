// Graphs as a file can hold them.
//
// In the IR an output has a name of its own. In a file the name is the tensor's, so an output whose
// value is an input, or another output under another name, needs a copy. So does an output
// of a called graph that LiteRT would get wrong. What it would overwrite too early gets a second
// reader.

#ifndef GRAFT_LIB_TFLITE_PREPARE_H_
#define GRAFT_LIB_TFLITE_PREPARE_H_

#include <memory>
#include <vector>

#include "graft/ir/graph.h"
#include "graft/ir/module.h"

namespace graft::tflite {

struct PreparedGraph {
  // The module's own graph, unless copies had to be added.
  const Graph* graph = nullptr;
  std::unique_ptr<Graph> owned;
  // Without those that stand for stored tensors.
  std::vector<Node> operators;
  // These take the place of the graph's. Each has the name that its tensor gets, or none.
  std::vector<Output> outputs;
};

// For each graph, the outputs that LiteRT gets wrong without a copy when an operator calls it.
std::vector<std::vector<int>> UnsafeOutputs(const Module& module);

// Only a caller that cares for each RESHAPE needs the second readers, which take a search.
std::vector<PreparedGraph> Prepare(const Module& module, bool adds_readers = true);

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_PREPARE_H_
