#include "lib/rewrite/driver.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <memory>
#include <optional>
#include <ranges>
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
#include "lib/rewrite/backlog.h"
#include "lib/rewrite/change.h"
#include "lib/rewrite/claims.h"
#include "lib/rewrite/commit.h"
#include "lib/rewrite/keeper.h"
#include "lib/rewrite/rule_set.h"
#include "lib/support/strings.h"

namespace graft::internal {
namespace {

// Rules that are still at work after this many commits are taken to undo each other.
constexpr int64_t kCommitsPerNode = 32;
constexpr int64_t kCommitsForAnyGraph = 4096;
// How many commits beyond that are watched to name those rules.
constexpr int64_t kCommitsWatched = 64;
constexpr const char* kRestless = "graft/restless";

int64_t CommitsFor(const Storage& storage) {
  return kCommitsPerNode * (storage.operators.size + storage.constants.size);
}

class Driver {
 public:
  Driver(Graph& graph, const RuleSet& rules, const RewriteOptions& options, Context& context,
         Report& report)
      : storage_(graph.storage()),
        set_(rules.compiled()),
        options_(options),
        report_(report),
        repeats_(options.repeat == Repeat::kUntilStable),
        // Under the other options, nodes that come before a new one may have a claim on it.
        follows_at_once_(repeats_ && options.reuse == Reuse::kOverlapping &&
                         options.order == Order::kProducersFirst),
        is_kept_(storage_.table().has_checks || !options.targets.empty() || options.max_growth),
        search_(storage_),
        draft_(storage_, context),
        agenda_(storage_, options.order),
        backlog_(storage_, set_),
        committer_(draft_, agenda_, repeats_ ? &backlog_ : nullptr),
        keeper_(draft_) {
    if (repeats_) budget_ = report.commits + kCommitsForAnyGraph + CommitsFor(storage_);
    limit_ = std::min(budget_, options.max_rewrites.value_or(budget_));
    attempts_.reserve(set_.programs.size());
    for (uint32_t i = 0; i < set_.programs.size(); ++i) {
      const Rule& rule = set_.rules[set_.rule_of_program[i]];
      const bool explains = !options.explain.empty() && rule.name() == options.explain;
      if (explains) {
        explained_ = i;
        explaining_ = Explaining(*set_.programs[i]);
      }
      attempts_.push_back({explains ? *explaining_ : *set_.programs[i], rule,
                           report.rules[set_.rule_of_program[i]],
                           rule.options().is_local ? Looked::kAtTests : Looked::kNear, explains});
    }
  }

  absl::Status Run(Bookmark* bookmark) {
    for (Observer* observer : options_.observers) observer->BeforeRun(*storage_.graph);
    lists_doubts_ = repeats_ || bookmark != nullptr;
    const size_t start = bookmark != nullptr ? storage_.journal->nodes.size() : 0;
    if (bookmark == nullptr || explained_ || !backlog_.Resume(*bookmark, agenda_)) StartWhole();
    for (int64_t commits = report_.commits;; commits = report_.commits) {
      ++report_.sweeps;
      Sweep();
      while (repeats_ && !stopped_ && backlog_.StartNearChanges(agenda_)) Sweep();
      if (!repeats_ || stopped_ || report_.commits == commits) break;
      // Explanations are to describe the graph as it ends up.
      if (backlog_.TakeOwesWholeSweep() || !lists_doubts_ || explained_) {
        backlog_.TakeDoubts();
        lists_doubts_ = true;
        StartWhole();
      } else if (!backlog_.StartAtDoubts(agenda_)) {
        break;
      }
    }
    // A pattern's test may have made a mistake where no callback followed.
    status_.Update(draft_.mistake);
    if (bookmark != nullptr) {
      *bookmark = {stopped_ || !lists_doubts_ ? nullptr : storage_.journal,
                   repeats_ ? storage_.journal->nodes.size() : start, backlog_.TakeDoubts()};
    }
    return status_;
  }

 private:
  // What became of an attempt or of one binding.
  enum class Step : uint8_t { kNextBinding, kNextRule, kNextNode };

  struct Attempt {
    const Program& program;
    const Rule& rule;
    RuleReport& counts;
    // How far a search may look without its failure being a doubt.
    Looked sure_within;
    bool explains;
  };

  void StartWhole() {
    agenda_.StartWhole(set_.tree.has_operator_root(), set_.tree.has_leaf_root());
  }

  void Sweep() {
    claims_.Reset();
    const bool has_extras = options_.reuse == Reuse::kDisjoint || options_.time_rules ||
                            explained_ || !options_.observers.empty();
    has_extras ? SweepWith<true>() : SweepWith<false>();
  }

  // It is compiled twice, so that runs without claims, clocks, explanations and observers do not
  // ask for them at every step.
  template <bool kExtras>
  [[gnu::noinline]] void SweepWith() {
    const DecisionTree& tree = set_.tree;
    const auto is_wanted = [&](const Record& node) {
      return (kExtras && explained_) || tree.MayMatch(storage_, node);
    };
    while (const Id root = NextRoot(is_wanted)) {
      std::span<const uint32_t> candidates = tree.Candidates(storage_, root);
      if (kExtras && explained_) candidates = WithExplained(candidates);
      for (const uint32_t program : candidates) {
        const Step step = kExtras && options_.time_rules ? TryTimed(attempts_[program], root)
                                                         : Try<kExtras>(attempts_[program], root);
        if (step != Step::kNextNode) continue;
        if (stopped_) return;
        break;
      }
    }
  }

  [[gnu::always_inline]] Id NextRoot(auto is_wanted) {
    while (!cascade_.empty()) {
      const Stamp node = cascade_.pop();
      if (storage_.IsAlive(node) && is_wanted(storage_[node.id])) return node.id;
    }
    return agenda_.Next(is_wanted);
  }

  // The tree would spare the rule the very failures that are to be explained.
  std::span<const uint32_t> WithExplained(std::span<const uint32_t> candidates) {
    with_explained_.assign(candidates.begin(), candidates.end());
    const auto at = std::ranges::lower_bound(with_explained_, *explained_);
    if (at == with_explained_.end() || *at != *explained_) with_explained_.insert(at, *explained_);
    search_.TakeFurthestFailure();
    return with_explained_;
  }

  [[gnu::noinline]] Step TryTimed(const Attempt& attempt, Id root) {
    const auto start = std::chrono::steady_clock::now();
    const Step step = Try<true>(attempt, root);
    attempt.counts.time += std::chrono::steady_clock::now() - start;
    return step;
  }

  template <bool kExtras>
  [[gnu::always_inline]] Step Try(const Attempt& attempt, Id root) {
    const bool explains = kExtras && attempt.explains;
    ++attempt.counts.attempts;
    const bool found = search_.First(attempt.program, root);
    if (explains && !found) NoteMiss(ExplainFailure(search_));
    Step step = Step::kNextBinding;
    for (bool more = found; more; more = step == Step::kNextBinding && search_.Next()) {
      step = Offer<kExtras>(attempt);
    }
    if (explains) {
      if (step == Step::kNextBinding) NoteMiss(std::move(refusal_));
      refusal_.reset();
    }
    if (step == Step::kNextNode) return step;
    if (search_.looked() > attempt.sure_within) Doubt();
    return Step::kNextRule;
  }

  Id root() const { return search_.bindings().root(); }

  [[gnu::always_inline]] void Doubt() {
    if (lists_doubts_) ListDoubt();
  }
  [[gnu::noinline]] void ListDoubt() { lists_doubts_ = backlog_.NoteDoubt(root()); }

  template <bool kExtras>
  [[gnu::always_inline]] Step Offer(const Attempt& attempt) {
    const bool claims = kExtras && options_.reuse == Reuse::kDisjoint;
    if (claims && IsBlockedByClaim(attempt)) return Step::kNextBinding;
    if (const Escape escape = options_.allow_outside_users ? Escape() : search_.FindEscape();
        escape.node != 0) {
      ++attempt.counts.blocked_by_outside_user;
      Doubt();
      if (attempt.explains) NoteRefusal(DescribeEscape(storage_, escape));
      return Step::kNextBinding;
    }

    Edit edit(draft_);
    const Outcome outcome = attempt.rule.callback()(search_.match(), edit);
    if (!draft_.mistake.ok()) [[unlikely]]
      return Fail(attempt, draft_.mistake);
    if (!outcome.accepted()) return Reject(attempt, outcome);
    if (!draft_.status.ok()) [[unlikely]]
      return RejectSpoilt(attempt, draft_.status);
    const Exactness exactness = outcome.exactness().value_or(attempt.rule.options().exactness);
    if (exactness > options_.allow) [[unlikely]]
      return RejectInexact(attempt, exactness);

    if (!ChangesAnything(draft_)) [[unlikely]] {
      draft_.Discard();
      ++attempt.counts.accepted;
      if (claims) ClaimCovered();
      Doubt();
      return Step::kNextRule;
    }
    if (is_kept_) [[unlikely]] {
      if (const std::optional<Step> step = Keep(attempt)) return *step;
    }
    return kExtras && !options_.observers.empty() ? ApplyObserved(attempt, exactness)
                                                  : Apply(attempt, exactness, claims);
  }

  // Nothing if the draft may be committed.
  [[gnu::noinline]] std::optional<Step> Keep(const Attempt& attempt) {
    keeper_.Survey(&search_.bindings());
    if (const absl::Status fault = keeper_.FindFault(); !fault.ok()) return Fail(attempt, fault);
    for (const Target* target : options_.targets) {
      const std::optional<std::string> refusal = keeper_.FindRefusal(*target);
      if (!refusal) continue;
      draft_.Discard();
      Doubt();
      ++attempt.counts.blocked_by_target[target->name()];
      if (attempt.explains) NoteRefusal(Cat(target->name(), " refuses ", *refusal));
      return Step::kNextBinding;
    }
    if (const int64_t bytes = options_.max_growth ? keeper_.Growth() : 0;
        bytes > options_.max_growth.value_or(0)) {
      Doubt();
      return Reject(attempt, Decline(Cat("it would add ", bytes, " bytes of constants")));
    }
    return std::nullopt;
  }

  [[gnu::always_inline]] Step Apply(const Attempt& attempt, Exactness exactness, bool claims) {
    if (report_.commits >= limit_ && MustStop(attempt)) [[unlikely]]
      return Step::kNextNode;
    // A failed commit ends the run, so claiming first does no harm.
    if (claims) ClaimCovered();
    if (!committer_.Apply(root())) [[unlikely]]
      return Fail(attempt, draft_.status);

    const std::ranges::subrange created(draft_.nodes.begin(), draft_.nodes.end());
    draft_.Clear();
    ++report_.commits;
    ++attempt.counts.accepted;
    ++attempt.counts.commits;
    if (exactness > attempt.counts.exactness) [[unlikely]]
      attempt.counts.exactness = exactness;
    // A commit frees nodes last, so their slots are still free.
    if (repeats_) Revisit(root());
    for (const Draft::NewNode& node : std::views::reverse(created)) {
      const Record& record = storage_[node.id];
      if (claims && record.op != kNoOp) claims_.Claim(node.id);
      if (record.has(Record::kPending)) continue;
      if (repeats_) {
        Revisit(node.id);
      } else if (record.is_operator()) {
        ++attempt.counts.unvisited;
      }
    }
    return Step::kNextNode;
  }

  [[gnu::always_inline]] void Revisit(Id node) {
    if (storage_[node].op == kNoOp || !set_.tree.HasRoot(storage_[node].op)) return;
    if (follows_at_once_) {
      cascade_.push(storage_.StampOf(node));
    } else {
      backlog_.NoteChange(node);
    }
  }

  [[gnu::noinline]] Step ApplyObserved(const Attempt& attempt, Exactness exactness) {
    const Node node = storage_.Make<Node>(root());
    Commit commit = {*storage_.graph, attempt.rule, exactness, node, Label(node), {}, {}};
    committer_.Describe(commit);
    for (Observer* observer : options_.observers) {
      const Outcome outcome = observer->BeforeCommit(commit);
      if (outcome.accepted()) continue;
      Doubt();
      return Reject(attempt, outcome);
    }
    const Step step = Apply(attempt, exactness, options_.reuse == Reuse::kDisjoint);
    if (!stopped_) committer_.Conclude(commit);
    for (Observer* observer : options_.observers) {
      if (stopped_) break;
      if (const absl::Status status = observer->AfterCommit(commit); !status.ok()) Stop(status);
    }
    return step;
  }

  [[gnu::noinline]] Step Reject(const Attempt& attempt, const Outcome& outcome) {
    return outcome.declined() ? PassOver(attempt, outcome)
                              : RejectSpoilt(attempt, outcome.status());
  }

  // What goes wrong after an edit was abandoned follows from that.
  [[gnu::cold]] Step RejectSpoilt(const Attempt& attempt, const absl::Status& error) {
    if (!draft_.is_abandoned()) return Fail(attempt, error);
    return PassOver(attempt, Decline(ToStd(draft_.status.message())));
  }

  [[gnu::always_inline]] Step PassOver(const Attempt& attempt, const Outcome& outcome) {
    draft_.Discard();
    if (std::exchange(draft_.has_looked_far, false) || !attempt.rule.options().is_local) Doubt();
    ++attempt.counts.declined;
    if (attempt.explains) NoteRefusal(Cat("the rule declined: ", outcome.reason()));
    return Step::kNextBinding;
  }

  [[gnu::cold]] Step RejectInexact(const Attempt& attempt, Exactness exactness) {
    return Reject(attempt,
                  Decline(Cat("its exactness is '", ExactnessName(exactness),
                              "', and the run allows '", ExactnessName(options_.allow), "'")));
  }

  [[gnu::cold]] Step Fail(const Attempt& attempt, const absl::Status& status) {
    return Stop(Within(status, "rule ", attempt.rule.name(), " at ", Place(root())));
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

  // Inlining brings in the nodes of other graphs. They are counted only now, as few runs get here.
  [[gnu::cold]] bool WidenBudget() {
    const Module* module = storage_.module;
    for (int i = 0; module != nullptr && i < module->num_graphs(); ++i) {
      if (&module->graph(i) != storage_.graph) budget_ += CommitsFor(module->graph(i).storage());
    }
    limit_ = std::min(budget_, options_.max_rewrites.value_or(budget_));
    return report_.commits < limit_;
  }

  // For a run that has reached the limit on its commits.
  [[gnu::cold]] bool MustStop(const Attempt& attempt) {
    if (options_.max_rewrites && report_.commits >= *options_.max_rewrites) {
      report_.reached_max_rewrites = true;
      Stop(absl::OkStatus());
      return true;
    }
    if (!std::exchange(has_widened_budget_, true) && WidenBudget()) return false;
    repeating_.insert(attempt.rule.name());
    if (report_.commits < budget_ + kCommitsWatched) return false;
    Stop(Restless(Cat("rewriting does not settle: after ", report_.commits, " commits, ",
                      absl::StrJoin(repeating_, " and "), " still ",
                      repeating_.size() == 1 ? "changes" : "change", " the graph, last at ",
                      Place(root()))));
    return true;
  }

  [[gnu::noinline]] bool IsBlockedByClaim(const Attempt& attempt) {
    Id claimed = 0;
    search_.bindings().ForEachCovered([&](StepId, Id node) {
      if (claimed == 0 && claims_.IsClaimed(node)) claimed = node;
    });
    if (claimed == 0) return false;
    ++attempt.counts.blocked_by_claim;
    Doubt();
    if (attempt.explains) {
      NoteRefusal(Cat(LabelOf(storage_, claimed), " was claimed by the match at ",
                      claims_.ClaimantOf(claimed), "; use kOverlapping"));
    }
    return true;
  }

  [[gnu::noinline]] void ClaimCovered() {
    claims_.Open(explained_ ? LabelOf(storage_, root()) : "");
    search_.bindings().ForEachCovered([&](StepId, Id node) { claims_.Claim(node); });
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

  const bool repeats_;
  const bool follows_at_once_;
  const bool is_kept_;
  bool lists_doubts_ = false;  // If not, every node is in doubt.

  std::vector<Attempt> attempts_;  // By program.
  Search search_;
  Draft draft_;
  Agenda agenda_;
  Backlog backlog_;
  Committer committer_;
  Keeper keeper_;
  Claims claims_;
  // The nodes to visit before the sweep goes on, last first.
  Stack<Stamp> cascade_;

  absl::Status status_;
  bool stopped_ = false;
  int64_t budget_ = std::numeric_limits<int64_t>::max();
  int64_t limit_;  // The budget, or `max_rewrites` if that is less.
  bool has_widened_budget_ = false;
  std::set<std::string> repeating_;

  std::optional<uint32_t> explained_;
  ProgramPtr explaining_;
  std::vector<uint32_t> with_explained_;
  std::optional<NearMiss> refusal_;  // The first at the current root.
  absl::flat_hash_map<Node, size_t> miss_at_;
};

}  // namespace

absl::Status Restless(std::string_view message) {
  absl::Status status = absl::FailedPreconditionError(ToAbsl(message));
  status.SetPayload(kRestless, absl::Cord());
  return status;
}

bool IsRestless(const absl::Status& status) { return status.GetPayload(kRestless).has_value(); }

absl::Status Drive(Graph& graph, const RuleSet& rules, const RewriteOptions& options,
                   Context& context, Report& report, Bookmark* bookmark) {
  if (&graph.storage().table() != rules.compiled().registry) {
    return Invalid("the rules and the graph were made with different registries");
  }
  Storage& storage = graph.storage();
  if (bookmark != nullptr &&
      (storage.journal == nullptr || storage.journal->version != storage.version)) {
    storage.journal = std::make_shared<Journal>(Journal{.version = storage.version});
  }
  return Driver(graph, rules, options, context, report).Run(bookmark);
}

}  // namespace graft::internal
