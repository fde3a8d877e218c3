#include "graft/pass/pipeline.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "graft/ir/status.h"
#include "graft/rewrite/legalize.h"
#include "lib/pass/plan.h"
#include "lib/rewrite/driver.h"
#include "lib/rewrite/supervisor.h"
#include "lib/support/closest.h"
#include "lib/support/strings.h"

namespace graft {
namespace {

using internal::Accumulate;
using internal::PreparedStage;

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

bool HasRule(const PassRegistry& registry, const std::string& name) {
  for (const Pass* pass : registry.passes()) {
    for (const Stage& stage : pass->stages) {
      if (std::ranges::count(stage.rules, name, &Rule::name) != 0) return true;
    }
  }
  return false;
}

void AddNewWarnings(const std::vector<std::string>& warnings, Report& report) {
  const std::set<std::string> given(report.warnings.begin(), report.warnings.end());
  for (const std::string& warning : warnings) {
    if (!given.contains(warning)) report.warnings.push_back(warning);
  }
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
      if (pass.ok()) SkipRulesOf(**pass);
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
        if (const absl::Status status = Prepare(*next); !status.ok())
          return Within(status, next->name);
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
    census_.Take(module_);
    // The passes that have run since the last change. Once those are all, the list has settled.
    std::set<const Pass*> quiet;
    std::set<std::string> restless;
    const bool repeats = options_.repeat == Repeat::kUntilStable;
    int64_t fewest_operators = census_.operators();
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
      const int64_t commits = report_.commits - commits_of_functions_;
      if (const absl::Status status = RunPass(pass); !status.ok()) {
        return internal::IsRestless(status) ? GiveUp(Within(status, pass.name))
                                            : Within(status, pass.name);
      }
      if (report_.commits - commits_of_functions_ == commits) continue;
      quiet.clear();
      if (census_.operators() < fewest_operators)
        fewest_operators = census_.operators(), stalled = 0;
      if (stalled >= kMostRounds / 2 * plan_.size()) restless.insert(pass.name);
    }
    return std::move(report_);
  }

 private:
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
        for (const Rule* rule : stage.rules()) names.emplace_back(rule->name());
      }
    }
    if (std::ranges::count(names, options_.explain) != 0) return absl::OkStatus();
    return absl::NotFoundError(Cat("none of these passes has a rule ", options_.explain,
                                   DidYouMean(options_.explain, names)));
  }

  // A dialect may offer some rules of other passes under a name of its own.
  void SkipRulesOf(const Pass& pass) {
    for (const Stage& stage : pass.stages) {
      if (stage.dialect.empty() || stage.dialect != module_.dialect()) continue;
      for (const Rule& rule : stage.rules)
        skipped_.emplace(rule.name(), rule.pattern().term().get());
    }
  }

  bool IsSkipped(const Rule& rule) const {
    return std::ranges::count(options_.skip, rule.name()) != 0 ||
           skipped_.contains({rule.name(), rule.pattern().term().get()});
  }

  absl::Status Prepare(const Pass& pass) {
    if (prepared_.contains(&pass)) return absl::OkStatus();
    const auto is_skipped = [&](const Rule& rule) { return IsSkipped(rule); };
    GRAFT_ASSIGN_OR_RETURN(prepared_[&pass],
                           PreparedStage::AllOf(pass, module_, is_skipped, options_.explain));
    return absl::OkStatus();
  }

  PassReport& EntryOf(const Pass& pass) {
    const auto known = std::ranges::find(report_.passes, pass.name, &PassReport::name);
    if (known != report_.passes.end()) return *known;
    std::vector<RuleReport>& rules =
        report_.passes.emplace_back(PassReport{pass.name}).report.rules;
    for (const PreparedStage& stage : prepared_.at(&pass)) {
      for (const Rule* rule : stage.rules()) {
        if (std::ranges::count(rules, rule->name(), &RuleReport::name) == 0)
          rules.push_back({rule->name()});
      }
    }
    return report_.passes.back();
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
    PassReport& entry = EntryOf(pass);
    const auto start = std::chrono::steady_clock::now();
    const int64_t operators = census_.operators();
    Context context(OptionsOf(pass));
    for (PreparedStage& stage : prepared_.at(&pass)) {
      if (report_.reached_max_rewrites) break;
      GRAFT_RETURN_IF_ERROR(RunStage(stage, context, entry));
    }
    AddNewWarnings(context.warnings(), entry.report);
    entry.operators_removed += operators - census_.operators();
    entry.time += std::chrono::steady_clock::now() - start;
    return absl::OkStatus();
  }

  RewriteOptions OptionsFor(const Stage& stage, Context& context) const {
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
    return options;
  }

  absl::Status RunFunction(const Stage& stage, Context& context, PassReport& entry) {
    // It may change the module in ways that are no commits, and could not be stopped.
    const bool is_at_limit = report_.commits == options_.max_rewrites && stage.rules.empty();
    if (stage.exactness > options_.allow || is_at_limit) return absl::OkStatus();
    internal::Supervisor supervisor(module_, OptionsFor(stage, context),
                                    {entry.name, wildcard(), nullptr, {stage.exactness}});
    context.state<RewriteOptions>() = supervisor.options;
    GRAFT_RETURN_IF_ERROR(stage.function(module_, context));
    census_.Take(module_);
    Report& report = supervisor.report;
    report_.commits += report.commits;
    commits_of_functions_ += report.commits;
    report_.reached_max_rewrites = report.reached_max_rewrites;
    if (report.commits == 0) report.rules.clear();
    Accumulate(std::move(report), entry.report);
    return absl::OkStatus();
  }

  absl::Status RunStage(PreparedStage& prepared, Context& context, PassReport& entry) {
    const Stage& stage = prepared.stage();
    if (!prepared.IsNeeded(census_)) return absl::OkStatus();
    if (stage.function) GRAFT_RETURN_IF_ERROR(RunFunction(stage, context, entry));
    GRAFT_RETURN_IF_ERROR(prepared.Update(module_.registry(), census_).status());
    for (bool goes_on = prepared.compiled().has_value();
         goes_on && !report_.reached_max_rewrites;) {
      GRAFT_RETURN_IF_ERROR(RunRules(prepared, context, entry.report));
      if (stage.repeat != Repeat::kUntilStable) break;
      GRAFT_ASSIGN_OR_RETURN(goes_on, prepared.Update(module_.registry(), census_));
    }
    return absl::OkStatus();
  }

  absl::Status RunRules(PreparedStage& prepared, Context& context, Report& sum) {
    RewriteOptions options = OptionsFor(prepared.stage(), context);
    if (prepared.is_explained()) options.explain = options_.explain;
    const bool has_rounds = options_.repeat == Repeat::kUntilStable;
    const bool lowers = prepared.stage().lowers;
    if (lowers && !context.option("lossy").as_bool())
      options.allow = std::min(options.allow, Exactness::kRounding);
    GRAFT_ASSIGN_OR_RETURN(
        Report report,
        lowers ? Legalize(module_, *prepared.compiled(), options)
               : internal::RewriteChanged(module_, *prepared.compiled(), options,
                                          has_rounds ? &prepared.bookmarks() : nullptr));
    if (report.commits > 0) census_.Take(module_);
    report_.commits += report.commits;
    report_.reached_max_rewrites = report.reached_max_rewrites;
    // The last run says why the rule does not apply to the model as it ends up.
    if (prepared.is_explained()) sum.near_misses = std::move(report.near_misses);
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
  std::set<std::pair<std::string_view, const void*>> skipped_;
  internal::Census census_;
  // A function need not know when it is done, so only rules keep the passes going.
  int64_t commits_of_functions_ = 0;
  PipelineReport report_;
};

}  // namespace

void PipelineReport::Add(PipelineReport later) {
  commits += later.commits;
  reached_max_rewrites |= later.reached_max_rewrites;
  for (PassReport& pass : later.passes) {
    const auto sum = std::ranges::find(passes, pass.name, &PassReport::name);
    if (sum == passes.end()) {
      passes.push_back(std::move(pass));
      continue;
    }
    sum->operators_removed += pass.operators_removed;
    sum->time += pass.time;
    sum->report.near_misses = std::move(pass.report.near_misses);
    AddNewWarnings(pass.report.warnings, sum->report);
    Accumulate(std::move(pass.report), sum->report);
  }
}

absl::StatusOr<PipelineReport> RunPasses(Module& module, const PassRegistry& registry,
                                         const std::vector<std::string>& passes,
                                         const PipelineOptions& options) {
  Pipeline pipeline(module, registry, options);
  GRAFT_RETURN_IF_ERROR(pipeline.Plan(passes));
  return pipeline.Run();
}

}  // namespace graft
