// Outlining matches into graphs of their own, as back ends for accelerators need, and undoing it.

#ifndef GRAFT_REWRITE_PARTITION_H_
#define GRAFT_REWRITE_PARTITION_H_

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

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

namespace graft {

// The covered nodes of a match, copied into a graph.
struct Outline {
  std::string_view name;
  // Its attributes are "Composite", the name, and "PartitionedFromPattern", the operators.
  std::unique_ptr<Graph> body;
  // What the caller must pass for the body's inputs, and the types of its outputs.
  ValueSpan operands;
  std::span<const Type> results;
};

// Stages the node that stands for an outline. Each dialect offers some.
using CallBuilder = std::function<absl::StatusOr<Node>(Outline outline, Edit& edit)>;

struct PartitionOptions {
  std::string name;
  CallBuilder call;
  // Declining leaves the match alone, and blocks no other.
  std::function<Outcome(const Match&)> check = nullptr;
  // Whether constants bound by `is_constant` go into the body, or are passed to it.
  bool embed_constants = true;
};

// The rule behind `Partition`, to combine with others. Run it with `RewriteOptions::Relay()`.
Rule PartitionRule(const Pattern& pattern, PartitionOptions options);

// Replaces each accepted match by a call. Matches never overlap, one that would form a cycle or
// move an effect is declined, and the bodies of earlier partitions are left alone.
absl::StatusOr<Report> Partition(Module& module, const Pattern& pattern, PartitionOptions options);

// Replaces each call that matches `calls` by its callee's nodes.
Rule InlineRule(const NodePattern& calls = is_call());

// Runs that rule, and removes the graphs that lost their last caller.
absl::StatusOr<Report> Inline(Module& module, const NodePattern& calls = is_call());

}  // namespace graft

#endif  // GRAFT_REWRITE_PARTITION_H_
