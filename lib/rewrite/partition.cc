#include "graft/rewrite/partition.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "graft/ir/analysis.h"
#include "graft/ir/status.h"
#include "lib/ir/infer.h"
#include "lib/pattern/search.h"
#include "lib/support/strings.h"

namespace graft {
namespace {

using internal::Id;
using internal::Storage;

constexpr std::string_view kPartitionAttr = "PartitionedFromPattern";

// The covered nodes of a match, and the values that cross their border.
class Cut {
 public:
  Cut(const Match& match, bool embed_constants)
      : storage_(*internal::Search::BindingsOf(match).storage), nodes_(match.covered()) {
    for (const Node node : nodes_) inside_.insert(node.id());
    const internal::Bindings& bindings = internal::Search::BindingsOf(match);
    bindings.ForEach([&](internal::StepId step, Id value) {
      const bool is_constant = bindings.program->steps[step].kind == internal::Step::Kind::kLeaf &&
                               storage_[value].op == internal::kConstantOp;
      if (embed_constants && is_constant) embedded_.insert(value);
    });
    absl::flat_hash_set<Id> seen;
    for (const Node node : nodes_) {
      for (const Value operand : node.operands()) {
        if (!operand || Holds(operand.node()) || embedded_.contains(operand.id())) continue;
        if (seen.insert(operand.id()).second) inputs_.push_back(operand);
      }
      for (const Value result : node.results()) {
        if (node == match.root() || IsUsedOutside(result)) outputs_.push_back(result);
      }
    }
  }

  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<Value>& inputs() const { return inputs_; }
  const std::vector<Value>& outputs() const { return outputs_; }

  // Whether an input is computed from a covered node.
  bool FeedsItself() const {
    absl::flat_hash_set<Id> seen;
    std::vector<Value> pending = inputs_;
    while (!pending.empty()) {
      const Node node = pending.back().node();
      pending.pop_back();
      if (Holds(node)) return true;
      if (!nodes_.front().is_before(node) || !seen.insert(node.id()).second) continue;
      for (const Value operand : node.operands()) pending.push_back(operand);
    }
    return false;
  }

  // The call goes where the last covered node is, or before the first user of its results.
  bool CrossesAnEffect() const {
    Node first = nodes_.back();
    for (const Node node : nodes_) {
      if (node.is_before(first) && HasEffects(node)) first = node;
    }
    for (const Value output : outputs_) {
      for (const Use use : output.uses()) {
        if (use.user && !Holds(use.user) && use.user.is_before(first)) first = use.user;
      }
    }
    for (Id id = first.id(); id != nodes_.back().id(); id = storage_[id].next) {
      if (!inside_.contains(id) && HasEffects(storage_.Make<Node>(id))) return true;
    }
    return false;
  }

  std::unique_ptr<Graph> CopyOut(const std::string& name) const {
    auto body = std::make_unique<Graph>(*storage_.registry, name);
    absl::flat_hash_map<Id, Value> copies;
    const auto note = [&](Value original, Value copy) {
      copies[original.id()] = copy;
      body->SetName(copy, original.name());
      body->SetAnnotations(copy, original.annotations());
    };
    for (const Value input : inputs_) note(input, body->AddInput(input.type()));
    std::string operators;
    for (const Node node : nodes_) {
      Values operands = node.operands();
      for (Value& operand : operands) {
        if (operand && !copies.contains(operand.id())) {
          note(operand, body->AddConstant(storage_.TensorOf(operand.id())));
        }
        operand = copies[operand.id()];
      }
      const Node copy =
          body->AddNode(node.op().name, operands, node.attrs(), ResultTypes(storage_, node.id()));
      body->SetSpan(copy, node.span());
      if (node.host_id() != 0) body->SetHostId(copy, node.host_id());
      for (int i = 0; i < node.num_results(); ++i) note(node.result(i), copy.result(i));
      Append(operators, node.op().name, "_");
    }
    for (const Value output : outputs_) body->AddOutput(copies[output.id()]);
    body->attrs() = {{"Composite", name}, {std::string(kPartitionAttr), operators}};
    return body;
  }

 private:
  bool Holds(Node node) const { return inside_.contains(node.id()); }

  bool IsUsedOutside(Value value) const {
    return std::ranges::any_of(value.uses(), [&](Use use) { return !Holds(use.user); });
  }

  const Storage& storage_;
  std::vector<Node> nodes_;
  absl::flat_hash_set<Id> inside_;
  absl::flat_hash_set<Id> embedded_;
  std::vector<Value> inputs_;
  std::vector<Value> outputs_;
};

Outcome OutlineMatch(const PartitionOptions& options, const Match& match, Edit& edit) {
  if (!options.call) return Invalid("the partition has no call builder");
  if (edit.graph().attrs().Find(kPartitionAttr) != nullptr) {
    return Decline("the graph is the body of a partition");
  }
  if (options.check) {
    if (Outcome verdict = options.check(match); !verdict.accepted()) return verdict;
  }
  const Cut cut(match, options.embed_constants);
  if (cut.nodes().empty()) return Decline("the match covers no operator");
  if (cut.FeedsItself()) return Decline("the call would need one of its own results");
  if (cut.CrossesAnEffect()) return Decline("the call would cross an operator with effects");
  if (std::ranges::any_of(cut.inputs(),
                          [](Value v) { return v.node().has(Trait::kMutableResult); })) {
    return Decline("the match uses mutable state");
  }

  Types types;
  for (const Value output : cut.outputs()) types.push_back(output.type());
  GRAFT_ASSIGN_OR_RETURN(
      const Node call,
      options.call({options.name, cut.CopyOut(options.name), cut.inputs(), types}, edit));
  GRAFT_RETURN_IF_ERROR(edit.status());
  if (call.num_results() != std::ssize(types)) {
    return Invalid("the call has ", call.num_results(), " results, not ", types.size());
  }
  // The last node first: a call with effects takes the place of the first node that it replaces.
  int next = call.num_results();
  for (auto node = cut.nodes().rbegin(); node != cut.nodes().rend(); ++node) {
    for (; next > 0 && cut.outputs()[next - 1].node() == *node; --next) {
      edit.Replace(cut.outputs()[next - 1], call.result(next - 1));
    }
    edit.Erase(*node);
  }
  return Accept();
}

absl::StatusOr<Report> RunRule(Module& module, Rule rule, const RewriteOptions& options) {
  GRAFT_ASSIGN_OR_RETURN(const RuleSet rules,
                         RuleSet::Compile(module.registry(), {std::move(rule)}));
  return Rewrite(module, rules, options);
}

}  // namespace

Rule PartitionRule(const Pattern& pattern, PartitionOptions options) {
  std::string name = Cat("Partition(", options.name, ")");
  return {std::move(name), pattern, [options = std::move(options)](const Match& match, Edit& edit) {
            return OutlineMatch(options, match, edit);
          }};
}

absl::StatusOr<Report> Partition(Module& module, const Pattern& pattern, PartitionOptions options) {
  return RunRule(module, PartitionRule(pattern, std::move(options)), RewriteOptions::Relay());
}

Rule InlineRule(const NodePattern& calls) {
  return {"Inline", calls, [](const Match& match, Edit& edit) -> Outcome {
            const Node call = match.root();
            const Module* module = edit.graph().module();
            if (!call.has(Trait::kCall) || call.op().graph_attrs.empty() || module == nullptr) {
              return Decline("it is not a call of a graph in this module");
            }
            const Graph* callee = module->Find(call.attr(call.op().graph_attrs[0]).as_graph());
            if (callee == nullptr) return Decline("its callee is missing");
            if (callee == &edit.graph()) return Decline("the graph calls itself");
            const Values outputs = edit.Inline(*callee, call.operands());
            if (!edit.status().ok()) return Decline(ToStd(edit.status().message()));
            return edit.Replace(call, outputs);
          }};
}

absl::StatusOr<Report> Inline(Module& module, const NodePattern& calls) {
  const std::vector<GraphRef> unused_before = UnreachableGraphs(module);
  GRAFT_ASSIGN_OR_RETURN(Report report, RunRule(module, InlineRule(calls), {}));
  std::vector<GraphRef> unused;
  std::ranges::set_difference(UnreachableGraphs(module), unused_before, std::back_inserter(unused),
                              {}, &GraphRef::index, &GraphRef::index);
  // It is refused only if a graph that was unused before names one of these, and then they stay.
  module.RemoveGraphs(unused).IgnoreError();
  return report;
}

}  // namespace graft
