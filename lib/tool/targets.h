// The targets of --target and --partition.

#ifndef GRAFT_LIB_TOOL_TARGETS_H_
#define GRAFT_LIB_TOOL_TARGETS_H_

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "graft/ir/module.h"
#include "graft/pass/pipeline.h"
#include "graft/rewrite/target.h"
#include "graft/tool/tool.h"
#include "lib/tool/flags.h"

namespace graft::tool {

// What one target refuses: how many operators, by their name and the reason.
using Outside = std::map<std::pair<std::string, std::string>, int64_t>;

// The targets of one run.
class Targets {
 public:
  absl::Status Load(const Flags& flags, const Setup& setup);
  // Without --target, takes the built-in ones that accept the model.
  void Choose(const Module& module);

  // Those that the result must stay within.
  const std::vector<const Target*>& kept() const { return kept_; }
  // Those of --target, and that of --partition or null.
  const std::vector<const Target*>& given() const { return given_; }
  const Target* partition() const { return partition_; }
  // Both together.
  const std::vector<const Target*>& named() const { return named_; }

  // By the name of each target that was named.
  std::map<std::string, Outside> FindOutside(const Module& module) const;
  // For the console. Empty if there is nothing to say.
  std::string Describe(const std::map<std::string, Outside>& outside,
                       const PipelineReport& report) const;

 private:
  // By its name or its file.
  absl::StatusOr<const Target*> Find(const std::string& name, const char* flag, const Setup& setup);

  std::deque<Target> loaded_;
  std::vector<const Target*> kept_;
  std::vector<const Target*> given_;
  const Target* partition_ = nullptr;
  std::vector<const Target*> named_;
  // Those of the model's dialect, unless any were given.
  std::vector<const Target*> offered_;
};

}  // namespace graft::tool

#endif  // GRAFT_LIB_TOOL_TARGETS_H_
