#include "graft/check/check_rule.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graft/ir/status.h"
#include "graft/ir/text.h"
#include "lib/check/generator.h"
#include "lib/check/trial.h"
#include "lib/support/strings.h"

namespace graft {
namespace {

using internal::Attempt;
using internal::Choices;
using internal::Verdict;

constexpr int kEnoughFirings = 30;
constexpr int kPatience = 20;
constexpr int kRepairs = 40;
constexpr size_t kMostKept = 48;

// Finds graphs on which the rule fires, by mending those that miss the pattern, and then tries
// their neighbours: a missing guard is mostly one step away from a graph that the rule is right on.
class Hunt {
 public:
  Hunt(const Registry& registry, const Dialect& dialect, const Pass& pass, const Stage& stage,
       const RuleSet& rules, uint64_t seed)
      : generator_(registry, dialect), pass_(pass), stage_(stage), rules_(rules), random_(seed) {}

  int64_t fired() const { return fired_; }
  int64_t compared() const { return compared_; }

  // An error with a counterexample, if there is one.
  absl::Status Run(int64_t graphs, bool is_patient) {
    for (int64_t i = 0;
         i < graphs * (compared_ < kEnoughFirings && (is_patient || fired_ > 0) ? kPatience : 1);
         ++i) {
      // A pattern that names another dialect's operators gets nowhere.
      if (i == graphs / 4 && built_ == 0) break;
      const bool is_fresh = kept_.empty() || Random(3) == 0;
      const size_t parent = Random(kept_.size());
      Choices choices = is_fresh ? Choices{Random(UINT64_MAX)} : kept_[parent];
      for (uint64_t changes = is_fresh ? 0 : 1 + Random(3); changes > 0; --changes)
        Vary(choices, 0);
      const Attempt attempt = Mend(choices);
      if (!attempt.specimen) continue;
      ++built_;
      const Verdict verdict = Try(*attempt.specimen, choices);
      if (!verdict.fault.empty()) return Shrink(std::move(choices));
      fired_ += verdict.has_fired, compared_ += verdict.was_compared;
      if (!verdict.has_fired) continue;
      if (kept_.size() < (is_fresh ? kMostKept : kMostKept / 4)) {
        kept_.push_back(std::move(choices));
      } else {
        kept_[parent] = std::move(choices);
      }
    }
    return absl::OkStatus();
  }

 private:
  uint64_t Random(uint64_t count) {
    return internal::Mix(random_, ++drawn_) % std::max<uint64_t>(count, 1);
  }

  void Vary(Choices& choices, size_t first) {
    if (first >= choices.made.size()) return;
    choices.fixed[choices.made[first + Random(choices.made.size() - first)].key] =
        Random(UINT64_MAX);
  }

  Attempt Generate(Choices& choices) {
    return generator_.Generate(*rules_.rules()[0].pattern().term(), choices);
  }

  Attempt Mend(Choices& choices) {
    Attempt best = Generate(choices);
    for (int left = kRepairs; !best.specimen && left > 0; --left) {
      Choices other = choices;
      for (uint64_t changes = 1 + Random(3); changes > 0; --changes) {
        Vary(other,
             Random(4) == 0 || best.first_suspect >= other.made.size() ? 0 : best.first_suspect);
      }
      Attempt next = Generate(other);
      if (next.progress > best.progress) left = kRepairs;
      if (next.progress >= best.progress || next.specimen)
        best = std::move(next), choices = std::move(other);
    }
    return best;
  }

  Verdict Try(const internal::Specimen& specimen, Choices& choices) const {
    internal::Dice dice(choices, 1);
    Attrs options;
    for (const PassOption& option : pass_.options) {
      const Attr& value = option.default_value;
      options.Set(option.name, value.kind() == Attr::Kind::kBool
                                   ? Attr(value.as_bool() != dice.OneIn(2))
                                   : value);
    }
    return TryRule(specimen, rules_, stage_, options);
  }

  // The message for a graph on which the rule is wrong.
  std::optional<std::string> Blame(Choices& choices, size_t& size) {
    const Attempt attempt = Generate(choices);
    const Verdict verdict = attempt.specimen ? Try(*attempt.specimen, choices) : Verdict();
    if (verdict.fault.empty()) return std::nullopt;
    const std::string text = ToText(attempt.specimen->module, {.spans = false});
    size = text.size();
    for (const Tensor& input : attempt.specimen->inputs) size += input.num_elements();
    const std::string after =
        verdict.after.empty() ? "" : Cat("\nIt makes\n", verdict.after, "out of");
    return Cat("the rule ", rules_.rules()[0].name(), " is wrong: ", verdict.fault, after, "\n",
               text);
  }

  absl::Status Shrink(Choices choices) {
    size_t size = 0;
    std::string message = Blame(choices, size).value_or("the rule answers differently each time");
    for (bool has_shrunk = true; std::exchange(has_shrunk, false);) {
      for (const auto [key, value] : std::vector(choices.made)) {
        for (int64_t simpler = 0; simpler < std::min<int64_t>(value, 4); ++simpler) {
          Choices other = choices;
          other.fixed[key] = simpler;
          size_t other_size = 0;
          std::optional<std::string> still = Blame(other, other_size);
          if (!still || other_size > size) continue;
          has_shrunk |= other_size < size;
          choices = std::move(other), size = other_size, message = *std::move(still);
          break;
        }
      }
    }
    return absl::InternalError(message);
  }

  internal::Generator generator_;
  const Pass& pass_;
  const Stage& stage_;
  const RuleSet& rules_;
  const uint64_t random_;
  uint64_t drawn_ = 0;
  std::vector<Choices> kept_;
  int64_t built_ = 0;
  int64_t fired_ = 0;
  int64_t compared_ = 0;
};

absl::Status CheckInStage(const Registry& registry, const Pass& pass, const Stage& stage,
                          const Rule& rule, const CheckOptions& options) {
  GRAFT_ASSIGN_OR_RETURN(const RuleSet rules, RuleSet::Compile(registry, {rule}));
  std::vector<const Dialect*> dialects = Dialects(registry);
  const std::string wanted = options.dialect.value_or(stage.dialect);
  std::erase_if(dialects,
                [&](const Dialect* dialect) { return !wanted.empty() && dialect->name != wanted; });
  const Dialect plain = {wanted};
  if (dialects.empty()) dialects.push_back(&plain);
  int64_t fired = 0, compared = 0;
  for (const Dialect* dialect : dialects) {
    Hunt hunt(registry, *dialect, pass, stage, rules, options.seed);
    // Once one dialect has shown the rule at work, it may well have no use in another.
    GRAFT_RETURN_IF_ERROR(hunt.Run(options.graphs, /*is_patient=*/compared == 0));
    fired += hunt.fired(), compared += hunt.compared();
  }
  if (fired == 0)
    return absl::NotFoundError(
        Cat("the rule ", rule.name(), " never fired on a graph with ", ToString(rule.pattern())));
  if (compared > 0) return absl::OkStatus();
  return Unimplemented("the rule ", rule.name(),
                       " fired, but only on graphs that the evaluator cannot run");
}

}  // namespace

absl::Status CheckRule(const Registry& registry, const Rule& rule, const CheckOptions& options) {
  return CheckInStage(registry, {}, {}, rule, options);
}

absl::Status CheckRule(const Registry& registry, const Pass& pass, std::string_view rule,
                       const CheckOptions& options) {
  for (const Stage& stage : pass.stages) {
    const auto found = std::ranges::find(stage.rules, rule, &Rule::name);
    if (found != stage.rules.end()) return CheckInStage(registry, pass, stage, *found, options);
  }
  return Invalid(pass.name, " has no rule ", rule);
}

}  // namespace graft
