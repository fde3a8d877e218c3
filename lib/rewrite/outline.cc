#include "lib/rewrite/outline.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "graft/ir/status.h"
#include "graft/rewrite/meaning.h"
#include "lib/ir/storage.h"
#include "lib/rewrite/copy.h"
#include "lib/rewrite/draft.h"
#include "lib/support/strings.h"

namespace graft {
namespace {

absl::Status CheckNodes(std::span<const Node> nodes) {
  for (const Node node : nodes) {
    if (!node.is_alive() || &node.graph() != &nodes[0].graph())
      return Invalid("a node is null, stale or of another graph");
    if (node.result().is_input()) return Invalid(Label(node), " is an input of its graph");
  }
  return nodes.empty() ? Invalid("there are no nodes") : absl::OkStatus();
}

// A set of nodes, and the values that cross its border.
class Cut {
 public:
  Cut(std::span<const Node> nodes, Node root)
      : nodes_(nodes.begin(), nodes.end()), inside_(nodes.begin(), nodes.end()) {
    // A packed weight is a form that only a constant can have, so no input can stand for it.
    for (size_t i = 0; i < nodes_.size(); ++i) {
      for (const Value operand : nodes_[i].operands()) {
        const bool is_packed =
            operand.node().has(Trait::kStorage) || nodes_[i].has(Trait::kStorage);
        if (is_packed && internal::IsWeight(operand.node()) &&
            inside_.insert(operand.node()).second)
          nodes_.push_back(operand.node());
      }
    }
    internal::SortProducersFirst(nodes_);
    absl::flat_hash_set<Node> read;
    for (const Node node : nodes_) {
      for (const Value operand : node.operands()) read.insert(operand.node());
    }
    for (const Node node : nodes_) {
      if (node != root && read.contains(node) && internal::IsWeight(node)) continue;
      moved_.push_back(node);
      for (const Value result : node.results()) {
        if (node == root || !read.contains(node) || IsUsedOutside(result))
          outputs_.push_back(result);
      }
    }
  }

  // All but the weights, which others may still need.
  const std::vector<Node>& moved() const { return moved_; }

  Excerpt Copy(const std::string& name) const {
    auto graph = std::make_unique<Graph>(nodes_[0].graph().registry(), name);
    internal::Copies copies = internal::CopyInto(*graph, nodes_);
    for (const Value output : outputs_) graph->AddOutput(copies.values[output]);
    return {std::move(graph), std::move(copies.inputs), outputs_};
  }

  // Whether an operand is computed from one of the nodes by way of another.
  bool FeedsItself() const {
    absl::flat_hash_set<Node> seen;
    std::vector<Node> pending;
    const auto follow_operands = [&](Node node) {
      for (const Value operand : node.operands()) {
        const Node producer = operand.node();
        if (internal::IsWeight(producer)) continue;
        if (Holds(producer) && !Holds(node)) return true;
        if (!Holds(producer) && moved_[0].is_before(producer) && seen.insert(producer).second)
          pending.push_back(producer);
      }
      return false;
    };
    for (pending = moved_; !pending.empty();) {
      const Node node = pending.back();
      pending.pop_back();
      if (follow_operands(node)) return true;
    }
    return false;
  }

  // The call goes where the last node is, or before the first user of its results.
  bool CrossesAnEffect(const Edit& edit) const {
    const Node last = moved_.back();
    Node first = last;
    for (const Node node : moved_) {
      if (node.is_before(first) && HasEffects(edit, node)) first = node;
    }
    for (const Value output : outputs_) {
      for (const Use use : output.uses()) {
        if (use.user && !Holds(use.user) && use.user.is_before(first)) first = use.user;
      }
    }
    const internal::Storage& storage = last.graph().storage();
    for (Node node = first; node != last; node = storage.Make<Node>(storage[node.id()].next)) {
      if (!Holds(node) && HasEffects(edit, node)) return true;
    }
    return false;
  }

 private:
  bool Holds(Node node) const { return inside_.contains(node); }

  bool IsUsedOutside(Value value) const {
    return std::ranges::any_of(value.uses(), [&](Use use) { return !Holds(use.user); });
  }

  std::vector<Node> nodes_;
  absl::flat_hash_set<Node> inside_;
  std::vector<Node> moved_;
  std::vector<Value> outputs_;
};

Outcome JudgeCut(const Cut& cut, const Edit& edit, int64_t min_operators) {
  const std::vector<Node>& moved = cut.moved();
  if (std::ranges::none_of(moved, &Node::is_operator)) return Decline("there is no operator");
  if (std::ssize(moved) < min_operators) return Decline("there are too few operators");
  if (cut.FeedsItself()) return Decline("the call would need one of its own results");
  if (cut.CrossesAnEffect(edit)) return Decline("the call would cross an operator with effects");
  return Accept();
}

}  // namespace

absl::StatusOr<Excerpt> CopyNodes(std::span<const Node> nodes) {
  GRAFT_RETURN_IF_ERROR(CheckNodes(nodes));
  return Cut(nodes, {}).Copy({});
}

Outcome OutlineNodes(Edit& edit, std::span<const Node> nodes, const PartitionOptions& options) {
  GRAFT_RETURN_IF_ERROR(CheckNodes(nodes));
  return internal::OutlineAt({}, edit, nodes, options);
}

Outcome internal::OutlineAt(Node root, Edit& edit, std::span<const Node> nodes,
                            const PartitionOptions& options) {
  const CallBuilder& build = options.call ? options.call : DialectOf(edit.graph()).call;
  if (!build) return Invalid("the partition has no call builder");
  const Cut cut(nodes, root);
  if (Outcome verdict = JudgeCut(cut, edit, options.min_operators); !verdict.accepted())
    return verdict;
  auto [body, inputs, outputs] = cut.Copy(options.name);
  const auto is_mutable = [](Value value) { return value.node().has(Trait::kMutableResult); };
  if (std::ranges::any_of(inputs, is_mutable) || std::ranges::any_of(outputs, is_mutable)) {
    return Decline("the call would pass mutable state");
  }
  std::string operators;
  for (const Node node : body->operators()) Append(operators, node.op().name, "_");
  body->attrs() = {{"Composite", options.name}, {std::string(kPartitionAttr), operators}};

  Types types;
  for (const Value output : outputs) types.push_back(output.type());
  const bool has_effects =
      std::ranges::any_of(cut.moved(), [&](Node node) { return HasEffects(edit, node); });
  GRAFT_ASSIGN_OR_RETURN(const Node call,
                         build({options.name, std::move(body), inputs, types, has_effects}, edit));
  GRAFT_RETURN_IF_ERROR(edit.status());
  if (call.num_results() != std::ssize(types)) {
    return Invalid("the call has ", call.num_results(), " results, not ", types.size());
  }
  // A call with effects takes the place of its original, even if it replaces no value.
  if (Draft& draft = edit.draft(); draft.IsStaged(call.id())) {
    draft.NewNodeOf(call.id()).original = cut.moved().back().id();
  }
  for (int i = 0; i < call.num_results(); ++i) edit.Replace(outputs[i], call.result(i));
  for (auto node = cut.moved().rbegin(); node != cut.moved().rend(); ++node) edit.Erase(*node);
  return Accept();
}

}  // namespace graft
