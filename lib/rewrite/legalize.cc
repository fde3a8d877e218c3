#include "graft/rewrite/legalize.h"

#include <algorithm>
#include <deque>
#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graft/ir/status.h"
#include "lib/rewrite/copy.h"
#include "lib/rewrite/draft.h"
#include "lib/rewrite/driver.h"
#include "lib/support/strings.h"

namespace graft {
namespace {

constexpr size_t kLongestChain = 16;
// Bounds the search at one operator, for each of its operands and results.
constexpr int kDeadEndsPerValue = 64;

bool AreAlike(Node a, Node b) {
  const auto same = [](Value x, Value y) {
    if (x.type() != y.type() || x.is_constant() != y.is_constant()) return false;
    return x.constant() == nullptr || (y.constant() != nullptr && *x.constant() == *y.constant());
  };
  return a.op().name == b.op().name && a.attrs() == b.attrs() &&
         std::ranges::equal(a.results(), b.results(), same) &&
         std::ranges::equal(a.operands(), b.operands(), same);
}

absl::Status Clear(Graph& graph) {
  return ApplyEdit(graph, [&](Edit& edit) {
    for (int i = 0; i < graph.num_outputs(); ++i) edit.RemoveOutput(i);
    for (const Node node : graph.operators()) edit.Erase(node);
    for (const Value constant : graph.constants()) edit.Erase(constant.node());
    for (const Value input : graph.inputs()) edit.RemoveInput(input);
    return Accept();
  });
}

Exactness LeastExact(const Report& report) {
  Exactness least = Exactness::kExact;
  for (const RuleReport& rule : report.rules) least = std::max(least, rule.exactness);
  return least;
}

class Legalizer {
 public:
  Legalizer(Module& module, const RewriteOptions& options)
      : module_(module),
        options_{.allow_outside_users = options.allow_outside_users,
                 .context = options.context != nullptr ? options.context : &own_context_},
        targets_(options.targets),
        trials_(options_.context->state<std::list<std::deque<Graph>>>().emplace_back()) {}

  absl::StatusOr<Report> Run(const RuleSet& lowerings, RewriteOptions options) {
    std::vector<Rule> rules;
    for (const Rule& rule : lowerings.rules()) {
      rules.emplace_back(
          rule.name(), rule.pattern(),
          [this, &rule](const Match& match, Edit& edit) { return Offer(rule, match, edit); },
          RuleOptions{.priority = rule.options().priority});
    }
    GRAFT_ASSIGN_OR_RETURN(rules_, RuleSet::Compile(module_.registry(), std::move(rules)));
    options.reuse = Reuse::kOverlapping;
    options.order = Order::kProducersFirst;
    options.repeat = Repeat::kOnce;
    options.context = options_.context;
    options.targets.clear();  // A chain has been judged before it is staged.
    Report total;
    GRAFT_RETURN_IF_ERROR(Sweep(options, total));
    for (size_t i = 0; targets_.size() > 1 && i < targets_.size(); ++i) {
      goal_ = targets_[i];
      GRAFT_RETURN_IF_ERROR(Sweep(options, total));
    }
    total.warnings = own_context_.warnings();
    return total;
  }

 private:
  // One step of the chain that is being tried.
  struct Step {
    Node root;
    const Rule* rule = nullptr;
    std::string refusal;
    Node copy = {};  // Of the root, until the rule has had its turn.
  };

  // From the best kind of chain to the worst, as long as one of the next kind was seen.
  absl::Status Sweep(RewriteOptions& options, Report& total) {
    for (const Exactness bound : {Exactness::kExact, Exactness::kRounding, Exactness::kLossy}) {
      bound_ = bound;
      was_too_strict_ = saw_detour_ = false;
      for (const bool direct : {true, false}) {
        if (!direct && !saw_detour_) break;
        is_direct_ = direct;
        GRAFT_ASSIGN_OR_RETURN(Report report, Rewrite(module_, *rules_, options));
        if (options.max_rewrites) *options.max_rewrites -= report.commits;
        if (goal_ == nullptr) total.near_misses = std::move(report.near_misses);
        internal::Accumulate(std::move(report), total);
      }
      if (!was_too_strict_ || bound == options.allow || total.reached_max_rewrites) break;
    }
    return absl::OkStatus();
  }

  // Chooses the targets that a chain from this root must satisfy. False if that was tried before.
  bool StartChain(Node root) {
    dead_ends_left_ = int64_t{kDeadEndsPerValue} * (root.num_operands() + root.num_results());
    wanted_ = targets_;
    return goal_ == nullptr || std::erase_if(wanted_, [&](const Target* target) {
                                 return target != goal_ && target->Judge(root).declined();
                               }) > 0;
  }

  std::optional<std::string> RefusalOf(Node node) const {
    for (const Target* target : wanted_) {
      const Outcome verdict = target->Judge(node);
      if (verdict.declined())
        return Cat(target->name(), " refuses ", node.op().name, ": ", verdict.reason());
    }
    return std::nullopt;
  }

  // Whether another rule has already had its turn at this very refusal, and left it standing.
  bool IsDetour(const Rule& rule, const std::string& refusal) const {
    return std::ranges::any_of(
        chain_, [&](const Step& step) { return step.rule != &rule && step.refusal == refusal; });
  }

  // NOLINTBEGIN(misc-no-recursion): bounded by kLongestChain.
  Outcome Offer(const Rule& rule, const Match& match, Edit& edit) {
    const Node root = match.root();
    if (!chain_.empty() && chain_.back().copy) {
      const bool is_its_turn = chain_.back().copy == root && chain_.back().rule == &rule;
      return is_its_turn ? rule.callback()(match, edit) : Decline("it is not its turn");
    }
    if (chain_.empty() && !StartChain(root)) return Decline("no other target refuses it");
    std::optional<std::string> refusal = RefusalOf(root);
    if (!refusal) return Decline("the operator is accepted");
    if (is_direct_ && IsDetour(rule, *refusal)) {
      saw_detour_ = true;
      return Decline("an earlier step did not help");
    }
    if (chain_.size() == kLongestChain || dead_ends_left_ < 0 ||
        std::ranges::any_of(chain_, [&](const Step& step) { return AreAlike(step.root, root); })) {
      return Decline("the chain leads nowhere");
    }
    // The rule's guards must see the real surroundings.
    Outcome outcome = rule.callback()(match, edit);
    if (!outcome.accepted() || !edit.status().ok()) return outcome;
    const Exactness exactness = outcome.exactness().value_or(rule.options().exactness);
    if (exactness > bound_) {
      was_too_strict_ = true;
      return Decline(Cat("its exactness is '", ExactnessName(exactness), "', and the run allows '",
                         ExactnessName(bound_), "'"));
    }
    edit.draft().Discard();

    chain_.push_back({root, &rule, *std::move(refusal)});
    outcome = TryChain(match, edit);
    chain_.pop_back();
    if (outcome.declined()) --dead_ends_left_;
    return outcome.accepted() ? Accept(std::max(exactness, *outcome.exactness())) : outcome;
  }

  Outcome TryChain(const Match& match, Edit& edit) {
    const Node root = match.root();
    const std::vector<Node> nodes = internal::WithWeights(match.covered());
    for (const Node node : nodes) {
      const auto is_mutable = [](Value x) { return x.node().has(Trait::kMutableResult); };
      if ((node != root && node.has_effects()) || std::ranges::any_of(node.operands(), is_mutable))
        return Decline("the match has effects beyond its root");
    }
    Graph& trial = TrialGraph();
    GRAFT_RETURN_IF_ERROR(Clear(trial));
    internal::Copies copies = internal::CopyInto(trial, nodes);
    for (const Value result : root.results()) trial.AddOutput(copies.values[result]);

    chain_.back().copy = copies.nodes[root];
    GRAFT_ASSIGN_OR_RETURN(const Report first, Rewrite(trial, *rules_, options_));
    if (first.commits == 0) return Decline("it does nothing to a copy of the match");
    chain_.back().copy = {};
    GRAFT_ASSIGN_OR_RETURN(const Report rest, LowerAll(trial));
    for (const Node node : trial.operators()) {
      if (const std::optional<std::string> refusal = RefusalOf(node)) return Decline(*refusal);
    }

    std::vector<Value> known(trial.id_limit());
    for (const auto& [original, copy] : copies.values) {
      if (copy.is_input() || copy.is_constant()) known[copy.id()] = original;
    }
    edit.Replace(root, internal::InlineInto(edit, trial, std::move(known)));
    return Accept(LeastExact(rest));
  }

  absl::StatusOr<Report> LowerAll(Graph& trial) {
    const auto is_refused = [&](Node node) { return RefusalOf(node).has_value(); };
    const bool was_direct = is_direct_;
    Report total;
    for (const bool direct : {true, false}) {
      if ((was_direct && !direct) || std::ranges::none_of(trial.operators(), is_refused)) break;
      is_direct_ = direct;
      GRAFT_ASSIGN_OR_RETURN(Report report, Rewrite(trial, *rules_, options_));
      internal::Accumulate(std::move(report), total);
    }
    is_direct_ = was_direct;
    return total;
  }
  // NOLINTEND(misc-no-recursion)

  // One for each depth serves the whole run.
  Graph& TrialGraph() {
    if (trials_.size() < chain_.size()) {
      trials_.emplace_back(module_.registry()).storage().module = &module_;
    }
    return trials_[chain_.size() - 1];
  }

  Module& module_;
  Context own_context_;
  const RewriteOptions options_;  // For the trial graphs.
  const std::vector<const Target*> targets_;
  // The one target that the sweeps under way serve, or null for all at once.
  const Target* goal_ = nullptr;
  std::vector<const Target*> wanted_;
  std::optional<RuleSet> rules_;
  Exactness bound_ = Exactness::kExact;  // Of the sweep under way.
  bool was_too_strict_ = false;
  // Chains without a detour are tried first, or else any rule that fits would become a first step.
  bool is_direct_ = true;
  bool saw_detour_ = false;
  std::vector<Step> chain_;
  // They live as long as the context, in which rules may keep handles to their nodes.
  std::deque<Graph>& trials_;
  int64_t dead_ends_left_ = 0;
};

}  // namespace

absl::StatusOr<Report> Legalize(Module& module, const RuleSet& lowerings,
                                const RewriteOptions& options) {
  internal::Orphans orphans(module);
  GRAFT_ASSIGN_OR_RETURN(Report report, Legalizer(module, options).Run(lowerings, options));
  orphans.Remove();
  return report;
}

}  // namespace graft
