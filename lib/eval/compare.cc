#include "graft/eval/compare.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <random>
#include <string_view>
#include <utility>

#include "absl/strings/str_format.h"
#include "graft/eval/tensors.h"
#include "graft/ir/status.h"
#include "lib/eval/numbers.h"
#include "lib/support/strings.h"

namespace graft::eval {
namespace {

double RoundingBound(DType dtype) { return BitWidth(dtype) <= 16 ? 2e-2 : 1e-4; }

// Nothing for elements that are not real numbers.
std::optional<std::vector<double>> RealNumbers(const Tensor& tensor) {
  if (!tensor.type().is_quantized()) return tensor.ToDoubles();
  const absl::StatusOr<Tensor> real = Dequantize(tensor);
  return real.ok() ? real->ToDoubles() : std::nullopt;
}

double Distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : kInfinity;
}

void KeepWorst(Difference& worst, const Difference& next) {
  worst.kind = std::max(worst.kind, next.kind);
  worst.absolute = std::max(worst.absolute, next.absolute);
  worst.relative = std::max(worst.relative, next.relative);
  worst.steps = std::max(worst.steps, next.steps);
}

std::vector<const Graph*> ExportedGraphs(const Module& module) {
  std::vector<const Graph*> graphs;
  for (int i = 0; i < module.num_graphs(); ++i) {
    if (module.is_exported(module.graph(i))) graphs.push_back(&module.graph(i));
  }
  return graphs;
}

// An input of the old graph, and the same input of the new one if that still has it.
struct InputPair {
  Value before;
  Value after;
};

// Inputs keep their order. Some may have gone, as a constant took their place.
absl::StatusOr<std::vector<InputPair>> PairInputs(const Graph& before, const Graph& after) {
  std::vector<InputPair> pairs;
  int next = 0;
  for (const Value input : before.inputs()) {
    const bool stays = before.num_inputs() == after.num_inputs() ||
                       (after.input(next) && after.input(next).name() == input.name());
    pairs.push_back({input, stays ? after.input(next++) : Value()});
  }
  if (next == after.num_inputs()) return pairs;
  return Unimplemented("the input ", Label(after.input(next)), " is new");
}

absl::StatusOr<Tensor> SeededInput(const InputPair& pair, uint64_t seed) {
  const Attr& default_value = pair.before.annotations()[kDefaultValue];
  if (default_value.kind() == Attr::Kind::kTensor) return default_value.as_tensor();
  const Value newest = pair.after ? pair.after : pair.before;
  const Attr& stored = newest.annotations()[kStoredShape];
  const Shape shape = stored.is_none() ? newest.shape() : Shape(stored.as_ints());
  return SeededTensor(pair.before.type().WithShape(shape), seed);
}

absl::StatusOr<Tensor> Requantized(const Tensor& tensor, const Type& type) {
  if (SameElements(tensor.type(), type)) return tensor;
  GRAFT_ASSIGN_OR_RETURN(const Tensor real, Dequantize(tensor));
  return type.is_quantized() ? Quantize(real, type) : Cast(real, type.dtype());
}

absl::Status OriginalDoesNotRun(const absl::Status& why) {
  return absl::FailedPreconditionError(Cat("the original does not run: ", why.message()));
}

// Runs two modules side by side.
class Comparer {
 public:
  explicit Comparer(const CompareOptions& options)
      : old_(options.limits), new_(options.limits), seeds_(options.seed) {}

  // `worst` has an entry per output of `before`.
  absl::Status RunOnce(const Graph& before, const Graph& after, std::span<OutputDifference> worst) {
    GRAFT_ASSIGN_OR_RETURN(const std::vector<InputPair> pairs, PairInputs(before, after));
    std::vector<Tensor> old_inputs;
    std::vector<Tensor> new_inputs;
    for (const InputPair& pair : pairs) {
      const absl::StatusOr<Tensor> input = SeededInput(pair, seeds_());
      if (!input.ok()) return OriginalDoesNotRun(Within(input.status(), Label(pair.before)));
      old_inputs.push_back(*input);
      if (!pair.after) continue;
      GRAFT_ASSIGN_OR_RETURN(new_inputs.emplace_back(), Requantized(*input, pair.after.type()));
    }
    const absl::StatusOr<std::vector<Tensor>> wanted = old_.Run(before, old_inputs);
    if (!wanted.ok()) return OriginalDoesNotRun(wanted.status());
    const absl::StatusOr<std::vector<Tensor>> got = new_.Run(after, new_inputs);
    // That code is kept for the original.
    if (absl::IsFailedPrecondition(got.status())) return Invalid(got.status().message());
    GRAFT_RETURN_IF_ERROR(got.status());
    for (size_t i = 0; i < worst.size(); ++i)
      KeepWorst(worst[i].worst, Compare((*wanted)[i], (*got)[i]));
    return absl::OkStatus();
  }

 private:
  Runtime old_;
  Runtime new_;
  std::mt19937_64 seeds_;
};

}  // namespace

absl::StatusOr<Tensor> SeededTensor(const Type& type, uint64_t seed, double magnitude) {
  Dims dims = type.shape().dims();
  std::ranges::replace(dims, kDynamic, 1);
  const Type fixed = type.WithShape(dims);
  const DType dtype = type.dtype();
  const int64_t count = fixed.shape().num_elements();
  if (count < 0 || count > Limits().max_result_bytes / int64_t{sizeof(double)}) {
    return absl::ResourceExhaustedError(Cat(ToString(type), " is too large to fill with numbers"));
  }
  if (dtype == DType::kString) {
    return Tensor::FromStrings(dims, std::vector<std::string_view>(count, "some words"));
  }

  // The engine's sequence is the same everywhere, which that of a distribution is not.
  std::mt19937_64 random(seed);
  const bool is_narrow = IsInteger(dtype) && BitWidth(dtype) <= 16;
  const double range = is_narrow ? std::ldexp(1, BitWidth(dtype)) : 2;
  const double lowest = is_narrow && !IsUnsigned(dtype) ? -range / 2 : 0;
  std::vector<double> numbers(count);
  for (double& number : numbers) {
    const double unit = static_cast<double>(random() >> 11U) * 0x1p-53;
    number = IsFloat(dtype) ? (2 * unit - 1) * magnitude : lowest + std::floor(unit * range);
  }
  Tensor tensor = Tensor::FromDoubles(fixed, numbers);
  if (tensor.is_opaque())
    return Unimplemented("there are no seeded values of type ", ToString(type));
  return tensor;
}

Difference Compare(const Tensor& before, const Tensor& after) {
  if (before == after) return {};
  const std::optional<std::vector<double>> wanted = RealNumbers(before);
  const std::optional<std::vector<double>> got = RealNumbers(after);
  if (before.shape() != after.shape() || !wanted || !got) {
    return {Difference::Kind::kLarger, kInfinity, kInfinity};
  }

  Difference difference;
  double largest = 0;
  for (size_t i = 0; i < wanted->size(); ++i) {
    difference.absolute = std::max(difference.absolute, Distance((*wanted)[i], (*got)[i]));
    if (std::isfinite((*wanted)[i])) largest = std::max(largest, std::abs((*wanted)[i]));
  }
  if (difference.absolute == 0) {
    // Wide integers can differ where their doubles do not.
    if (IsFloat(before.dtype()) || !SameElements(before.type(), after.type())) return {};
    difference.absolute = 1;
  }
  difference.relative = largest > 0 ? difference.absolute / largest : kInfinity;
  if (const Quantization* quantization = before.type().quantization()) {
    difference.steps = difference.absolute / std::ranges::min(quantization->scales);
  }
  const bool is_rounding =
      IsFloat(before.dtype()) && difference.relative <= RoundingBound(before.dtype());
  difference.kind = is_rounding ? Difference::Kind::kRounding : Difference::Kind::kLarger;
  return difference;
}

std::string ToString(const Difference& difference) {
  if (difference.kind == Difference::Kind::kNone) return "the same";
  if (std::isinf(difference.absolute)) return "different in shape, text, infinities or NaNs";
  if (difference.steps > 0) {
    const std::string steps = absl::StrFormat("%.3g", difference.steps);
    return Cat("off by ", steps, steps == "1" ? " step" : " steps");
  }
  return absl::StrFormat("off by %.2g (%.2g of the largest value)", difference.absolute,
                         difference.relative);
}

absl::StatusOr<std::vector<OutputDifference>> Compare(const Module& before, const Module& after,
                                                      const CompareOptions& options) {
  const std::vector<const Graph*> old_graphs = ExportedGraphs(before);
  const std::vector<const Graph*> new_graphs = ExportedGraphs(after);
  if (old_graphs.size() != new_graphs.size()) {
    return Invalid(old_graphs.size(), " exported graphs became ", new_graphs.size());
  }
  Comparer comparer(options);
  std::vector<OutputDifference> differences;
  for (size_t i = 0; i < old_graphs.size(); ++i) {
    const Graph& graph = *old_graphs[i];
    if (new_graphs[i]->num_outputs() < graph.num_outputs()) {
      return Invalid(graph.num_outputs(), " outputs became ", new_graphs[i]->num_outputs());
    }
    for (const Output& output : graph.outputs()) {
      differences.push_back(
          {graph.name(), output.name.empty() ? Label(output.value) : output.name});
    }
    for (int run = 0; run < options.runs; ++run) {
      GRAFT_RETURN_IF_ERROR(comparer.RunOnce(graph, *new_graphs[i],
                                             std::span(differences).last(graph.num_outputs())));
    }
  }
  return differences;
}

}  // namespace graft::eval
