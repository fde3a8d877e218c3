// Times the workloads that versus.py compares with MLIR.

#include <cstdint>
#include <optional>
#include <thread>
#include <vector>

#include "bench/dialect.h"
#include "bench/heap.h"
#include "bench/workloads.h"
#include "benchmark/benchmark.h"
#include "graft/rewrite/benchmark.h"

namespace graft::bench {
namespace {

benchmark::Counter PerOperator(int64_t operators) {
  return {static_cast<double>(operators),
          benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

void Measure(benchmark::State& state, Module module, const RuleSet& rules, Repeat repeat) {
  BenchmarkRewrite(state, module, rules, {.repeat = repeat});
  OrExit(Rewrite(module, rules, {.repeat = repeat}));
  state.counters["fingerprint"] = FingerprintOf(module.graph(0));
}

#define GRAFT_WORKLOAD(Name)                                           \
  void Name(benchmark::State& state, Repeat repeat) {                  \
    Measure(state, Name##Graph(state.range()), Name##Rules(), repeat); \
  }

GRAFT_WORKLOAD(Fuse)
BENCHMARK_CAPTURE(Fuse, once, Repeat::kOnce)->Arg(3'000)->Arg(300'000);
BENCHMARK_CAPTURE(Fuse, stable, Repeat::kUntilStable)->Arg(3'000)->Arg(300'000);

GRAFT_WORKLOAD(Cancel)
BENCHMARK_CAPTURE(Cancel, once, Repeat::kOnce)->Arg(2'000)->Arg(200'000);
BENCHMARK_CAPTURE(Cancel, stable, Repeat::kUntilStable)->Arg(2'000)->Arg(200'000);

GRAFT_WORKLOAD(Activate)
BENCHMARK_CAPTURE(Activate, once, Repeat::kOnce)->Arg(4'000);
BENCHMARK_CAPTURE(Activate, stable, Repeat::kUntilStable)->Arg(4'000);

GRAFT_WORKLOAD(Lower)
BENCHMARK_CAPTURE(Lower, once, Repeat::kOnce)->Arg(5'000);
BENCHMARK_CAPTURE(Lower, stable, Repeat::kUntilStable)->Arg(5'000);

GRAFT_WORKLOAD(Hoist)
BENCHMARK_CAPTURE(Hoist, stable, Repeat::kUntilStable)->Arg(2'000);

void Many(benchmark::State& state) {
  Measure(state, FuseGraph(3'000), FuseRulesBehind(state.range() - 1), Repeat::kOnce);
}
BENCHMARK(Many)->Name("Many/once")->Arg(1)->Arg(100)->Arg(1'000);

// `FuseGraph` as a host builds it that looks operators up once and knows its size.
Module PreparedFuseGraph(int64_t blocks) {
  Builder b;
  b.graph().Reserve(blocks * 6, blocks * 6);
  const Prototype conv = b.Prepare("conv"), add = b.Prepare("add"), relu = b.Prepare("relu");
  return BuildFuseGraph(b, blocks, conv, add, relu);
}

// What a toolchain with an IR of its own pays: it builds the graph, rewrites it, and reads it back.
void RoundTrip(benchmark::State& state, Module (*build)(int64_t blocks)) {
  const RuleSet rules = FuseRules();
  const int64_t operators = CountOperators(build(state.range()));
  std::optional<Module> module;
  while (state.KeepRunning()) {
    state.PauseTiming();
    module.reset();
    state.ResumeTiming();
    module = build(state.range());
    state.counters["rewrites"] = static_cast<double>(OrExit(Rewrite(*module, rules)).commits);
    size_t read = 0;
    for (const Node node : module->graph(0).operators()) {
      read += node.op().name.size();
      for (const Value operand : node.operands()) read += operand.id();
    }
    benchmark::DoNotOptimize(read);
  }
  if (!module) return;
  state.counters["per_operator"] = PerOperator(operators);
  state.counters["operators_left"] = static_cast<double>(CountOperators(*module));
  state.counters["fingerprint"] = FingerprintOf(module->graph(0));
}
BENCHMARK_CAPTURE(RoundTrip, by_name, FuseGraph)->Arg(3'000)->Arg(300'000);
BENCHMARK_CAPTURE(RoundTrip, prepared, PreparedFuseGraph)->Arg(3'000)->Arg(300'000);

void Heap(benchmark::State& state) {
  Ops();
  while (state.KeepRunning()) {
    const double before = HeapBytes();
    const Module module = FuseGraph(state.range());
    state.counters["bytes_per_operator"] =
        (HeapBytes() - before) / static_cast<double>(CountOperators(module));
  }
}
BENCHMARK(Heap)->Arg(300'000)->Iterations(1);

// Each thread rewrites graphs of its own with the one rule set.
void Threads(benchmark::State& state) {
  constexpr int kGraphsPerThread = 20;
  const Module module = FuseGraph(3'000);
  const RuleSet rules = FuseRules();
  std::vector<std::vector<Module>> work(state.range());
  while (state.KeepRunning()) {
    state.PauseTiming();
    for (std::vector<Module>& graphs : work) {
      graphs.clear();
      for (int i = 0; i < kGraphsPerThread; ++i) graphs.push_back(FuseGraph(3'000));
    }
    state.ResumeTiming();
    std::vector<std::jthread> threads;
    threads.reserve(work.size());
    for (std::vector<Module>& graphs : work) {
      threads.emplace_back([&] {
        for (Module& graph : graphs) OrExit(Rewrite(graph, rules));
      });
    }
  }
  state.counters["per_operator"] =
      PerOperator(state.range() * kGraphsPerThread * CountOperators(module));
}
BENCHMARK(Threads)->Arg(1)->Arg(2)->UseRealTime()->Iterations(1);

}  // namespace
}  // namespace graft::bench
