// Running passes on a module.

#ifndef GRAFT_PASS_PIPELINE_H_
#define GRAFT_PASS_PIPELINE_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graft/ir/attr.h"
#include "graft/ir/module.h"
#include "graft/pass/pass.h"
#include "graft/rewrite/observer.h"
#include "graft/rewrite/outcome.h"
#include "graft/rewrite/rewrite.h"

#pragma GCC visibility push(default)
namespace graft {

struct PipelineOptions {
  // Values for the options of passes, by `FlagName`.
  Attrs flags = {};
  bool run_post_hooks = true;
  // Passes to leave out, also as post hooks, and single rules.
  std::vector<std::string> skip = {};
  // Whether to leave out a pass that has no meaning for the module's dialect, or to refuse it.
  bool skip_other_dialects = false;
  // Goes through the list again until no rule changes anything.
  Repeat repeat = Repeat::kOnce;
  // Declines every rewrite that creates a kind of operator which the module lacks at the start.
  bool no_new_operators = false;
  // As in `RewriteOptions`. `max_rewrites` counts over all passes.
  Exactness allow = Exactness::kInterface;
  std::optional<int64_t> max_rewrites = std::nullopt;
  bool time_rules = false;
  std::string explain = {};
  std::vector<Observer*> observers = {};
  // Called before each pass.
  std::function<void(const Pass&)> progress = nullptr;
  // As in `RewriteOptions`. If it is not set, `patterns::Optimize` chooses and others have none.
  std::optional<std::vector<const Target*>> targets = std::nullopt;
  // Whether passes that never settle end the run with an error, or with a warning.
  bool must_settle = true;
};

struct PassReport {
  std::string name;
  // Over all of its runs.
  int64_t operators_removed = 0;
  std::chrono::nanoseconds time = {};
  // The rules of all stages, and the warnings of the pass.
  Report report;
};

struct PipelineReport {
  // Each pass once, in order of its first run.
  std::vector<PassReport> passes;
  int64_t commits = 0;
  bool reached_max_rewrites = false;

  // Makes this the report of both runs.
  void Add(PipelineReport later);
};

// Runs the passes, given by name or index, in order. Names, flags and dialects are checked before
// anything changes. After a later error the module is valid, but partly rewritten.
absl::StatusOr<PipelineReport> RunPasses(Module& module, const PassRegistry& registry,
                                         const std::vector<std::string>& passes,
                                         const PipelineOptions& options = {});

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_PASS_PIPELINE_H_
