#include "lib/tool/check.h"

#include <algorithm>
#include <string>
#include <vector>

#include "graft/eval/compare.h"
#include "graft/tflite/tflite.h"
#include "lib/support/strings.h"
#include "lib/tool/litert.h"

namespace graft::tool {
namespace {

using Differences = absl::StatusOr<std::vector<eval::OutputDifference>>;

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
  Differences differences = eval::Compare(before, after, {.runs = compare ? 3 : 1});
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

absl::Status Judge(const std::vector<eval::OutputDifference>& differences, bool may_differ,
                   const std::string& interpreter, Console& console) {
  std::string text = Cat("compared before and after on ", interpreter, ":\n");
  absl::Status status;
  for (const auto& [graph, output, worst] : differences) {
    Append(text, "  ", Printable(output), ": ", ToString(worst), "\n");
    if (worst.kind != eval::Difference::Kind::kLarger) continue;
    status.Update(absl::AbortedError(Cat("the result computes something else: ", output, " is ",
                                         ToString(worst), "; --verify-each looks for the rule")));
  }
  console.Print(text);
  if (status.ok() || !may_differ) return status;
  console.Warn("the outputs differ by more than rounding, which the lossy passes that ran allow");
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckResult(const Module& before, const ByteSource& original, const Module& after,
                         const PipelineReport& report, const Flags& flags, Console& console) {
  std::string interpreter = "LiteRT";
  Differences differences = absl::NotFoundError("it runs only TFLite models");
  const bool tries_litert =
      flags.interpreter != Interpreter::kBuiltin && before.dialect() == tflite::kDialect;
  if (tries_litert) differences = RunOnLiteRt({before, original, after, flags.verify});
  if (absl::IsNotFound(differences.status())) {
    if (flags.interpreter == Interpreter::kLiteRt) {
      return Invalid("LiteRT cannot be used: ", differences.status().message(),
                     tries_litert ? "; `pip install ai-edge-litert` installs it" : "");
    }
    interpreter = Cat("the builtin interpreter", tries_litert ? " (LiteRT is not installed)" : "");
    differences = RunOnEvaluator(before, after, flags.verify);
  }

  const absl::Status& error = differences.status();
  if (absl::IsFailedPrecondition(error) || absl::IsUnimplemented(error)) {
    console.Warn(
        Cat("the result was not checked: ",
            absl::IsUnimplemented(error) ? "it cannot be run" : "the original model does not run",
            " on ", interpreter, ": ", error.message()));
    return absl::OkStatus();
  }
  if (absl::IsAborted(error)) {
    return Within(error, "the result fails on ", interpreter, ", where the original runs");
  }
  if (!error.ok()) return error;
  if (flags.run_after_optimize) console.Print(Cat("the result ran on ", interpreter, "\n"));
  if (!flags.verify) return absl::OkStatus();
  const bool may_differ =
      HasLossyRewrites(report) ||
      (after.num_graphs() > 0 && RetypesInterface(before.graph(0), after.graph(0)));
  return Judge(*differences, may_differ, interpreter, console);
}

}  // namespace graft::tool
