#include "lib/rewrite/rule_set.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_set.h"
#include "lib/support/strings.h"

namespace graft {

absl::StatusOr<RuleSet> RuleSet::Compile(const Registry& registry, std::vector<Rule> rules) {
  std::vector<uint32_t> order(rules.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(
      order, {}, [&](uint32_t i) { return std::pair(-int64_t{rules[i].options().priority}, i); });

  absl::flat_hash_set<std::string> names;
  std::vector<internal::ProgramPtr> programs;
  int depth = 0;
  for (const uint32_t i : order) {
    const Rule& rule = rules[i];
    if (rule.name().empty()) return Invalid("rule ", i, " has no name");
    if (!names.insert(rule.name()).second) return Invalid("two rules are named ", rule.name());
    if (!rule.callback()) return Invalid("rule ", rule.name(), " has no callback");
    absl::StatusOr<internal::ProgramPtr> program = CompileProgram(registry, rule.pattern().term());
    if (!program.ok()) return Within(program.status(), "rule ", rule.name());
    depth = std::max(depth, (*program)->depth);
    programs.push_back(*std::move(program));
  }
  internal::DecisionTree tree(programs);
  return RuleSet(std::make_shared<const Compiled>(Compiled{&registry.table(), std::move(rules),
                                                           std::move(programs), std::move(order),
                                                           std::move(tree), depth}));
}

std::span<const Rule> RuleSet::rules() const { return compiled_->rules; }

}  // namespace graft
