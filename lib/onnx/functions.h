// Local functions.
//
// Each call gets a graph of its own, with its types and attributes, so that rules and the evaluator
// work inside. While that graph stays as it was read, the writer calls the file's own function
// again.

#ifndef GRAFT_LIB_ONNX_FUNCTIONS_H_
#define GRAFT_LIB_ONNX_FUNCTIONS_H_

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "graft/ir/graph.h"
#include "graft/ir/module.h"
#include "lib/onnx/source.h"

namespace graft::onnx {

// A graph costs about as much memory as this many nodes.
inline constexpr int64_t kNodesPerGraph = 16;

class Functions {
 public:
  // Reads and extends the imports among the attributes of `module`.
  explicit Functions(Module& module) : module_(module) {}

  absl::Status Add(std::string_view message);

  // Null unless `call` names a function whose operators mean the same in the model's opsets.
  absl::StatusOr<const FunctionSource*> Find(const NodeSource& call);

  // The nodes of a graph with all its calls expanded, which may be far more than a file has.
  absl::StatusOr<int64_t> SizeOf(const GraphSource& graph, int depth = 0);

  void Outdate(const NodeSource& call);

  // The messages of all that are not outdated, in the file's order.
  std::vector<Attr> Messages() const;

 private:
  struct Entry {
    std::string_view message;
    std::optional<FunctionSource> source = {};
    int64_t size = 0;
    bool fits = false;
    bool is_outdated = false;
  };

  bool AdoptImports(const FunctionSource& function);

  Module& module_;
  std::map<std::array<std::string_view, 3>, Entry> entries_;  // By domain, name and overload.
};

// Changes with the graph and with its branches and bodies.
int64_t FingerprintOf(const Graph& graph);
// Whether no rule has changed the callee, or any function that it calls.
bool IsAsRead(Node call, const Graph& callee);

// The version in a list like `key::kImports`.
std::optional<int64_t> VersionIn(const Attr& imports, std::string_view domain);

}  // namespace graft::onnx

#endif  // GRAFT_LIB_ONNX_FUNCTIONS_H_
