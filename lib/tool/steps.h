// The rewriting that one command asks for, in its fixed order and with one report.

#ifndef GRAFT_LIB_TOOL_STEPS_H_
#define GRAFT_LIB_TOOL_STEPS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "graft/ir/module.h"
#include "graft/pass/pipeline.h"
#include "graft/patterns/checker.h"
#include "graft/tool/tool.h"
#include "lib/tool/console.h"
#include "lib/tool/flags.h"
#include "lib/tool/targets.h"

namespace graft::tool {

class Steps {
 public:
  Steps(const Setup& setup, const Flags& flags, const Targets& targets, Console& console);

  // All but --partition.
  absl::Status Transform(Module& module);
  absl::Status Partition(Module& module);
  // Prints the warnings and the answers to --explain and --verify-each.
  absl::Status Finish();

  const PipelineReport& report() const { return report_; }
  // After an error: whether the passes were refused before any of them ran.
  bool command_is_wrong() const { return !has_started_; }

 private:
  using Names = std::vector<std::string>;

  PipelineOptions OptionsFor(const Names& passes);
  absl::Status RunAll(Module& module, bool optimizes);
  absl::Status Freeze(Module& module);
  absl::Status SaveMemory(Module& module);
  absl::Status Optimize(Module& module);
  absl::Status Run(Module& module, const Names& passes);
  absl::Status Add(absl::StatusOr<PipelineReport> report);
  // With their post hooks.
  Names RulesOf(Names passes) const;
  absl::Status CheckExplainedRule() const;
  void WarnOfIdleFlags();
  absl::Status JudgeChecks();

  const Setup& setup_;
  const Flags& flags_;
  const Targets& targets_;
  Console& console_;
  std::optional<patterns::RewriteChecker> checker_;
  PipelineReport report_;
  bool has_started_ = false;
};

}  // namespace graft::tool

#endif  // GRAFT_LIB_TOOL_STEPS_H_
