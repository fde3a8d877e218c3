#include "lib/check/trial.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/strings/str_join.h"
#include "graft/eval/compare.h"
#include "graft/eval/evaluator.h"
#include "graft/ir/analysis.h"
#include "graft/ir/text.h"
#include "graft/meaning/meanings.h"
#include "lib/check/data.h"
#include "lib/ir/spelling.h"
#include "lib/support/strings.h"

namespace graft::internal {
namespace {

constexpr eval::Limits kTrialLimits = {.max_result_bytes = 1 << 20, .max_graph_calls = 100};
// Of the largest result, or of 1 if that is more: small results come from cancelling larger
// numbers.
constexpr double kRoundingTolerance = 1e-3;
constexpr double kMostCancelled = 1e3;
constexpr double kFarFromOverflow = 1e30;

struct Feed {
  Numbers numbers;
  // For the unknown dimensions. 0 keeps the size that they had while the graph was built.
  int64_t size = 0;
};

std::vector<Tensor> InputsFor(const Specimen& specimen, const Feed& feed) {
  std::vector<Tensor> inputs = specimen.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (specimen.pinned[i]) continue;
    Dims dims = inputs[i].shape().dims();
    const Shape& stated = specimen.module.graph(0).input(static_cast<int>(i)).shape();
    for (int axis = 0; axis < stated.rank() && feed.size != 0; ++axis) {
      if (stated[axis] == kDynamic) dims[axis] = feed.size;
    }
    inputs[i] = SeededData(inputs[i].type().WithShape(dims), i + (8 * feed.size), feed.numbers);
  }
  return inputs;
}

// Whether the graph states that it takes tensors of these shapes.
bool Fits(const Graph& graph, const std::vector<Tensor>& inputs) {
  return std::ranges::equal(graph.inputs(), inputs, [](Value input, const Tensor& tensor) {
    return Unify(input.type(), tensor.type()).has_value();
  });
}

// Some kernels turn an infinity into the largest float32, so that counts as one.
constexpr double kSaturated = std::numeric_limits<float>::max();

// The largest magnitude in the tensors, which is infinite if one holds NaN.
double Largest(std::span<const Tensor> tensors) {
  double largest = 0;
  for (const Tensor& tensor : tensors) {
    if (!IsFloat(tensor.dtype())) continue;
    for (const double x : *tensor.ToDoubles())
      largest = std::abs(x) < kSaturated ? std::max(largest, std::abs(x)) : INFINITY;
  }
  return largest;
}

bool Has(const Tensor& tensor, bool (*test)(double)) {
  return IsFloat(tensor.dtype()) && std::ranges::any_of(*tensor.ToDoubles(), test);
}

// Whether the operator picks the larger or the smaller of its numbers.
bool Picks(Node node) {
  const Arithmetic::Kind kind = As<Arithmetic>(node).value_or(Arithmetic()).kind;
  return kind == Arithmetic::kMaximum || kind == Arithmetic::kMinimum ||
         As<Reduce>(node).value_or(Reduce()).kind >= Reduce::kMaximum ||
         As<Windowed>(node).value_or(Windowed()).kind == Windowed::kMaximum;
}

// Whether the original's result is one that a rewrite can be held to. Kernels disagree on the
// maximum of NaN and a number, and on whether an infinity stays one. Rounding is promised among
// real numbers only, and not where large ones cancel.
bool IsBinding(const Graph& graph, const std::vector<Tensor>& inputs, Exactness exactness,
               double largest_result) {
  const std::unique_ptr<Graph> copy = graph.Clone();
  for (const Node node : copy->operators()) {
    copy->AddOutput({node.result(), "result"});
    for (const Value operand : Picks(node) ? node.operands() : Values())
      copy->AddOutput({operand, "picked"});
  }
  const auto all = eval::Evaluate(*copy, inputs, kTrialLimits);
  if (!all.ok()) return true;
  if (exactness == Exactness::kRounding)
    return Largest(*all) <= kMostCancelled * std::clamp(largest_result, 1.0, kFarFromOverflow);
  for (int i = 0; i < copy->num_outputs(); ++i) {
    if (Has((*all)[i], [](double x) { return std::abs(x) == kSaturated; })) return false;
    if (copy->output(i).name == "picked" && Has((*all)[i], [](double x) { return std::isnan(x); }))
      return false;
  }
  return true;
}

// Unlike the text form, this lists NaN.
std::string Listed(const Tensor& tensor) {
  constexpr size_t kMostListed = 16;
  std::vector<double> numbers = tensor.ToDoubles().value_or(std::vector<double>());
  const bool is_cut = numbers.size() > kMostListed;
  if (is_cut) numbers.resize(kMostListed);
  const auto spell = [](std::string* text, double x) {
    *text += static_cast<float>(x) == x ? Shortest(static_cast<float>(x)) : Shortest(x);
  };
  return Cat(ToString(tensor.type()), " [", absl::StrJoin(numbers, ", ", spell),
             is_cut ? ", ...]" : "]");
}

std::optional<std::string> FindFault(const Graph& before, const Graph& after,
                                     const std::vector<Tensor>& inputs, Exactness exactness,
                                     bool& was_compared) {
  const auto wanted = eval::Evaluate(before, inputs, kTrialLimits);
  if (!wanted.ok() || !Fits(after, inputs)) return std::nullopt;
  const auto got = eval::Evaluate(after, inputs, kTrialLimits);
  if (absl::IsUnimplemented(got.status()) || (!got.ok() && exactness == Exactness::kLossy))
    return std::nullopt;
  if (!got.ok()) return Cat("the graph no longer runs (", got.status().message(), ")");
  if (got->size() != wanted->size()) return "the outputs are others";
  const double largest = Largest(*wanted);
  was_compared |= !wanted->empty() || before.num_outputs() == 0;
  for (size_t i = 0; i < got->size(); ++i) {
    using enum eval::Difference::Kind;
    const Tensor &a = (*wanted)[i], &b = (*got)[i];
    const eval::Difference difference = eval::Compare(a, b);
    const bool is_too_far =
        exactness == Exactness::kExact
            ? difference.kind != kNone
            : exactness == Exactness::kRounding && difference.kind == kLarger &&
                  difference.absolute > kRoundingTolerance * std::max(largest, 1.0);
    if (a.shape() != b.shape() || (is_too_far && IsBinding(before, inputs, exactness, largest))) {
      return Cat(before.output(static_cast<int>(i)).name, " differs\n  before: ", Listed(a),
                 "\n  after:  ", Listed(b));
    }
  }
  return std::nullopt;
}

}  // namespace

Verdict TryRule(const Specimen& specimen, const RuleSet& rules, const Stage& stage,
                const Attrs& options) {
  Module module = specimen.module.Clone();
  Context context(options);
  if (stage.function && !stage.function(module, context).ok()) return {};
  const absl::StatusOr<Report> report = Rewrite(module, rules,
                                                {.reuse = stage.reuse,
                                                 .order = stage.order,
                                                 .repeat = stage.repeat,
                                                 .context = &context,
                                                 .targets = AcceptingTargets(module),
                                                 .max_growth = stage.max_growth});
  if (!report.ok()) return {true, true, Cat("it fails: ", report.status().message())};
  if (report->commits == 0) return {};
  const Exactness exactness = report->rules.front().exactness;
  Verdict verdict = {.has_fired = true, .was_compared = exactness == Exactness::kInterface};
  if (const absl::Status status = Verify(module); !status.ok())
    verdict.fault = Cat("it leaves a broken graph: ", status.message());
  const Graph& before = specimen.module.graph(0);
  const bool is_dynamic = !std::ranges::all_of(before.inputs(), &Shape::is_static, &Value::shape);
  for (const Feed feed : {Feed{Numbers::kSmall},
                          {Numbers::kLarge},
                          {Numbers::kNan},
                          {Numbers::kInfinite},
                          {Numbers::kSmall, 1},
                          {Numbers::kSmall, 2},
                          {Numbers::kSmall, 5}}) {
    if (!verdict.fault.empty() || exactness == Exactness::kInterface ||
        (feed.size != 0 && !is_dynamic))
      break;
    if (feed.numbers >= Numbers::kNan && exactness != Exactness::kExact) continue;
    const std::vector<Tensor> inputs = InputsFor(specimen, feed);
    const auto fault = FindFault(before, module.graph(0), inputs, exactness, verdict.was_compared);
    if (!fault) continue;
    verdict.fault = Cat("it claims the exactness '", ExactnessName(exactness), "', but ", *fault);
    for (size_t i = 0; i < inputs.size(); ++i)
      Append(verdict.fault, "\n  with x", i, " = ", Listed(inputs[i]));
  }
  if (!verdict.fault.empty()) verdict.after = ToText(module.graph(0), {.spans = false});
  return verdict;
}

}  // namespace graft::internal
