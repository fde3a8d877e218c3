// Observers see each commit that changes a graph. Tracing and checking rewrites are built on them.

#ifndef GRAFT_REWRITE_OBSERVER_H_
#define GRAFT_REWRITE_OBSERVER_H_

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "graft/ir/graph.h"
#include "graft/ir/node.h"
#include "graft/rewrite/outcome.h"
#include "graft/rewrite/rule.h"

#pragma GCC visibility push(default)
namespace graft {

struct Commit {
  // `after` should hold, once committed, what `before` held. For the result of a node that is
  // changed in place the two are the same value.
  struct Change {
    Value before;
    Value after;
  };

  const Graph& graph;
  const Rule& rule;
  Exactness exactness;
  // May be stale after the commit, like each `before`. The label outlasts it.
  Node root;
  std::string root_label;
  std::vector<Change> changes;
  // The new operators and constants, producers first.
  std::vector<Node> created;
  // For each of those, the node that it clones or replaces, or else the root.
  std::vector<Node> origins = {};

  // The rest is known after the commit.

  // New inputs, and the nodes that have other operands, attributes, types, names or places.
  std::vector<Node> changed = {};
  // Stale handles, consumers first.
  std::vector<Node> erased = {};
  // The positions of the outputs that are new or have another value.
  std::vector<int> outputs = {};
};

class Observer {
 public:
  virtual ~Observer() = default;

  // A run over the graph starts. What was learnt in earlier runs may no longer hold: the graph may
  // have changed since, or be another one at the same address.
  virtual void BeforeRun(const Graph& /*graph*/) {}
  // The graph is still unchanged, and the edit not yet checked. Declining drops the edit as if the
  // callback had declined.
  virtual Outcome BeforeCommit(const Commit& /*commit*/) { return Accept(); }
  // An error ends the run; the commit stays.
  virtual absl::Status AfterCommit(const Commit& /*commit*/) { return absl::OkStatus(); }
};

// Describes each commit in a few lines of the text form.
class Tracer : public Observer {
 public:
  explicit Tracer(std::function<void(const std::string&)> sink) : sink_(std::move(sink)) {}

  Outcome BeforeCommit(const Commit& commit) override;
  absl::Status AfterCommit(const Commit& commit) override;

 private:
  std::function<void(const std::string&)> sink_;
  std::string before_;
};

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_REWRITE_OBSERVER_H_
