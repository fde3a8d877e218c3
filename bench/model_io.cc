// Reading and writing .tflite files in memory, by the number of operators.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "benchmark/benchmark.h"
#include "graft/tflite/tflite.h"

namespace graft {
namespace {

// Layers as a converter leaves them: named tensors, weights of their own, and options.
Module Layers(const Registry& registry, int64_t operators) {
  Module module(registry, std::string(tflite::kDialect));
  Graph& graph = module.AddGraph("main");
  const Type type(DType::kFloat32, {kDynamic, 8});
  Value x = graph.AddInput(type, "x");
  for (int64_t i = 0; i < operators / 2; ++i) {
    const std::string scope = absl::StrCat("model/layer_", i);
    const Value weights = graph.AddConstant(
        Tensor::Of({8, 8}, std::vector<float>(64, static_cast<float>(i))), scope + "/kernel");
    const Value dense = graph.AddNode("tfl.fully_connected", {x, weights, Value()},
                                      {{"fused_activation_function", "RELU"}}, std::span(&type, 1));
    graph.SetName(dense, scope + "/MatMul");
    x = graph.AddNode("tfl.add", {x, dense}, {}, std::span(&type, 1));
    graph.SetName(x, scope + "/add");
  }
  graph.AddOutput(x);
  return module;
}

// Times `step` on a module and on its file.
template <typename Step>
void Measure(benchmark::State& state, Step step) {
  Registry registry;
  absl::Status status = tflite::RegisterOps(registry);
  const Module module = Layers(registry, state.range(0));
  const absl::StatusOr<std::string> file = tflite::Write(module);
  status.Update(file.status());
  while (status.ok() && state.KeepRunning()) status = step(module, *file);
  if (!status.ok()) state.SkipWithError(status.ToString().c_str());
  state.counters["per_operator"] = benchmark::Counter(
      static_cast<double>(state.range(0)),
      benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert);
}

void Read(benchmark::State& state) {
  Measure(state, [](const Module& module, const std::string& file) {
    return tflite::Read(module.registry(), std::as_bytes(std::span(file))).status();
  });
}

void Write(benchmark::State& state) {
  Measure(state, [](const Module& module, const std::string& /*file*/) {
    return tflite::Write(module).status();
  });
}

BENCHMARK(Read)->Arg(10'000)->Arg(100'000)->Arg(1'000'000)->Unit(benchmark::kMillisecond);
BENCHMARK(Write)->Arg(10'000)->Arg(100'000)->Arg(1'000'000)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace graft
