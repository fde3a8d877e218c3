// --target and --require-target.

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

namespace graft::tool {

// In target_file.cc. `name` stands in for one that the file does not give.
absl::StatusOr<Target> ParseTarget(std::string_view json, std::string name, const Registry& ops);

// What one target refuses: how many operators, by their name and the reason.
using Outside = std::map<std::pair<std::string, std::string>, int64_t>;

// The targets of one run.
class Targets {
 public:
  // Each entry is the name of a built-in target, or the path of a file.
  absl::Status Load(const std::vector<std::string>& given, const Registry& ops);
  // Without any that were given, takes the built-in ones that accept the model.
  void Choose(const Module& module);
  const std::vector<const Target*>& kept() const { return kept_; }

  // By the name of each target that was given.
  std::map<std::string, Outside> FindOutside(const Module& module) const;
  // For the console. Empty if there is nothing to say.
  std::string Describe(const std::map<std::string, Outside>& outside,
                       const PipelineReport& report) const;

 private:
  std::deque<Target> loaded_;
  std::vector<const Target*> kept_;
  bool were_given_ = false;
  // Those of the model's dialect, unless any were given.
  std::vector<const Target*> offered_;
};

}  // namespace graft::tool

#endif  // GRAFT_LIB_TOOL_TARGETS_H_
