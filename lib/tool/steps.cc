#include "lib/tool/steps.h"

#include <algorithm>
#include <utility>

#include "graft/ir/status.h"
#include "graft/patterns/generic.h"
#include "graft/rewrite/partition.h"
#include "lib/support/closest.h"
#include "lib/support/strings.h"
#include "lib/tool/arena.h"
#include "lib/tool/summary.h"

namespace graft::tool {

Steps::Steps(const Setup& setup, const Flags& flags, const Targets& targets, Console& console)
    : setup_(setup), flags_(flags), targets_(targets), console_(console) {
  if (flags.verify_each) checker_.emplace();
}

absl::Status Steps::Transform(Module& module) {
  GRAFT_RETURN_IF_ERROR(CheckExplainedRule());
  if (!flags_.optimize || flags_.does_more() || !(flags_.minimize_arena || HasMemoryPlan(module)))
    return RunAll(module, flags_.optimize);
  // Fewer operators can need more memory.
  Module original = module.Clone();
  GRAFT_RETURN_IF_ERROR(RunAll(module, /*optimizes=*/true));
  const absl::StatusOr<memory::Arena> before = ArenaOf(original), after = ArenaOf(module);
  if (!before.ok() || !after.ok() ||
      (after->total() <= before->total() && (flags_.minimize_arena || after->head <= before->head)))
    return absl::OkStatus();
  console_.Warn("--optimize was left out, as its result needs a larger arena");
  module = std::move(original), report_ = {};
  return RunAll(module, /*optimizes=*/false);
}

absl::Status Steps::RunAll(Module& module, bool optimizes) {
  if (flags_.freezes()) GRAFT_RETURN_IF_ERROR(Freeze(module));
  if (optimizes) GRAFT_RETURN_IF_ERROR(Optimize(module));
  if (flags_.run) GRAFT_RETURN_IF_ERROR(Run(module, *flags_.run));
  const int64_t commits = report_.commits;
  if (flags_.legalize) GRAFT_RETURN_IF_ERROR(Run(module, {"Legalize"}));
  // Lowerings leave reshapes and constants to merge. That must not undo the passes of --run.
  if (optimizes && !flags_.run && report_.commits > commits)
    GRAFT_RETURN_IF_ERROR(Optimize(module));
  if (flags_.minimize_arena) GRAFT_RETURN_IF_ERROR(SaveMemory(module));
  if (!flags_.minimize_flash) return absl::OkStatus();
  // Freezing the sizes has made an old plan stale.
  if (HasMemoryPlan(module)) GRAFT_RETURN_IF_ERROR(Run(module, {"PlanMemory"}));
  return Run(module, {"RemoveDuplicateConstants", "StripForMicro"});
}

absl::Status Steps::Freeze(Module& module) {
  PipelineOptions options = OptionsFor({"ShapeInference"});
  options.flags.Set("shape-inference-ignore-custom-operators", true);
  return Add(RunPasses(module, setup_.passes, {"ShapeInference"}, options));
}

absl::Status Steps::SaveMemory(Module& module) {
  Names passes = {"OrderForMemory", "ComputeInStripes", "PlanMemory"};
  if (flags_.pipeline.no_new_operators) std::erase(passes, "ComputeInStripes");
  if (!flags_.arena_limit) return Run(module, passes);
  passes.emplace(passes.begin(), "PlanMemory");
  has_started_ = true;
  for (size_t done = 0;; ++done) {
    GRAFT_ASSIGN_OR_RETURN(const memory::Arena arena, ArenaOf(module));
    if (arena.total() <= *flags_.arena_limit) return absl::OkStatus();
    if (done == passes.size())
      return absl::ResourceExhaustedError(WhyNotSmaller(arena, *flags_.arena_limit));
    GRAFT_RETURN_IF_ERROR(Run(module, {passes[done]}));
    has_started_ = true;
  }
}

absl::Status Steps::Partition(Module& module) {
  const auto partition = [&](Module& whole, Context& /*context*/) {
    return graft::Partition(whole, *targets_.partition(),
                            {.min_operators = flags_.partition_min_size})
        .status();
  };
  PassRegistry registry;
  GRAFT_RETURN_IF_ERROR(
      registry.Register({.name = "Partition", .stages = {{.function = partition}}}));
  // The calls are for a back end to replace, so no target is asked about them.
  PipelineOptions options = OptionsFor({});
  options.targets.reset(), options.flags = {}, options.skip = {}, options.no_new_operators = false;
  return Add(RunPasses(module, registry, {"Partition"}, options));
}

PipelineOptions Steps::OptionsFor(const Names& passes) {
  PipelineOptions options = flags_.pipeline;
  options.targets = targets_.kept();
  if (options.max_rewrites) *options.max_rewrites -= report_.commits;
  if (checker_) options.observers.push_back(&*checker_);
  if (!options.explain.empty() && std::ranges::count(RulesOf(passes), options.explain) == 0)
    options.explain.clear();
  // A pipeline checks what it is asked for before it starts its first pass.
  has_started_ = false;
  options.progress = [this](const Pass& pass) {
    has_started_ = true;
    console_.Progress(pass.name);
  };
  return options;
}

absl::Status Steps::Optimize(Module& module) {
  return Add(
      patterns::Optimize(module, setup_.passes, setup_.optimize, OptionsFor(setup_.optimize)));
}

absl::Status Steps::Run(Module& module, const Names& passes) {
  return Add(RunPasses(module, setup_.passes, passes, OptionsFor(passes)));
}

absl::Status Steps::Add(absl::StatusOr<PipelineReport> report) {
  GRAFT_RETURN_IF_ERROR(report.status());
  report_.Add(*std::move(report));
  return absl::OkStatus();
}

Steps::Names Steps::RulesOf(Names passes) const {
  if (passes == setup_.optimize &&
      flags_.pipeline.flags.Find("shape-inference-input-shapes") != nullptr)
    passes.emplace_back("ShapeInference");
  Names rules;
  for (size_t i = 0; i < passes.size(); ++i) {
    const Pass* pass = setup_.passes.Find(passes[i]).value_or(nullptr);
    if (pass == nullptr) continue;
    passes.insert(passes.end(), pass->post_hooks.begin(), pass->post_hooks.end());
    for (const Stage& stage : pass->stages) {
      for (const Rule& rule : stage.rules) rules.push_back(rule.name());
    }
  }
  return rules;
}

absl::Status Steps::CheckExplainedRule() const {
  const std::string& rule = flags_.pipeline.explain;
  if (rule.empty()) return absl::OkStatus();
  Names rules;
  for (const Names& passes :
       {flags_.optimize ? setup_.optimize : Names(), flags_.run.value_or(Names()),
        flags_.legalize ? Names{"Legalize"} : Names()}) {
    std::ranges::move(RulesOf(passes), std::back_inserter(rules));
  }
  if (std::ranges::count(rules, rule) > 0) return absl::OkStatus();
  return Invalid("none of these passes has a rule ", rule,
                 DidYouMean(rule, std::vector<std::string_view>(rules.begin(), rules.end())));
}

absl::Status Steps::Finish() {
  for (const PassReport& pass : report_.passes) {
    for (const std::string& warning : pass.report.warnings) console_.Warn(warning);
  }
  if (report_.reached_max_rewrites) {
    console_.Print(Cat("stopped after ", report_.commits, " rewrites\n"));
  } else {
    WarnOfIdleFlags();
  }
  if (!flags_.pipeline.explain.empty())
    console_.Print(Explanation(report_, flags_.pipeline.explain));
  return checker_ ? JudgeChecks() : absl::OkStatus();
}

void Steps::WarnOfIdleFlags() {
  for (const Pass* pass : setup_.passes.passes()) {
    if (std::ranges::count(report_.passes, pass->name, &PassReport::name) > 0) continue;
    for (const PassOption& option : pass->options) {
      const std::string flag = FlagName(*pass, option);
      const bool was_not_needed = flags_.arena_limit && pass->name == "ComputeInStripes";
      if (flags_.pipeline.flags.Find(flag) == nullptr || was_not_needed) continue;
      console_.Warn(Cat("--", flag, " had no effect, as ", pass->name, " did not run"));
    }
  }
}

absl::Status Steps::JudgeChecks() {
  const patterns::RewriteChecker::Counts& counts = checker_->counts();
  console_.Print(Cat("checked ", counts.checked, " rewrites on the builtin interpreter; ",
                     counts.not_evaluated, " could not be evaluated, and ", counts.unbounded,
                     " are lossy or change the interface\n"));
  // Bounds on the outputs make up for those that lossy rewrites lack.
  const bool is_bounded = flags_.verify_steps || flags_.verify_tolerance;
  if (flags_.verify_strict && counts.not_evaluated + (is_bounded ? 0 : counts.unbounded) > 0) {
    return absl::AbortedError("some rewrites were not checked (--verify-strict)");
  }
  return absl::OkStatus();
}

}  // namespace graft::tool
