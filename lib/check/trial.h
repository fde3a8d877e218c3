// Tries one rule on one generated graph.

#ifndef GRAFT_LIB_CHECK_TRIAL_H_
#define GRAFT_LIB_CHECK_TRIAL_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "graft/pass/pass.h"
#include "lib/check/generator.h"

namespace graft::internal {

struct Verdict {
  bool has_fired = false;
  bool was_compared = false;
  // What is wrong, if anything, and the graph as the rule left it.
  std::string fault = {};
  std::string after = {};
};

// `rules` holds the one rule of `stage` that is tried. `options` are those of its pass.
Verdict TryRule(const Specimen& specimen, const RuleSet& rules, const Stage& stage,
                const Attrs& options);

}  // namespace graft::internal

#endif  // GRAFT_LIB_CHECK_TRIAL_H_
