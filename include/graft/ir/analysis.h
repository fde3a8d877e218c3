// Questions about graphs that need only the definitions of their operators.

#ifndef GRAFT_IR_ANALYSIS_H_
#define GRAFT_IR_ANALYSIS_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "graft/ir/attr.h"
#include "graft/ir/graph.h"
#include "graft/ir/module.h"
#include "graft/ir/node.h"
#include "graft/ir/type.h"

#pragma GCC visibility push(default)
namespace graft {

// Checks structure: use lists, order, arity, the size of constants, quantization, and the graphs
// that attributes name. It runs no type rule, as files may state types that their runtime ignores.
absl::Status Verify(const Graph& graph);
absl::Status Verify(const Module& module);

// Runs the node's type rule on its operands as they are. kUnimplemented if there is no rule.
absl::StatusOr<Types> InferTypes(Node node);

// Like `Node::has_effects`, but a node that only runs graphs has effects only if they do.
bool HasEffects(Node node);
// The same for many nodes in linear time: `graphs` is what `GraphsWithEffects` gave.
bool HasEffects(Node node, const std::vector<bool>& graphs);
std::vector<bool> GraphsWithEffects(const Module& module);

// Every graph once, each after those that it names, except where they name each other.
std::vector<GraphRef> CalleesFirst(const Module& module);
// The graphs that no exported graph reaches.
std::vector<GraphRef> UnreachableGraphs(const Module& module);

// Operators in all graphs, without those that only stand for stored data.
int64_t CountOperators(const Module& module);
// The most bytes of inputs and results that are alive at once when the operators run in order.
// An unknown dimension counts as 1.
int64_t PeakActivationBytes(const Graph& graph);

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_IR_ANALYSIS_H_
