// Looks for a graph on which a rule is wrong. docs/checking-rules.md is the manual.
//
//   EXPECT_EQ(CheckRule(registry, MyRule()), absl::OkStatus());
//
// It builds small graphs around the rule's pattern, with the edges that break optimizers, runs each
// before and after on the evaluator, and holds the rule to the exactness that it states. Passing is
// evidence, not proof, and says nothing of the faults of a particular runtime.

#ifndef GRAFT_CHECK_CHECK_RULE_H_
#define GRAFT_CHECK_CHECK_RULE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "graft/ir/op.h"
#include "graft/pass/pass.h"
#include "graft/rewrite/rule.h"

#pragma GCC visibility push(default)
namespace graft {

struct CheckOptions {
  // By default, each of the registry's in turn.
  std::optional<std::string> dialect = std::nullopt;
  uint64_t seed = 0;
  // How many graphs to try in a dialect. While the rule has hardly fired, it is twenty times that.
  int64_t graphs = 2000;
};

// The same arguments always give the same answer:
//   kInternal       the rule is wrong; the message ends with a small graph in the text form
//   kNotFound       the rule never fired
//   kUnimplemented  it fired only where the evaluator could not compare
//   any other       it does not compile
absl::Status CheckRule(const Registry& registry, const Rule& rule,
                       const CheckOptions& options = {});
// The same for a rule of a pass, with its stage's function and options, and with the pass's
// switches on and off.
absl::Status CheckRule(const Registry& registry, const Pass& pass, std::string_view rule,
                       const CheckOptions& options = {});

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_CHECK_CHECK_RULE_H_
