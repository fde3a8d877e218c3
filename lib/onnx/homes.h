// Where constants are written. One that several nested graphs hold goes into the innermost graph
// around them all, which is how ONNX shares it.

#ifndef GRAFT_LIB_ONNX_HOMES_H_
#define GRAFT_LIB_ONNX_HOMES_H_

#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "graft/ir/graph.h"
#include "graft/ir/tensor.h"

namespace graft::onnx {

// One place at which a graph is written. A graph that two operators run has two.
struct Site {
  const Graph* graph = nullptr;
  Site* outer = nullptr;
  int depth = 0;
  // The constants that are written here, of this graph or of those within.
  std::vector<Value> constants = {};
  std::map<std::pair<uint32_t, int>, std::unique_ptr<Site>> inner = {};  // By node and graph.
};

struct Homes {
  std::unique_ptr<Site> root;
  // For a constant that is not written itself, the one that stands for it.
  absl::flat_hash_map<std::pair<const Site*, Value>, Value> stand_ins;
};

// For a main graph or the body of a function. It does not look into the functions that these call.
absl::StatusOr<Homes> FindHomes(const Graph& root);

}  // namespace graft::onnx

#endif  // GRAFT_LIB_ONNX_HOMES_H_
