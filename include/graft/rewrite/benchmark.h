// Measures a rule set under Google Benchmark. Graft itself does not link that library.
//
//   void Fusion(benchmark::State& state) { BenchmarkRewrite(state, module, rules); }

#ifndef GRAFT_REWRITE_BENCHMARK_H_
#define GRAFT_REWRITE_BENCHMARK_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "benchmark/benchmark.h"
#include "graft/ir/analysis.h"
#include "graft/ir/module.h"
#include "graft/rewrite/rewrite.h"
#include "graft/rewrite/rule.h"

#pragma GCC visibility push(default)
namespace graft {

// Rewrites a fresh copy of `module` in each iteration, and times the rewrite alone. The counters
// are the time per operator, rewrites per second, and the rewrites and operators left of one run.
inline void BenchmarkRewrite(benchmark::State& state, const Module& module, const RuleSet& rules,
                             const RewriteOptions& options = {}) {
  using benchmark::Counter;
  Module copy(module.registry());
  int64_t commits = 0;
  while (state.KeepRunning()) {
    state.PauseTiming();
    copy = Module(module.registry());
    copy = module.Clone();
    state.ResumeTiming();
    const absl::StatusOr<Report> report = Rewrite(copy, rules, options);
    if (!report.ok()) {
      state.SkipWithError(report.status().ToString().c_str());
      return;
    }
    commits = report->commits;
  }
  state.counters["per_operator"] = Counter(static_cast<double>(CountOperators(module)),
                                           Counter::kIsIterationInvariantRate | Counter::kInvert);
  state.counters["rewrite_rate"] =
      Counter(static_cast<double>(commits), Counter::kIsIterationInvariantRate);
  state.counters["rewrites"] = static_cast<double>(commits);
  state.counters["operators_left"] = static_cast<double>(CountOperators(copy));
}

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_REWRITE_BENCHMARK_H_
