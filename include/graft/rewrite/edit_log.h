// A record of a run that is complete enough for a host to repeat it on its own IR.
//
// Handles serve as keys, which stay distinct after their nodes are erased: the host notes which of
// its values and operators each one stands for while it builds the graph, and goes on doing so as
// it replays. docs/embedding.md has an example.

#ifndef GRAFT_REWRITE_EDIT_LOG_H_
#define GRAFT_REWRITE_EDIT_LOG_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "graft/ir/graph.h"
#include "graft/rewrite/observer.h"

#pragma GCC visibility push(default)
namespace graft {

// Whole graphs that a run adds or removes are not in it.
class EditLog : public Observer {
 public:
  // An operator, a constant or an input, as a commit left it. One that the host has not seen is
  // new.
  struct NodeState {
    Node node;
    // For a new operator or constant, the node that it clones or replaces, or else the root of the
    // match, if there was one.
    Node origin = {};
    // The operator that runs just before it, or the input before it. Null for the first.
    Node previous = {};
    const OpDef* op = nullptr;
    Values operands = {};
    Attrs attrs = {};
    Values results = {};
    Types types = {};
    Tensor tensor = {};  // Of a constant.
  };

  // One commit, to be replayed from the first field to the last.
  struct Entry {
    const Graph* graph = nullptr;
    std::string rule;
    // What is new or changed: inputs and constants, then operators in the order in which they run.
    std::vector<NodeState> nodes = {};
    int num_outputs = 0;
    // Those that are new or changed, by position.
    std::vector<std::pair<int, Output>> outputs = {};
    // Consumers first. Together they are what the new nodes were made from.
    std::vector<Node> erased = {};
  };

  const std::vector<Entry>& entries() const { return entries_; }

  absl::Status AfterCommit(const Commit& commit) override;

 private:
  std::vector<Entry> entries_;
};

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_REWRITE_EDIT_LOG_H_
