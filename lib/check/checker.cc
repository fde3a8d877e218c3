#include "graft/patterns/checker.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "graft/eval/compare.h"
#include "lib/check/samples.h"

namespace graft::patterns {
namespace {

// Whether a difference between the two would say anything about the rewrite.
bool AreComparable(const Sample& before, const Sample& after) {
  return before.failure.ok() && after.failure.ok() && !before.tensors.empty() &&
         !after.tensors.empty() && before.stand_ins == after.stand_ins;
}

bool StoppedRunning(const Sample& before, const Sample& after) {
  return before.stand_ins.empty() && !before.tensors.empty() && !after.failure.ok() &&
         !absl::IsUnimplemented(after.failure) && !absl::IsResourceExhausted(after.failure);
}

// What is wrong with `after`, if anything.
std::optional<std::string> Fault(const Sample& before, const Sample& after, Exactness exactness) {
  if (StoppedRunning(before, after))
    return absl::StrFormat("no longer runs: %s", after.failure.message());
  if (!AreComparable(before, after)) return std::nullopt;
  const auto allowed = exactness == Exactness::kExact ? eval::Difference::Kind::kNone
                                                      : eval::Difference::Kind::kRounding;
  for (size_t run = 0; run < before.tensors.size(); ++run) {
    const eval::Difference difference = eval::Compare(before.tensors[run], after.tensors[run]);
    if (difference.kind > allowed) return "is " + ToString(difference);
  }
  return std::nullopt;
}

}  // namespace

struct RewriteChecker::State {
  struct Before {
    std::string label;
    Sample sample;
  };

  Samples samples;
  // For each change of the commit under way.
  std::vector<Before> before = {};
};

RewriteChecker::RewriteChecker(uint64_t seed)
    : state_(std::make_unique<State>(State{Samples(seed)})) {}

RewriteChecker::~RewriteChecker() = default;

void RewriteChecker::BeforeRun(const Graph& /*graph*/) { state_->samples.Clear(); }

Outcome RewriteChecker::BeforeCommit(const Commit& commit) {
  state_->before.clear();
  if (commit.exactness > Exactness::kRounding) return Accept();
  state_->samples.FollowInputs(commit.graph);
  for (const Commit::Change& change : commit.changes) {
    state_->before.push_back({Label(change.before), state_->samples.Get(change.before)});
  }
  return Accept();
}

absl::Status RewriteChecker::AfterCommit(const Commit& commit) {
  Samples& samples = state_->samples;
  if (commit.exactness > Exactness::kRounding) {
    samples.Clear();
    ++counts_.unbounded;
    return absl::OkStatus();
  }
  // Seeded data stays, so that what is computed from it can be compared.
  for (size_t i = 0; i < commit.changes.size(); ++i) {
    const Value before = commit.changes[i].before;
    if (!before.is_input() && state_->before[i].sample.failure.ok()) samples.Forget(before);
  }

  bool evaluated = true;
  std::vector<Value> altered;
  for (size_t i = 0; i < commit.changes.size(); ++i) {
    const Value value = commit.changes[i].after;
    if (!value.is_alive()) continue;
    const auto& [label, before] = state_->before[i];
    const Sample after = samples.Get(value);
    if (const std::optional<std::string> fault = Fault(before, after, commit.exactness)) {
      samples.Clear();
      return absl::InternalError(absl::StrFormat(
          "the rule %s is wrong at %s in the graph \"%s\": it claims to be %s, but %s %s",
          commit.rule.name(), commit.root_label, commit.graph.name(),
          commit.exactness == Exactness::kExact ? "exact" : "exact up to rounding", label, *fault));
    }
    evaluated &= AreComparable(before, after);
    if (before.tensors != after.tensors || before.stand_ins != after.stand_ins)
      altered.push_back(value);
  }
  for (const Value value : altered) samples.ForgetUsersOf(value);
  ++(evaluated ? counts_.checked : counts_.not_evaluated);
  return absl::OkStatus();
}

}  // namespace graft::patterns
