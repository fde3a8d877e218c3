// The workloads that are also written for MLIR, in mlir/peer.cc.

#include <string>
#include <thread>
#include <vector>

#include "bench/dialect.h"
#include "bench/heap.h"
#include "benchmark/benchmark.h"
#include "graft/rewrite/benchmark.h"

namespace graft::bench {
namespace {

// Blocks of relu(add(conv(x, const), const)), with a residual sum after every second one.
Module FuseGraph(int64_t blocks) {
  Builder b;
  Value x = b.input();
  Value skip = x;
  for (int64_t i = 0; i < blocks; ++i) {
    const Value conv = b.Op("conv", {x, b.Constant()});
    x = b.Op("relu", {b.Op("add", {conv, b.Constant()})});
    if (i % 2 == 1) skip = x = b.Op("add", {x, skip});
  }
  return b.Finish({x});
}

// relu(add(conv(x, w), b)) -> fused(x, w, b), behind `others` rules that never match.
RuleSet FuseRules(int64_t others) {
  const auto x = wildcard();
  const auto w = is_constant(), b = is_constant();
  const auto relu = is_op("relu"), add = is_op("add");
  std::vector<Rule> rules;
  rules.emplace_back(
      "Fuse", relu(add(is_op("conv")(x, w), b)), [=](const Match& match, Edit& edit) {
        return edit.Replace(match.root(), edit.Op("fused", {match[x], match[w], match[b]}));
      });
  for (int k = 0; k < others; ++k) {
    const std::string other = "other_" + std::to_string(k);
    const auto drop = [=](const Match& match, Edit& edit) {
      return edit.Replace(match.root(), match[x]);
    };
    rules.emplace_back(other, relu(add(is_op(other)(x), b)), drop, RuleOptions{.priority = 1});
  }
  return Compile(std::move(rules));
}

// Blocks of tanh(neg(neg(neg(neg(x))))).
Module CancelGraph(int64_t blocks) {
  Builder b;
  Value x = b.input();
  for (int64_t i = 0; i < blocks; ++i) {
    for (int k = 0; k < 4; ++k) x = b.Op("neg", {x});
    x = b.Op("tanh", {x});
  }
  return b.Finish({x});
}

// neg(neg(x)) -> x
RuleSet CancelRules() {
  const auto x = wildcard();
  const auto neg = is_op("neg");
  return Compile({Rule("Cancel", neg(neg(x)), [=](const Match& match, Edit& edit) {
    return edit.Replace(match.root(), match[x]);
  })});
}

void Fuse(benchmark::State& state, Repeat repeat) {
  BenchmarkRewrite(state, FuseGraph(state.range()), FuseRules(0), {.repeat = repeat});
}
BENCHMARK_CAPTURE(Fuse, once, Repeat::kOnce)->Arg(3'000)->Arg(300'000);
BENCHMARK_CAPTURE(Fuse, stable, Repeat::kUntilStable)->Arg(3'000)->Arg(300'000);

void Cancel(benchmark::State& state, Repeat repeat) {
  BenchmarkRewrite(state, CancelGraph(state.range()), CancelRules(), {.repeat = repeat});
}
BENCHMARK_CAPTURE(Cancel, once, Repeat::kOnce)->Arg(2'000)->Arg(200'000);
BENCHMARK_CAPTURE(Cancel, stable, Repeat::kUntilStable)->Arg(2'000)->Arg(200'000);

void Many(benchmark::State& state) {
  BenchmarkRewrite(state, FuseGraph(3'000), FuseRules(state.range() - 1));
}
BENCHMARK(Many)->Name("Many/once")->Arg(1)->Arg(100)->Arg(1'000);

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
  const RuleSet rules = FuseRules(0);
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
  const int64_t operators = state.range() * kGraphsPerThread * CountOperators(module);
  state.counters["per_operator"] = benchmark::Counter(
      static_cast<double>(operators),
      benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert);
}
BENCHMARK(Threads)->Arg(1)->Arg(2)->UseRealTime()->Iterations(1);

}  // namespace
}  // namespace graft::bench
