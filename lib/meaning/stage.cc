#include "graft/meaning/stage.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "graft/ir/analysis.h"
#include "graft/ir/module.h"
#include "graft/meaning/guards.h"

namespace graft::kit {
namespace {

// Hybrid operators count too: they quantize their input as they run.
bool QuantizesFloats(Node node) {
  if (node.has(Trait::kQuantizes)) return true;
  const Values operands = node.operands();
  const auto is_quantized = [](Value value) { return value.type().is_quantized(); };
  const auto is_packed = [&](Value value) {
    return is_quantized(value) || value.dtype() == DType::kInt4;
  };
  return std::ranges::any_of(operands, IsFloat32) &&
         (is_quantized(node.result()) || std::ranges::any_of(operands, is_packed));
}

// Which nodes have a quantizer downstream. Answers are kept, so all of them take linear time.
class Quantizers {
 public:
  bool AreFedBy(Node start) {
    if (!any_) any_ = AnyIn(start.graph());
    if (!*any_) return false;
    for (std::vector<Node> stack = {start}; !stack.empty();) {
      const Node node = stack.back();
      const size_t depth = stack.size();
      const bool feeds = feeds_.contains(node) ? feeds_[node] : VisitUsers(node, stack);
      if (!feeds && stack.size() > depth) continue;
      feeds_[node] = feeds;
      stack.resize(depth - 1);
    }
    return feeds_[start];
  }

 private:
  static bool AnyIn(const Graph& graph) {
    const Module* module = graph.module();
    for (int i = 0; i < (module ? module->num_graphs() : 1); ++i) {
      const Graph& each = module ? module->graph(i) : graph;
      if (std::ranges::any_of(each.operators(), QuantizesFloats)) return true;
    }
    return false;
  }

  // Whether a user is known to lead to a quantizer. Pushes those that are not known yet. A value
  // that goes to another graph or into a variable may end up anywhere.
  bool VisitUsers(Node node, std::vector<Node>& stack) const {
    const Module* module = node.graph().module();
    for (const Value result : node.results()) {
      for (const auto [user, index] : result.uses()) {
        if (!user && module != nullptr && !module->is_exported(node.graph())) return true;
        if (!user || user.has(Trait::kMeasures)) continue;
        if (QuantizesFloats(user) || user.has_effects()) return true;
        const auto known = feeds_.find(user);
        if (known == feeds_.end()) {
          stack.push_back(user);
        } else if (known->second) {
          return true;
        }
      }
    }
    return false;
  }

  std::optional<bool> any_;
  absl::flat_hash_map<Node, bool> feeds_;
};

// A file may state types that its runtime ignores. An edit that they refuse is no fault of a rule.
bool StatesTrueTypes(const Edit& edit) {
  const auto is_true = [](Node node) {
    const absl::StatusOr<Types> types = InferTypes(node);
    const auto agree = [](const Type& a, Value b) { return Unify(a, b.type()).has_value(); };
    return types.ok() ? std::ranges::equal(*types, node.results(), agree) : !node.op().infer;
  };
  struct Verdict {
    std::optional<bool> is_true;
  };
  std::optional<bool>& verdict = StateOfGraph<Verdict>(edit).is_true;
  if (!verdict) verdict = std::ranges::all_of(edit.graph().operators(), is_true);
  return *verdict;
}

Rule WithGuards(const Rule& rule, BeforeQuantizers before_quantizers, bool lowers = false) {
  // Rules are copied several times on their way into a registry.
  const auto guarded = [=, inner = std::make_shared<const Rule>(rule)](const Match& match,
                                                                       Edit& edit) -> Outcome {
    Outcome outcome = inner->callback()(match, edit);
    if (outcome.declined()) return outcome;
    const Graph& graph = match.root().graph();
    const Dialect& dialect = DialectOf(graph);
    for (const Node node : match.covered()) {
      // A lowering of a custom operator knows what effects that has.
      const bool is_known = lowers && node == match.root() && IsCustom(node);
      if (node.has_effects() && !node.has(Trait::kRunsGraphs) && !is_known)
        return Decline("it reads a variable");
      if (!lowers && dialect.is_pinned && dialect.is_pinned(node))
        return Decline("runtimes look for the operator where it is");
    }
    if (dialect.is_sealed && dialect.is_sealed(graph)) {
      return Decline("the graph belongs to a back end");
    }
    const absl::Status status = edit.status().ok() ? outcome.status() : edit.status();
    if (!status.ok()) {
      const bool is_bug = absl::IsInvalidArgument(status) && StatesTrueTypes(edit);
      return is_bug ? Outcome(status) : Decline(std::string(status.message()));
    }
    if (before_quantizers != BeforeQuantizers::kAllow &&
        outcome.exactness().value_or(inner->options().exactness) == Exactness::kRounding &&
        FeedsQuantizer(edit, match.root())) {
      if (before_quantizers == BeforeQuantizers::kCountAsLossy) return Accept(Exactness::kLossy);
      return Decline("other rounding could change a quantized value downstream");
    }
    return outcome;
  };
  return {rule.name(), rule.pattern(), guarded, rule.options()};
}

struct CalledGraphs {
  std::optional<absl::flat_hash_set<const Graph*>> graphs;
};

absl::flat_hash_set<const Graph*> FindCalledGraphs(const Module& module) {
  absl::flat_hash_set<const Graph*> called;
  for (int i = 0; i < module.num_graphs(); ++i) {
    for (const Node node : module.graph(i).operators()) {
      for (const GraphRef ref : GraphsIn(node.attrs())) called.insert(module.Find(ref));
    }
  }
  return called;
}

}  // namespace

bool FeedsQuantizer(const Edit& edit, Node node) {
  return edit.context().state<Quantizers>().AreFedBy(node);
}

Stage Guarded(const std::vector<Rule>& rules, BeforeQuantizers before_quantizers) {
  Stage stage = {.repeat = Repeat::kUntilStable, .max_growth = kHarmlessBytes, .is_lazy = true};
  for (const Rule& rule : rules) stage.rules.push_back(WithGuards(rule, before_quantizers));
  return stage;
}

Stage GuardedFor(std::string dialect, const std::vector<Rule>& rules) {
  Stage stage = Guarded(rules);
  stage.dialect = std::move(dialect);
  stage.joins_previous = true;
  return stage;
}

Stage Lowerings(const std::vector<Rule>& rules, std::string dialect) {
  Stage stage = {.dialect = std::move(dialect), .joins_previous = true, .lowers = true};
  for (const Rule& rule : rules)
    stage.rules.push_back(WithGuards(rule, BeforeQuantizers::kCountAsLossy, /*lowers=*/true));
  return stage;
}

bool IsEntryPoint(const Edit& edit) {
  const Module* module = edit.graph().module();
  if (module == nullptr) return true;
  auto& called = edit.context().state<CalledGraphs>().graphs;
  if (!called) called = FindCalledGraphs(*module);
  return module->is_exported(edit.graph()) && !called->contains(&edit.graph());
}

bool IsPinned(Node node) {
  if (!node) return false;
  const auto& is_pinned = DialectOf(node.graph()).is_pinned;
  return is_pinned && is_pinned(node);
}

bool IsCustom(Node node) {
  if (!node) return false;
  const std::string& prefix = DialectOf(node.graph()).custom_prefix;
  return !prefix.empty() && node.op().name.starts_with(prefix);
}

}  // namespace graft::kit
