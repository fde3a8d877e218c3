// Rewriting what a target refuses into what it accepts. docs/toolchains.md is the manual.

#ifndef GRAFT_REWRITE_LEGALIZE_H_
#define GRAFT_REWRITE_LEGALIZE_H_

#include "absl/status/statusor.h"
#include "graft/ir/module.h"
#include "graft/rewrite/rewrite.h"
#include "graft/rewrite/rule.h"

#pragma GCC visibility push(default)
namespace graft {

// Tries the lowerings at each operator that one of `options.targets` refuses, and nowhere else.
// What a lowering makes is lowered in turn, up to 16 steps deep. The whole chain is one commit of
// its first rule, and is dropped unless it ends in accepted operators. The most exact chain wins,
// then one whose every step removes a reason for refusal, and then the first in the rules' order.
// `Target::Refusals` lists what is left.
//
// A chain is tried on a copy of the match and its weights, so a callback runs more than once for a
// commit, and only what it does to the results of the root counts. `reuse`, `order` and `repeat`
// play no part. Graphs that lose their last caller are removed.
absl::StatusOr<Report> Legalize(Module& module, const RuleSet& lowerings,
                                const RewriteOptions& options);

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_REWRITE_LEGALIZE_H_
