// Holds the edits and rewrites that a stage's function makes to the options of its pipeline.
// Targets are left to the function: one that partitions means to make calls that they refuse.

#ifndef GRAFT_LIB_REWRITE_SUPERVISOR_H_
#define GRAFT_LIB_REWRITE_SUPERVISOR_H_

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "graft/ir/module.h"
#include "graft/rewrite/rewrite.h"
#include "lib/ir/storage.h"

namespace graft::internal {

struct Supervisor {
  // `rule` stands for the function before observers and in the report.
  Supervisor(Module& module, RewriteOptions options, Rule rule)
      : options(std::move(options)), rule(std::move(rule)), module_(module) {
    report.rules.push_back({.name = this->rule.name()});
    Attach(this);
  }
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor() { Attach(nullptr); }

  int64_t remaining() const {
    return options.max_rewrites.value_or(std::numeric_limits<int64_t>::max()) - report.commits;
  }

  // The options for a run that the function starts.
  RewriteOptions Bound(RewriteOptions own) const {
    own.allow = std::min(own.allow, options.allow);
    if (options.max_rewrites) {
      own.max_rewrites = std::min(own.max_rewrites.value_or(remaining()), remaining());
    }
    own.observers.insert(own.observers.end(), options.observers.begin(), options.observers.end());
    return own;
  }

  void Count(const Report& run) {
    RuleReport& counts = report.rules.front();
    counts.accepted = counts.commits = report.commits += run.commits;
    for (const RuleReport& each : run.rules) {
      counts.exactness = std::max(counts.exactness, each.exactness);
    }
    report.reached_max_rewrites |= run.reached_max_rewrites && remaining() == 0;
  }

  const RewriteOptions options;
  const Rule rule;
  Report report;

 private:
  void Attach(Supervisor* supervisor) {
    for (int i = 0; i < module_.num_graphs(); ++i)
      module_.graph(i).storage().supervisor = supervisor;
  }

  Module& module_;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_REWRITE_SUPERVISOR_H_
