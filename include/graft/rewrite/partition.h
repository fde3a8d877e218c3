// Outlining operators into graphs of their own, as back ends for accelerators need, and undoing it.
// docs/toolchains.md is the manual.

#ifndef GRAFT_REWRITE_PARTITION_H_
#define GRAFT_REWRITE_PARTITION_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "graft/ir/graph.h"
#include "graft/ir/module.h"
#include "graft/ir/node.h"
#include "graft/ir/type.h"
#include "graft/pattern/match.h"
#include "graft/pattern/pattern.h"
#include "graft/rewrite/edit.h"
#include "graft/rewrite/outcome.h"
#include "graft/rewrite/rewrite.h"
#include "graft/rewrite/rule.h"
#include "graft/rewrite/target.h"

#pragma GCC visibility push(default)
namespace graft {

// Nodes that are to become a call, copied into a graph.
struct Outline {
  std::string_view name;
  // Its attributes are "Composite", the name, and "PartitionedFromPattern", the operators.
  std::unique_ptr<Graph> body;
  // What the caller must pass for the body's inputs, and the types of its outputs.
  ValueSpan operands;
  std::span<const Type> results;
  bool has_effects = true;
};

// Stages the node that stands for an outline. Each dialect offers some.
using CallBuilder = std::function<absl::StatusOr<Node>(Outline outline, Edit& edit)>;

struct PartitionOptions {
  std::string name;
  // By default, that of the graph's dialect.
  CallBuilder call = nullptr;
  // Declining leaves the match alone, and blocks no other.
  std::function<Outcome(const Match&)> check = nullptr;
  // Whether constants go into the body, or are passed to it. For a pattern, these are the ones
  // bound by `is_constant`.
  bool embed_constants = true;
  // Fewer operators than this are left alone. Those that unpack weights do not count.
  int64_t min_operators = 0;
};

// Some nodes of one graph, copied into another.
struct Excerpt {
  std::unique_ptr<Graph> graph;
  // What its inputs and outputs stand for.
  std::vector<Value> inputs;
  std::vector<Value> outputs;
};

// Takes operators and constants in any order. The inputs are the operands that are not among them.
// The outputs are the results that other nodes use, and those of operators that none of them uses.
// A weight that they use is copied along, and is no output.
absl::StatusOr<Excerpt> CopyNodes(std::span<const Node> nodes);

// Replaces these nodes by a call of their copy. It declines if that would form a cycle, move an
// effect or pass mutable state. The options `check` and `embed_constants` play no part.
Outcome OutlineNodes(Edit& edit, std::span<const Node> nodes, const PartitionOptions& options);

// The rule behind `Partition`, to combine with others. Run it with `RewriteOptions::Relay()`.
Rule PartitionRule(const Pattern& pattern, PartitionOptions options);

// Replaces each accepted match by a call. Matches never overlap, one that would form a cycle or
// move an effect is declined, and the bodies of earlier partitions are left alone.
absl::StatusOr<Report> Partition(Module& module, const Pattern& pattern, PartitionOptions options);

// Replaces the operators that `target` accepts by as few calls as their dependencies and effects
// allow. That may change the order of independent operators. A composite stays whole, and counts as
// accepted if its call or all of its body is. The name defaults to the target's, and calls of that
// name are left alone.
absl::StatusOr<Report> Partition(Module& module, const Target& target,
                                 PartitionOptions options = {});

// Replaces each call that matches `calls` by its callee's nodes.
Rule InlineRule(const NodePattern& calls = is_call());

// Runs that rule, and removes the graphs that lost their last caller.
absl::StatusOr<Report> Inline(Module& module, const NodePattern& calls = is_call());

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_REWRITE_PARTITION_H_
