// Checks each rewrite as it is committed, whoever wrote the rule. This is `--verify-each`.
//
//   RewriteChecker checker;
//   absl::StatusOr<Report> report = Rewrite(module, rules, {.observers = {&checker}});
//
// It evaluates what a commit replaces and what takes its place, on the values that reach them from
// seeded inputs of the graph. The run fails at the first commit that changes them by more than its
// exactness allows, with an error that names the rule and the place. Passing is evidence, not
// proof.

#ifndef GRAFT_PATTERNS_CHECKER_H_
#define GRAFT_PATTERNS_CHECKER_H_

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "graft/rewrite/observer.h"
#include "graft/rewrite/outcome.h"

#pragma GCC visibility push(default)
namespace graft::patterns {

// Serves one thread.
class RewriteChecker : public Observer {
 public:
  // Of commits. One that changes no value, such as erasing dead code, counts as checked.
  struct Counts {
    int64_t checked = 0;
    // The evaluator lacks a kernel or data for them, or their values take too much memory.
    int64_t not_evaluated = 0;
    // They are lossy or change the interface, so they promise no bound.
    int64_t unbounded = 0;
  };

  explicit RewriteChecker(uint64_t seed = 0);
  ~RewriteChecker() override;

  void BeforeRun(const Graph& graph) override;
  Outcome BeforeCommit(const Commit& commit) override;
  absl::Status AfterCommit(const Commit& commit) override;

  const Counts& counts() const { return counts_; }

 private:
  struct State;

  std::unique_ptr<State> state_;
  Counts counts_;
};

}  // namespace graft::patterns
#pragma GCC visibility pop

#endif  // GRAFT_PATTERNS_CHECKER_H_
