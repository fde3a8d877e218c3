// Measures a rule set of one's own on a model of one's own.
//
// Usage: own_benchmark MODEL.tflite [Google Benchmark's flags]

#include <iostream>

#include "benchmark/benchmark.h"
#include "graft/graft.h"
#include "graft/rewrite/benchmark.h"
#include "graft/tflite/tflite.h"

namespace graft {
namespace {

// tanh(relu(x)) -> relu(tanh(x))
Rule MoveReluDown() {
  auto x = wildcard().has_dtype(DType::kFloat32);
  auto relu = is_op("tfl.relu")(x);
  return Rule("MoveReluDown", is_op("tfl.tanh")(relu), [=](const Match& match, Edit& edit) {
    return edit.Replace(match.root(), edit.Op("tfl.relu", {edit.Op("tfl.tanh", {match[x]})}));
  });
}

absl::Status Run(const char* path) {
  Registry registry;
  GRAFT_RETURN_IF_ERROR(tflite::RegisterOps(registry));
  GRAFT_ASSIGN_OR_RETURN(const Module module, tflite::ReadFile(registry, path));
  GRAFT_ASSIGN_OR_RETURN(const RuleSet rules, RuleSet::Compile(registry, {MoveReluDown()}));
  benchmark::RegisterBenchmark(
      "MoveReluDown", [&](benchmark::State& state) { BenchmarkRewrite(state, module, rules); });
  benchmark::RunSpecifiedBenchmarks();
  return absl::OkStatus();
}

}  // namespace
}  // namespace graft

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const absl::Status status = argc == 2
                                  ? graft::Run(argv[1])
                                  : absl::InvalidArgumentError("usage: own_benchmark MODEL.tflite");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
