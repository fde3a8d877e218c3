#include "lib/rewrite/driver.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "graft/ir/text.h"
#include "lib/pattern/explain.h"
#include "lib/pattern/search.h"
#include "lib/rewrite/agenda.h"
#include "lib/rewrite/change.h"
#include "lib/rewrite/commit.h"
#include "lib/rewrite/rule_set.h"
#include "lib/support/strings.h"

namespace graft::internal {
namespace {

// Rules that are still at work after this many commits are taken to undo each other.
constexpr int64_t kCommitsPerNode = 32;
constexpr int64_t kCommitsForAnyGraph = 4096;
// How many commits beyond that are watched to name those rules.
constexpr int64_t kCommitsWatched = 64;

// Who covered a node in the sweep under way.
class Claims {
 public:
  void Reset() {
    first_ += labels_.size();
    labels_.clear();
  }
  void Open(std::string label) { labels_.push_back(std::move(label)); }
  void Claim(Id node) {
    if (node >= claims_.size()) claims_.resize(node + (node / 2) + 1);
    claims_[node] = first_ + labels_.size() - 1;
  }
  bool IsClaimed(Id node) const { return node < claims_.size() && claims_[node] >= first_; }
  const std::string& ClaimantOf(Id node) const { return labels_[claims_[node] - first_]; }

 private:
  // Matches are numbered through all sweeps, so a reset need not touch the nodes.
  std::vector<size_t> claims_;
  size_t first_ = 1;
  std::vector<std::string> labels_;
};

class Driver {
 public:
  Driver(Graph& graph, const RuleSet& rules, const RewriteOptions& options, Context& context,
         Report& report)
      : storage_(graph.storage()),
        set_(rules.compiled()),
        options_(options),
        report_(report),
        search_(storage_),
        draft_(storage_, context),
        committer_(draft_),
        agenda_(storage_, options.order),
        budget_(report.commits + kCommitsForAnyGraph +
                (kCommitsPerNode * (storage_.operators.size + storage_.constants.size))) {
    for (uint32_t i = 0; i < set_.programs.size() && !options.explain.empty(); ++i) {
      if (set_.rules[set_.rule_of_program[i]].name() == options.explain) explained_ = i;
    }
  }

  absl::Status Run() {
    for (Observer* observer : options_.observers) observer->BeforeRun(*storage_.graph);
    const bool with_leaves = set_.tree.HasRoot(kInputOp) || set_.tree.HasRoot(kConstantOp);
    // Most rule sets are done after one sweep and a second that confirms it. Only when that second
    // one finds work does the worklist start, so that a long cascade needs no sweep for each step.
    for (bool is_first = true;; is_first = false) {
      const int64_t commits = report_.commits;
      ++report_.sweeps;
      keeps_worklist_ = !is_first;
      agenda_.StartSweep(with_leaves);
      Sweep();
      while (!stopped_ && keeps_worklist_ && agenda_.ListTouched(set_.depth)) Sweep();
      if (stopped_ || options_.repeat == Repeat::kOnce || report_.commits == commits) break;
    }
    return status_;
  }

 private:
  // What became of an attempt or of one binding.
  enum class Step : uint8_t { kNextBinding, kNextRule, kNextNode };

  struct Attempt {
    const Rule& rule;
    RuleReport& counts;
    Id root;
    bool explains;
  };

  void Sweep() {
    claims_.Reset();
    while (!stopped_) {
      const Id root = agenda_.Next();
      if (root == 0) break;
      std::span<const uint32_t> candidates = set_.tree.Candidates(storage_, root, candidates_);
      if (explained_) [[unlikely]]
        candidates = WithExplained(candidates);
      for (const uint32_t program : candidates) {
        const Step step = options_.time_rules ? TryTimed(program, root) : Try(program, root);
        if (step == Step::kNextNode) break;
      }
    }
  }

  // The tree would spare the rule the very failures that are to be explained.
  std::span<const uint32_t> WithExplained(std::span<const uint32_t> candidates) {
    with_explained_.assign(candidates.begin(), candidates.end());
    const auto at = std::ranges::lower_bound(with_explained_, *explained_);
    if (at == with_explained_.end() || *at != *explained_) with_explained_.insert(at, *explained_);
    return with_explained_;
  }

  [[gnu::noinline]] Step TryTimed(uint32_t program, Id root) {
    const auto start = std::chrono::steady_clock::now();
    const Step step = Try(program, root);
    report_.rules[set_.rule_of_program[program]].time += std::chrono::steady_clock::now() - start;
    return step;
  }

  [[gnu::always_inline]] Step Try(uint32_t program, Id root) {
    const uint32_t rule = set_.rule_of_program[program];
    const Attempt attempt = {set_.rules[rule], report_.rules[rule], root, explained_ == program};
    ++attempt.counts.attempts;
    if (!search_.First(set_.programs[program], root, attempt.explains)) {
      if (attempt.explains) [[unlikely]]
        NoteMiss(ExplainFailure(search_));
      return Step::kNextRule;
    }
    Step step = Step::kNextBinding;
    do {
      step = Offer(attempt);
    } while (step == Step::kNextBinding && search_.Next());
    if (attempt.explains) [[unlikely]] {
      if (step == Step::kNextBinding) NoteMiss(std::move(refusal_));
      refusal_.reset();
    }
    return step == Step::kNextBinding ? Step::kNextRule : step;
  }

  [[gnu::always_inline]] Step Offer(const Attempt& attempt) {
    if (options_.reuse == Reuse::kDisjoint && IsBlockedByClaim(attempt)) return Step::kNextBinding;
    if (const Escape escape = options_.allow_outside_users ? Escape() : search_.FindEscape();
        escape.node != 0) {
      ++attempt.counts.blocked_by_outside_user;
      if (attempt.explains) NoteRefusal(DescribeEscape(storage_, escape));
      return Step::kNextBinding;
    }

    Edit edit(draft_);
    const Outcome outcome = attempt.rule.callback()(search_.match(), edit);
    if (!outcome.accepted()) return Reject(attempt, outcome);
    if (!draft_.status.ok()) [[unlikely]]
      return Reject(attempt, draft_.status);
    const Exactness exactness = outcome.exactness().value_or(attempt.rule.options().exactness);
    if (exactness > options_.allow) [[unlikely]]
      return RejectInexact(attempt, exactness);

    if (!ChangesAnything(draft_)) {
      draft_.Discard();
      ++attempt.counts.accepted;
      if (options_.reuse == Reuse::kDisjoint) ClaimCovered(attempt.root);
      return Step::kNextRule;
    }
    return options_.observers.empty() ? Apply(attempt, exactness)
                                      : ApplyObserved(attempt, exactness);
  }

  [[gnu::always_inline]] Step Apply(const Attempt& attempt, Exactness exactness) {
    if (options_.max_rewrites && report_.commits >= *options_.max_rewrites) [[unlikely]] {
      draft_.Discard();
      report_.reached_max_rewrites = stopped_ = true;
      return Step::kNextNode;
    }
    if (options_.repeat == Repeat::kUntilStable && report_.commits >= budget_) [[unlikely]] {
      if (const absl::Status loop = WatchLoop(attempt); !loop.ok()) return Stop(loop);
    }
    // A failed commit ends the run, so claiming first does no harm.
    if (options_.reuse == Reuse::kDisjoint) ClaimCovered(attempt.root);
    const bool is_direct = !keeps_worklist_ && committer_.IsDirect(attempt.root);
    if (!is_direct || options_.order != Order::kProducersFirst ||
        draft_.actions[0].target != attempt.root) {
      agenda_.Freeze();
    }
    if (is_direct) {
      committer_.ApplyDirectly(attempt.root);
    } else if (absl::Status status = committer_.Apply(attempt.root); !status.ok()) {
      return Reject(attempt, std::move(status));
    }

    ++report_.commits;
    ++attempt.counts.accepted;
    ++attempt.counts.commits;
    attempt.counts.exactness = std::max(attempt.counts.exactness, exactness);
    agenda_.Succeed(committer_);
    if (keeps_worklist_) agenda_.Touch(committer_, attempt.root);
    for (const Draft::NewNode& node : committer_.created()) {
      if (options_.reuse == Reuse::kDisjoint) claims_.Claim(node.id);
      const Record& record = storage_[node.id];
      if (options_.repeat == Repeat::kOnce && record.is_operator() &&
          !record.has(Record::kPending)) {
        ++attempt.counts.unvisited;
      }
    }
    return Step::kNextNode;
  }

  [[gnu::noinline]] Step ApplyObserved(const Attempt& attempt, Exactness exactness) {
    const Node root = storage_.Make<Node>(attempt.root);
    Commit commit = {*storage_.graph, attempt.rule, exactness, root, Label(root), {}, {}};
    committer_.Describe(commit);
    for (Observer* observer : options_.observers) {
      const Outcome outcome = observer->BeforeCommit(commit);
      if (!outcome.accepted()) return Reject(attempt, outcome);
    }
    const Step step = Apply(attempt, exactness);
    for (Observer* observer : options_.observers) {
      if (stopped_) break;
      if (const absl::Status status = observer->AfterCommit(commit); !status.ok()) Stop(status);
    }
    return step;
  }

  [[gnu::noinline]] Step Reject(const Attempt& attempt, const Outcome& outcome) {
    if (!outcome.declined()) [[unlikely]] {
      return Stop(
          Within(outcome.status(), "rule ", attempt.rule.name(), " at ", Place(attempt.root)));
    }
    draft_.Discard();
    ++attempt.counts.declined;
    if (attempt.explains) NoteRefusal(Cat("the rule declined: ", outcome.reason()));
    return Step::kNextBinding;
  }

  [[gnu::cold]] Step RejectInexact(const Attempt& attempt, Exactness exactness) {
    return Reject(attempt,
                  Decline(Cat("its exactness is '", ExactnessName(exactness),
                              "', and the run allows '", ExactnessName(options_.allow), "'")));
  }

  [[gnu::cold]] Step Stop(const absl::Status& status) {
    status_ = status;
    stopped_ = true;
    draft_.Discard();
    return Step::kNextNode;
  }

  [[gnu::cold]] std::string Place(Id node) const {
    const std::string& graph = storage_.graph->name();
    return Cat(LabelOf(storage_, node), " (", storage_.op(storage_[node].op).name, ")",
               graph.empty() ? "" : " in graph " + ToString(Attr(graph)));
  }

  [[gnu::cold]] absl::Status WatchLoop(const Attempt& attempt) {
    repeating_.insert(attempt.rule.name());
    if (report_.commits < budget_ + kCommitsWatched) return absl::OkStatus();
    return absl::FailedPreconditionError(Cat("rewriting does not settle: after ", report_.commits,
                                             " commits, ", absl::StrJoin(repeating_, " and "),
                                             " still ",
                                             repeating_.size() == 1 ? "changes" : "change",
                                             " the graph, last at ", Place(attempt.root)));
  }

  [[gnu::noinline]] bool IsBlockedByClaim(const Attempt& attempt) {
    Id claimed = 0;
    search_.bindings().ForEachCovered([&](Id node) {
      if (claimed == 0 && claims_.IsClaimed(node)) claimed = node;
    });
    if (claimed == 0) return false;
    ++attempt.counts.blocked_by_claim;
    if (attempt.explains) {
      NoteRefusal(Cat(LabelOf(storage_, claimed), " was claimed by the match at ",
                      claims_.ClaimantOf(claimed), "; use kOverlapping"));
    }
    return true;
  }

  [[gnu::noinline]] void ClaimCovered(Id root) {
    claims_.Open(explained_ ? LabelOf(storage_, root) : "");
    search_.bindings().ForEachCovered([&](Id node) { claims_.Claim(node); });
  }

  [[gnu::cold]] void NoteRefusal(std::string reason) {
    if (!refusal_) refusal_ = ExplainRefusal(search_, std::move(reason));
  }

  // A later sweep's word on a node takes the place of an earlier one's.
  [[gnu::cold]] void NoteMiss(std::optional<NearMiss> miss) {
    if (!miss) return;
    const auto [at, is_new] = miss_at_.emplace(miss->root, report_.near_misses.size());
    if (is_new) report_.near_misses.emplace_back();
    report_.near_misses[at->second] = *std::move(miss);
  }

  Storage& storage_;
  const RuleSet::Compiled& set_;
  const RewriteOptions options_;
  Report& report_;

  Search search_;
  Draft draft_;
  Committer committer_;
  Agenda agenda_;
  Claims claims_;
  Stack<uint32_t> candidates_;

  absl::Status status_;
  bool stopped_ = false;
  bool keeps_worklist_ = false;
  int64_t budget_;
  std::set<std::string> repeating_;

  std::optional<uint32_t> explained_;
  std::vector<uint32_t> with_explained_;
  std::optional<NearMiss> refusal_;  // The first at the current root.
  absl::flat_hash_map<Node, size_t> miss_at_;
};

}  // namespace

absl::Status Drive(Graph& graph, const RuleSet& rules, const RewriteOptions& options,
                   Context& context, Report& report) {
  if (&graph.storage().table() != rules.compiled().registry) {
    return Invalid("the rules and the graph were made with different registries");
  }
  return Driver(graph, rules, options, context, report).Run();
}

}  // namespace graft::internal
