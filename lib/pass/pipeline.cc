#include "graft/pass/pipeline.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "graft/ir/analysis.h"
#include "graft/ir/status.h"
#include "lib/rewrite/driver.h"
#include "lib/support/closest.h"
#include "lib/support/strings.h"

namespace graft {
namespace {

// Passes that still change something after this many rounds, without removing operators, are taken
// to undo each other.
constexpr int kMostRounds = 64;

class KnownOperatorsOnly : public Observer {
 public:
  void Learn(const Module& module) {
    for (int i = 0; i < module.num_graphs(); ++i) {
      for (const Node node : module.graph(i).operators()) known_.insert(node.op().name);
    }
  }

  Outcome BeforeCommit(const Commit& commit) override {
    for (const Node node : commit.created) {
      if (!node.is_operator() || node.has(Trait::kStorage) || known_.contains(node.op().name))
        continue;
      return Decline(Cat("the model has no ", node.op().name, " yet"));
    }
    return Accept();
  }

 private:
  std::set<std::string> known_;
};

void Accumulate(Report part, Report& sum) {
  for (RuleReport& rule : part.rules) {
    const auto known = std::ranges::find(sum.rules, rule.name, &RuleReport::name);
    if (known == sum.rules.end()) {
      sum.rules.push_back(std::move(rule));
      continue;
    }
    for (const auto count : {&RuleReport::attempts, &RuleReport::accepted, &RuleReport::commits,
                             &RuleReport::declined, &RuleReport::blocked_by_claim,
                             &RuleReport::blocked_by_outside_user, &RuleReport::unvisited}) {
      (*known).*count += rule.*count;
    }
    for (const auto& [target, count] : rule.blocked_by_target)
      known->blocked_by_target[target] += count;
    known->exactness = std::max(known->exactness, rule.exactness);
    known->time += rule.time;
  }
  sum.commits += part.commits;
  sum.sweeps += part.sweeps;
  sum.reached_max_rewrites = part.reached_max_rewrites;
}

bool HasAnyOf(const Module& module, std::span<const internal::OpId> ops) {
  for (int i = 0; i < module.num_graphs(); ++i) {
    const internal::Storage& storage = module.graph(i).storage();
    for (internal::Id id = storage.operators.first; id != 0; id = storage[id].next) {
      if (std::ranges::count(ops, storage[id].op) != 0) return true;
    }
  }
  return false;
}

bool HasRule(const PassRegistry& registry, const std::string& name) {
  for (const Pass* pass : registry.passes()) {
    for (const Stage& stage : pass->stages) {
      if (std::ranges::count(stage.rules, name, &Rule::name) != 0) return true;
    }
  }
  return false;
}

Report IdleReport(const RuleSet& rules) {
  Report report;
  for (const Rule& rule : rules.rules()) report.rules.emplace_back().name = rule.name();
  return report;
}

class Pipeline {
 public:
  Pipeline(Module& module, const PassRegistry& registry, const PipelineOptions& options)
      : module_(module), registry_(registry), options_(options), observers_(options.observers) {}
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline() { internal::DropJournals(module_); }

  absl::Status Plan(const std::vector<std::string>& names) {
    GRAFT_RETURN_IF_ERROR(CheckFlags());
    std::set<const Pass*> skipped;
    for (const std::string& name : options_.skip) {
      const absl::StatusOr<const Pass*> pass = registry_.Find(name);
      if (!pass.ok() && !HasRule(registry_, name)) return pass.status();
      skipped.insert(pass.value_or(nullptr));
    }
    for (const std::string& name : names) {
      GRAFT_ASSIGN_OR_RETURN(const Pass* pass, registry_.Find(name));
      if (!AppliesTo(*pass, module_.dialect()) && !options_.skip_other_dialects) {
        return Invalid("the pass ", pass->name, " has no meaning for a ",
                       module_.dialect().empty() ? "plain" : module_.dialect(), " model");
      }
      for (std::vector<const Pass*> pending = {pass}; !pending.empty();) {
        const Pass* next = pending.back();
        pending.pop_back();
        if (skipped.contains(next) || !AppliesTo(*next, module_.dialect())) continue;
        plan_.push_back(next);
        GRAFT_RETURN_IF_ERROR(Prepare(*next));
        if (!options_.run_post_hooks) continue;
        for (auto hook = next->post_hooks.rbegin(); hook != next->post_hooks.rend(); ++hook) {
          pending.push_back(*registry_.Find(*hook));
        }
      }
    }
    return CheckExplainedRule();
  }

  absl::StatusOr<PipelineReport> Run() {
    if (options_.no_new_operators) {
      known_operators_.Learn(module_);
      observers_.insert(observers_.begin(), &known_operators_);
    }
    operators_ = CountOperators(module_);
    // The passes that have run since the last change. Once those are all, the list has settled.
    std::set<const Pass*> quiet;
    std::set<std::string> restless;
    const bool repeats = options_.repeat == Repeat::kUntilStable;
    int64_t fewest_operators = operators_;
    size_t stalled = 0;  // Runs of a pass since there were fewer operators than ever.
    for (size_t i = 0; !report_.reached_max_rewrites; ++i, ++stalled) {
      if (repeats ? quiet.size() == prepared_.size() : i == plan_.size()) break;
      if (stalled == kMostRounds * plan_.size()) {
        return GiveUp(internal::Restless(
            Cat("after ", kMostRounds,
                " rounds, these passes still change the model: ", absl::StrJoin(restless, ", "))));
      }
      const Pass& pass = *plan_[i % plan_.size()];
      if (!quiet.insert(&pass).second && repeats) continue;
      const int64_t commits = report_.commits;
      if (const absl::Status status = RunPass(pass); !status.ok()) {
        return internal::IsRestless(status) ? GiveUp(Within(status, pass.name))
                                            : Within(status, pass.name);
      }
      if (report_.commits == commits) continue;
      quiet.clear();
      if (operators_ < fewest_operators) fewest_operators = operators_, stalled = 0;
      if (stalled >= kMostRounds / 2 * plan_.size()) restless.insert(pass.name);
    }
    return std::move(report_);
  }

 private:
  struct PreparedStage {
    const Stage* stage;
    RuleSet rules;
    std::vector<internal::OpId> needs;
    internal::Bookmarks bookmarks = {};
  };

  absl::StatusOr<PipelineReport> GiveUp(const absl::Status& why) {
    if (options_.must_settle) return why;
    report_.passes.back().report.warnings.push_back(
        Cat(why.message(), "; the result is valid, but may not be the best"));
    return std::move(report_);
  }

  absl::Status CheckFlags() const {
    Attrs defaults;
    for (const Pass* pass : registry_.passes()) {
      for (const PassOption& option : pass->options) {
        defaults.Set(FlagName(*pass, option), option.default_value);
      }
    }
    for (const auto& [flag, value] : options_.flags) {
      if (defaults.Find(flag) == nullptr) return Invalid("no pass has the option ", flag);
      if (defaults[flag].kind() != value.kind()) {
        return Invalid("the option ", flag, " takes a value like ", ToString(defaults[flag]),
                       ", not ", ToString(value));
      }
    }
    return absl::OkStatus();
  }

  absl::Status CheckExplainedRule() const {
    if (options_.explain.empty()) return absl::OkStatus();
    std::vector<std::string_view> names;
    for (const Pass* pass : plan_) {
      for (const PreparedStage& stage : prepared_.at(pass)) {
        for (const Rule& rule : stage.rules.rules()) names.emplace_back(rule.name());
      }
    }
    if (std::ranges::count(names, options_.explain) != 0) return absl::OkStatus();
    return absl::NotFoundError(Cat("none of these passes has a rule ", options_.explain,
                                   DidYouMean(options_.explain, names)));
  }

  absl::Status Prepare(const Pass& pass) {
    const auto [at, is_new] = prepared_.try_emplace(&pass);
    for (const Stage& stage : pass.stages) {
      if (!is_new || (!stage.dialect.empty() && stage.dialect != module_.dialect())) continue;
      std::vector<internal::OpId> needs;
      for (const std::string& op : stage.needs) {
        needs.push_back(module_.registry().table().Find(op));
        if (module_.registry().Find(op) != nullptr) continue;
        return Invalid(pass.name, " needs the operator ", op, ", which is not registered");
      }
      std::vector<Rule> wanted = stage.rules;
      std::erase_if(wanted, [&](const Rule& rule) {
        return std::ranges::count(options_.skip, rule.name()) != 0;
      });
      absl::StatusOr<RuleSet> rules = RuleSet::Compile(module_.registry(), std::move(wanted));
      if (!rules.ok()) return Within(rules.status(), pass.name);
      at->second.push_back({&stage, *std::move(rules), std::move(needs)});
    }
    return absl::OkStatus();
  }

  Attrs OptionsOf(const Pass& pass) const {
    Attrs values;
    for (const PassOption& option : pass.options) {
      const Attr* given = options_.flags.Find(FlagName(pass, option));
      values.Set(option.name, given != nullptr ? *given : option.default_value);
    }
    return values;
  }

  absl::Status RunPass(const Pass& pass) {
    if (options_.progress) options_.progress(pass);
    const auto known = std::ranges::find(report_.passes, pass.name, &PassReport::name);
    PassReport& entry =
        known != report_.passes.end() ? *known : report_.passes.emplace_back(PassReport{pass.name});
    const auto start = std::chrono::steady_clock::now();
    const int64_t commits = report_.commits;
    Context context(OptionsOf(pass));
    for (PreparedStage& stage : prepared_.at(&pass)) {
      if (report_.reached_max_rewrites) break;
      GRAFT_RETURN_IF_ERROR(RunStage(stage, context, entry.report));
    }
    const std::set<std::string> given(entry.report.warnings.begin(), entry.report.warnings.end());
    for (const std::string& warning : context.warnings()) {
      if (!given.contains(warning)) entry.report.warnings.push_back(warning);
    }
    const auto has_function = [](const Stage& stage) { return stage.function != nullptr; };
    if (report_.commits != commits || std::ranges::any_of(pass.stages, has_function)) {
      const int64_t before = std::exchange(operators_, CountOperators(module_));
      entry.operators_removed += before - operators_;
    }
    entry.time += std::chrono::steady_clock::now() - start;
    return absl::OkStatus();
  }

  absl::Status RunStage(PreparedStage& prepared, Context& context, Report& sum) {
    const Stage& stage = *prepared.stage;
    const bool explains =
        std::ranges::count(prepared.rules.rules(), options_.explain, &Rule::name) != 0;
    if (!explains && !prepared.needs.empty() && !HasAnyOf(module_, prepared.needs)) {
      Accumulate(IdleReport(prepared.rules), sum);
      return absl::OkStatus();
    }
    if (stage.function) GRAFT_RETURN_IF_ERROR(stage.function(module_, context));
    if (stage.rules.empty()) return absl::OkStatus();
    RewriteOptions options = {.reuse = stage.reuse,
                              .order = stage.order,
                              .repeat = stage.repeat,
                              .allow = options_.allow,
                              .time_rules = options_.time_rules,
                              .observers = observers_,
                              .context = &context,
                              .targets = options_.targets.value_or(std::vector<const Target*>()),
                              .max_growth = stage.max_growth};
    if (options_.max_rewrites) options.max_rewrites = *options_.max_rewrites - report_.commits;
    if (explains) options.explain = options_.explain;
    const bool has_rounds = options_.repeat == Repeat::kUntilStable;
    GRAFT_ASSIGN_OR_RETURN(Report report,
                           internal::RewriteChanged(module_, prepared.rules, options,
                                                    has_rounds ? &prepared.bookmarks : nullptr));
    report_.commits += report.commits;
    report_.reached_max_rewrites = report.reached_max_rewrites;
    // The last run says why the rule does not apply to the model as it ends up.
    if (explains) sum.near_misses = std::move(report.near_misses);
    Accumulate(std::move(report), sum);
    return absl::OkStatus();
  }

  Module& module_;
  const PassRegistry& registry_;
  const PipelineOptions& options_;
  std::vector<Observer*> observers_;
  KnownOperatorsOnly known_operators_;
  std::vector<const Pass*> plan_;
  std::map<const Pass*, std::vector<PreparedStage>> prepared_;
  int64_t operators_ = 0;
  PipelineReport report_;
};

}  // namespace

absl::StatusOr<PipelineReport> RunPasses(Module& module, const PassRegistry& registry,
                                         const std::vector<std::string>& passes,
                                         const PipelineOptions& options) {
  Pipeline pipeline(module, registry, options);
  GRAFT_RETURN_IF_ERROR(pipeline.Plan(passes));
  return pipeline.Run();
}

}  // namespace graft
