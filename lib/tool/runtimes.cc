#include "lib/tool/runtimes.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "graft/ir/status.h"
#include "graft/ir/text.h"
#include "lib/support/strings.h"
#include "lib/tool/built_in.h"
#include "tool/runner.h"

namespace graft::tool {
namespace {

// The runner's exit statuses.
constexpr int kNotInstalled = 3;
constexpr int kWrongInputs = 4;

constexpr std::chrono::seconds kTimeLimit(60);

struct NamedTensor {
  std::string name;
  Tensor tensor;
};
using Outputs = std::vector<NamedTensor>;

std::string LastLine(const std::string& output) {
  const absl::string_view text = absl::StripAsciiWhitespace(output);
  return std::string(text.substr(text.rfind('\n') + 1));
}

absl::StatusOr<Outputs> LoadOutputs(const std::string& folder) {
  GRAFT_ASSIGN_OR_RETURN(const FileContents list, LoadFile(folder + "/outputs.graft"));
  const Registry registry;
  GRAFT_ASSIGN_OR_RETURN(const Module module, ParseText(registry, list.text()));
  Outputs outputs;
  for (const Attr& entry : module.attrs()["outputs"].as_list()) {
    const std::vector<Attr> fields = entry.as_list();
    GRAFT_ASSIGN_OR_RETURN(const FileContents data, LoadFile(Cat(folder, "/", outputs.size())));
    outputs.push_back({std::string(fields.front().as_string()),
                       Tensor::Copy(fields.back().as_type(), data.bytes)});
  }
  return outputs;
}

// Leaves the results in `folder`/`name`. kAborted means that the runtime refused it, or crashed.
absl::StatusOr<Outputs> Run(const std::string& folder, const std::string& name,
                            const std::string& model, const std::string& kernels,
                            const RuntimeJob& job) {
  const std::string results = Cat(folder, "/", name);
  std::vector<std::string> command = {"python3",
                                      folder + "/runner.py",
                                      model,
                                      kernels,
                                      job.flags.verify ? "3" : "1",
                                      results,
                                      job.flags.verify_inputs,
                                      job.flags.compare.empty() ? "names" : "positions"};
  for (int i = 0; i < job.before.module.num_graphs() && kernels != "onnx"; ++i) {
    for (const Value input : job.before.module.graph(i).inputs()) {
      if (input.annotations().Find(kDefaultValue)) command.emplace_back(input.name());
    }
  }
  const absl::StatusOr<ProcessResult> ended = RunProcess(std::move(command), kTimeLimit);
  if (absl::IsDeadlineExceeded(ended.status())) return absl::AbortedError(ended.status().message());
  GRAFT_ASSIGN_OR_RETURN(const ProcessResult result, ended);
  if (result.exit_status == kNotInstalled) return absl::NotFoundError(LastLine(result.output));
  if (result.exit_status == kWrongInputs) {
    return Invalid("--verify-inputs ", job.flags.verify_inputs, ": ", LastLine(result.output));
  }
  if (result.signal != 0) {
    return absl::AbortedError(Cat("the runtime crashed with signal ", result.signal));
  }
  if (result.exit_status != 0) return absl::AbortedError(LastLine(result.output));
  return LoadOutputs(results);
}

// An output occurs once per run. The worst run counts.
absl::StatusOr<std::vector<eval::OutputDifference>> Compare(const Outputs& before,
                                                            const Outputs& after) {
  std::multimap<std::string_view, const Tensor*> unmatched;
  for (const auto& [name, tensor] : after) unmatched.emplace(name, &tensor);
  std::vector<eval::OutputDifference> differences;
  std::map<std::string_view, size_t> positions;
  for (const auto& [name, tensor] : before) {
    const auto match = unmatched.lower_bound(name);
    if (match == unmatched.end() || match->first != name) {
      return absl::AbortedError(Cat("it lacks ", name));
    }
    const eval::Difference now = eval::Compare(tensor, *match->second);
    unmatched.erase(match);
    const auto [position, is_new] = positions.emplace(name, differences.size());
    if (is_new) differences.push_back({.output = name});
    eval::Difference& worst = differences[position->second].worst;
    worst = {std::max(worst.kind, now.kind), std::max(worst.absolute, now.absolute),
             std::max(worst.relative, now.relative), std::max(worst.steps, now.steps)};
  }
  return differences;
}

}  // namespace

absl::StatusOr<std::vector<eval::OutputDifference>> RunOnRuntime(const RuntimeJob& job) {
  const DeferredTermination until_the_folder_is_gone;
  GRAFT_ASSIGN_OR_RETURN(const auto folder, MakeTemporaryDirectory());
  GRAFT_RETURN_IF_ERROR(SaveFile(*folder + "/runner.py", SourceOf(kRunner)));
  const std::string ending = "." + job.after.dialect(), result = Cat(*folder, "/after", ending);
  const std::string first =
      job.before.path.empty() ? Cat(*folder, "/before", ending) : job.before.path;
  GRAFT_RETURN_IF_ERROR(SaveForRuntimes(job.after, result));
  absl::Status original;
  // Only XNNPACK has some custom operators, but it would hide faults that other kernels show.
  std::vector<std::string> kernel_sets = {"builtin", "xnnpack"};
  if (job.runtime == Interpreter::kMicro) kernel_sets = {"micro"};
  if (job.runtime == Interpreter::kOnnxRuntime) kernel_sets = {"onnx"};
  for (const std::string& kernels : kernel_sets) {
    const auto start = std::chrono::steady_clock::now();
    // The result goes first, as it may have fixed the shapes of the inputs.
    const absl::StatusOr<Outputs> after = Run(*folder, "after", result, kernels, job);
    if (after.ok() && !job.flags.verify) return std::vector<eval::OutputDifference>();
    if (!after.ok() && !absl::IsAborted(after.status())) return after.status();
    if (original.ok() && job.before.path.empty()) {
      GRAFT_RETURN_IF_ERROR(job.before.file ? SaveFile(first, job.before.file)
                                            : SaveForRuntimes(job.before.module, first));
    }
    const absl::StatusOr<Outputs> before = Run(*folder, "before", first, kernels, job);
    if (before.ok()) return after.ok() ? Compare(*before, *after) : after.status();
    if (!absl::IsAborted(before.status())) return before.status();
    original.Update(before.status());
    if (std::chrono::steady_clock::now() - start > kTimeLimit) break;
  }
  return absl::FailedPreconditionError(original.message());
}

}  // namespace graft::tool
