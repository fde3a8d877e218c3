// The rewriter. docs/match-reuse.md explains its options.
//
// A match covers the nodes bound by its operator patterns. A covered node other than a root may
// have no user outside the match, unless the pattern or the options allow it.
//
// A sweep visits each node that was alive at its start once, and matches against the graph as it is
// at that moment. A new node that replaces one not yet visited takes its place. The first commit
// that changes something ends the visit; an edit that rebuilds what was there changes nothing.
// Results never depend on addresses, hash order or time.

#ifndef GRAFT_REWRITE_REWRITE_H_
#define GRAFT_REWRITE_REWRITE_H_

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "graft/ir/graph.h"
#include "graft/ir/module.h"
#include "graft/pattern/matcher.h"
#include "graft/rewrite/context.h"
#include "graft/rewrite/observer.h"
#include "graft/rewrite/outcome.h"
#include "graft/rewrite/rule.h"
#include "graft/rewrite/target.h"

#pragma GCC visibility push(default)
namespace graft {

enum class Reuse : uint8_t {
  // A node may be covered by any number of accepted matches.
  kOverlapping,
  // An accepted match claims what it covered and created for the rest of the sweep, even if it
  // changed nothing.
  kDisjoint,
};

enum class Order : uint8_t {
  kProducersFirst,  // Each match sees the edits upstream of it.
  kConsumersFirst,  // The longest fusion wins.
};

enum class Repeat : uint8_t {
  kOnce,         // One sweep, which always ends.
  kUntilStable,  // Until a sweep changes nothing. Rules that never settle are an error.
};

struct RewriteOptions {
  Reuse reuse = Reuse::kOverlapping;
  Order order = Order::kProducersFirst;
  Repeat repeat = Repeat::kOnce;
  // As if every operator in every pattern were `shared()`.
  bool allow_outside_users = false;
  // An accept that is less exact than this counts as declined.
  Exactness allow = Exactness::kInterface;
  // Stops without an error after this many commits, to bisect.
  std::optional<int64_t> max_rewrites = std::nullopt;
  // Fills `RuleReport::time`, at the price of reading the clock around each attempt.
  bool time_rules = false;
  // The name of a rule whose near misses the report should list.
  std::string explain = {};
  std::vector<Observer*> observers = {};
  // Lets state outlive the run, and passes options in. By default each run has its own.
  Context* context = nullptr;
  // No commit turns operators that one of these accepts into one that it refuses.
  std::vector<const Target*> targets = {};
  // Declines an edit that adds more bytes of constants than this, beyond those that it frees.
  std::optional<int64_t> max_growth = std::nullopt;

  // Picks the sites that one pass of TVM's `rewrite` picks.
  static RewriteOptions Relay() {
    return {.reuse = Reuse::kDisjoint, .order = Order::kConsumersFirst};
  }
};

struct RuleReport {
  std::string name;
  // Nodes at which the decision tree offered the rule.
  int64_t attempts = 0;
  int64_t accepted = 0;
  // Accepts that changed the graph.
  int64_t commits = 0;
  // Bindings that were passed over.
  int64_t declined = 0;
  int64_t blocked_by_claim = 0;
  int64_t blocked_by_outside_user = 0;
  // Operators that the rule created and a single sweep did not visit.
  int64_t unvisited = 0;
  // The least exact of its commits.
  Exactness exactness = Exactness::kExact;
  std::chrono::nanoseconds time = {};
  // Accepts that were dropped, by the name of the first target that refused them.
  std::map<std::string, int64_t> blocked_by_target = {};
};

struct Report {
  // In listed order.
  std::vector<RuleReport> rules;
  int64_t commits = 0;
  // Over whole graphs, or over all the nodes of one at which a rule could still apply.
  int64_t sweeps = 0;
  bool reached_max_rewrites = false;
  // Those of the run's own context. A context given in the options keeps its warnings itself.
  std::vector<std::string> warnings;
  // For the rule named by `RewriteOptions::explain`, the nearest first.
  std::vector<NearMiss> near_misses;

  // Null if there is no such rule.
  const RuleReport* Find(std::string_view rule) const;
};

// On an error, the commits made before it stay and the graph is valid.
absl::StatusOr<Report> Rewrite(Graph& graph, const RuleSet& rules,
                               const RewriteOptions& options = {});
// Rewrites each graph that the module has at the start, callees first.
absl::StatusOr<Report> Rewrite(Module& module, const RuleSet& rules,
                               const RewriteOptions& options = {});

// Rewrites a copy of `graph`, and says where `rule` nearly applied, the nearest misses first.
absl::StatusOr<std::vector<NearMiss>> Explain(const Graph& graph, const RuleSet& rules,
                                              std::string_view rule, RewriteOptions options = {});

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_REWRITE_REWRITE_H_
