#include "lib/tool/check_rules.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "graft/check/check_rule.h"
#include "graft/ir/status.h"
#include "lib/support/strings.h"
#include "lib/support/system.h"

namespace graft::tool {
namespace {

struct Subject {
  const Pass* pass;
  const Rule* rule;
};

// The rules of the passes that `names` lists, and the single ones in it.
std::vector<Subject> RulesNamed(const PassRegistry& registry,
                                const std::vector<std::string>& names) {
  std::vector<Subject> subjects;
  for (const std::string& name : names) {
    const absl::StatusOr<const Pass*> named = registry.Find(name);
    for (const Pass* pass : named.ok() ? std::vector{*named} : registry.passes()) {
      for (const Stage& stage : pass->stages) {
        for (const Rule& rule : stage.rules) {
          if (named.ok() || rule.name() == name) subjects.push_back({pass, &rule});
        }
      }
    }
  }
  return subjects;
}

std::vector<std::string> NamesToCheck(const Setup& setup, const Flags& flags) {
  std::vector<std::string> names = flags.run.value_or(std::vector<std::string>());
  if (flags.optimize) names.insert(names.begin(), setup.optimize.begin(), setup.optimize.end());
  if (flags.optimize || flags.run) return names;
  for (const Pass* pass : setup.passes.passes()) names.push_back(pass->name);
  return names;
}

}  // namespace

absl::Status CheckRules(const Setup& setup, const Flags& flags, Console& console) {
  const std::vector<Subject> subjects = RulesNamed(setup.passes, NamesToCheck(setup, flags));
  const std::vector<Subject> skipped = RulesNamed(setup.passes, flags.pipeline.skip);
  // Passes may share a rule.
  std::set<std::pair<std::string, const void*>> seen;
  int failed = 0;
  for (const auto [pass, rule] : subjects) {
    if (std::ranges::count(skipped, rule, &Subject::rule) > 0 ||
        !seen.emplace(rule->name(), rule->pattern().term().get()).second) {
      continue;
    }
    console.Progress(rule->name());
    const absl::Status status = CheckRule(setup.ops, *pass, rule->name());
    failed += !status.ok() && (flags.verify_strict || !absl::IsUnimplemented(status));
    const std::string verdict =
        status.ok() ? Cat(rule->name(), " is ok") : std::string(status.message());
    console.Print("");
    GRAFT_RETURN_IF_ERROR(SaveToStandardOutput(
        SourceOf(Printable(Cat(pass->name, ": ", verdict, "\n"), /*keep_lines=*/true))));
  }
  return failed == 0 ? absl::OkStatus()
                     : absl::AbortedError(Cat(failed, " of ", seen.size(), " rules did not pass"));
}

}  // namespace graft::tool
