#include "lib/tool/check.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "graft/eval/compare.h"
#include "lib/support/strings.h"
#include "lib/tool/built_in.h"
#include "lib/tool/runtimes.h"

namespace graft::tool {
namespace {

using Differences = absl::StatusOr<std::vector<eval::OutputDifference>>;

std::pair<const char*, const char*> NameAndPackage(Interpreter runtime) {
  if (runtime == Interpreter::kMicro) return {"TFLite Micro", "tflite-micro"};
  if (runtime == Interpreter::kOnnxRuntime) return {"ONNX Runtime", "onnxruntime"};
  return {"LiteRT", "ai-edge-litert"};
}

bool HasLossyRewrites(const PipelineReport& report) {
  return std::ranges::any_of(report.passes, [](const PassReport& pass) {
    return std::ranges::count(pass.report.rules, Exactness::kLossy, &RuleReport::exactness) > 0;
  });
}

// A rewrite that does this states that it changes the interface, and need not keep the numbers.
bool RetypesInterface(const Graph& before, const Graph& after) {
  for (int i = 0; i < before.num_inputs() && before.num_inputs() == after.num_inputs(); ++i) {
    if (before.input(i).dtype() != after.input(i).dtype()) return true;
  }
  for (int i = 0; i < std::min(before.num_outputs(), after.num_outputs()); ++i) {
    if (before.output(i).value.dtype() != after.output(i).value.dtype()) return true;
  }
  return false;
}

Differences RunOnEvaluator(const Module& before, const Module& after, bool compare) {
  // About a minute for each run.
  Differences differences =
      eval::Compare(before, after, {.runs = compare ? 3 : 1, .limits = {.max_work = 1e11}});
  if (!differences.ok()) {
    const absl::Status& error = differences.status();
    const bool is_blamed = !absl::IsFailedPrecondition(error) && !absl::IsUnimplemented(error);
    return is_blamed ? absl::AbortedError(error.message()) : error;
  }
  for (eval::OutputDifference& entry : *differences) {
    entry.output = Cat(entry.graph.empty() ? "" : entry.graph + ", ", "output ", entry.output);
  }
  return differences;
}

absl::Status NotChecked(const std::string& message, const Flags& flags, Console& console) {
  if (flags.verify_strict) return absl::AbortedError(Cat(message, " (--verify-strict)"));
  console.Warn(message);
  return absl::OkStatus();
}

// Nothing if the flags set no bound for such an output.
std::optional<bool> IsWithinBounds(const eval::Difference& difference, const Flags& flags) {
  constexpr double kSlack = 1e-3;  // Steps are computed from float32 numbers.
  if (difference.kind == eval::Difference::Kind::kNone) return true;
  if (std::isinf(difference.absolute) && (flags.verify_steps || flags.verify_tolerance))
    return false;
  if (difference.steps > 0 && flags.verify_steps)
    return difference.steps <= *flags.verify_steps + kSlack;
  if (flags.verify_tolerance) return difference.relative <= *flags.verify_tolerance;
  // A bound in steps says nothing of floats, but whoever gave it wants no garbage to pass.
  if (flags.verify_steps) return difference.kind != eval::Difference::Kind::kLarger;
  return std::nullopt;
}

absl::Status Judge(const std::vector<eval::OutputDifference>& differences, bool may_differ,
                   const std::string& interpreter, const Flags& flags, Console& console) {
  std::string text = Cat("compared before and after on ", interpreter, ":\n");
  const bool has_rules = flags.compare.empty() && !flags.verify_each;
  absl::Status status;
  bool is_unbounded = false;
  for (const auto& [graph, output, worst] : differences) {
    Append(text, "  ", Printable(output), ": ", ToString(worst), "\n");
    const std::optional<bool> is_within = IsWithinBounds(worst, flags);
    if (is_within.value_or(worst.kind != eval::Difference::Kind::kLarger)) continue;
    if (!is_within && may_differ) {
      is_unbounded = true;
      continue;
    }
    const bool lacks_bound = flags.verify_steps && !flags.verify_tolerance && worst.steps == 0;
    status.Update(absl::AbortedError(
        Cat("the result computes something else: ", output, " is ", ToString(worst),
            lacks_bound                ? "; it is not quantized, so its bound is --verify-tolerance"
            : has_rules && !may_differ ? "; --verify-each looks for the rule"
                                       : "")));
  }
  console.Print(text);
  if (!status.ok() || !is_unbounded) return status;
  return NotChecked(
      "the outputs differ by more than rounding, which the lossy passes that ran allow; "
      "--verify-steps and --verify-tolerance set bounds",
      flags, console);
}

}  // namespace

absl::Status CheckResult(const Original& original, const Module& after,
                         const PipelineReport& report, const Flags& flags, Console& console) {
  const Module& before = original.module;
  const std::vector<Interpreter> runtimes = RuntimesFor(before);
  const bool is_named = flags.interpreter != Interpreter::kBest;
  const Interpreter runtime = is_named           ? flags.interpreter
                              : runtimes.empty() ? Interpreter::kLiteRt
                                                 : runtimes.front();
  const auto [name, package] = NameAndPackage(runtime);
  std::string interpreter = name;
  Differences differences = absl::NotFoundError(
      Cat("it runs only ", runtime == Interpreter::kOnnxRuntime ? "ONNX" : "TFLite", " models"));
  const bool tries_runtime =
      std::ranges::count(runtimes, runtime) > 0 && RuntimesFor(after) == runtimes;
  if (tries_runtime) differences = RunOnRuntime({runtime, original, after, flags});
  if (absl::IsNotFound(differences.status())) {
    if (runtime != Interpreter::kBuiltin && (is_named || !flags.verify_inputs.empty())) {
      return Invalid(name, " cannot be used: ", differences.status().message(),
                     tries_runtime ? Cat("; `pip install ", package, "` installs it") : "");
    }
    interpreter =
        Cat("the builtin interpreter", tries_runtime ? Cat(" (", name, " is not installed)") : "");
    differences = RunOnEvaluator(before, after, flags.verify);
  }

  const absl::Status& error = differences.status();
  if (absl::IsFailedPrecondition(error) || absl::IsUnimplemented(error)) {
    return NotChecked(
        Cat("the result was not checked: ",
            absl::IsUnimplemented(error) ? "it cannot be run" : "the original model does not run",
            " on ", interpreter, ": ", error.message()),
        flags, console);
  }
  if (absl::IsAborted(error)) {
    return Within(error, "the result fails on ", interpreter, ", where the original runs");
  }
  if (!error.ok()) return error;
  if (flags.run_after_optimize) console.Print(Cat("the result ran on ", interpreter, "\n"));
  if (!flags.verify) return absl::OkStatus();
  const bool may_differ =
      HasLossyRewrites(report) || (flags.compare.empty() && after.num_graphs() > 0 &&
                                   RetypesInterface(before.graph(0), after.graph(0)));
  return Judge(*differences, may_differ, interpreter, flags, console);
}

}  // namespace graft::tool
