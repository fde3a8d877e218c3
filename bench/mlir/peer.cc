// Times the workloads on MLIR, set up to be as fast and as small as it can be: registered
// operators, C++ patterns, no threads, no locations and no verifier. The greedy driver tries to
// fold each operator, which MLIR 19 has no switch for; none of these has a folder.

#include <cstdint>
#include <string>
#include <utility>

#include "bench/heap.h"
#include "bench/mlir/dialect.h"
#include "bench/mlir/workloads.h"
#include "benchmark/benchmark.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Rewrite/PatternApplicator.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace peer {

enum class Driver : uint8_t { kGreedy, kWalk, kPdl };

using Build = Graph (*)(Context& context, int64_t blocks);

void Walk(mlir::ModuleOp graph, const mlir::FrozenRewritePatternSet& patterns) {
  struct Rewriter : mlir::PatternRewriter {
    explicit Rewriter(mlir::MLIRContext* context) : PatternRewriter(context) {}
  } rewriter(graph.getContext());
  mlir::PatternApplicator applicator(patterns);
  applicator.applyDefaultCostModel();
  for (Operation& op : llvm::make_early_inc_range(*graph.getBody())) {
    (void)applicator.matchAndRewrite(&op, rewriter);
  }
}

void AddOthers(Context& context, Driver driver, int64_t others, mlir::RewritePatternSet& set) {
  std::string pdl;
  for (int64_t k = 0; k < others; ++k) {
    const std::string name = "b.other_" + std::to_string(k);
    if (driver == Driver::kPdl) {
      pdl += OtherInPdl(name);
    } else {
      set.add<OtherPattern>(&context, name);
    }
  }
  if (pdl.empty()) return;
  set.add(mlir::PDLPatternModule(mlir::parseSourceString<mlir::ModuleOp>(pdl, &context)));
}

template <typename... Patterns>
void Measure(benchmark::State& state, Driver driver, Build build, int64_t blocks,
             int64_t others = 0) {
  Context context;
  int64_t rewrites = 0;
  mlir::RewritePatternSet set(&context);
  set.add<Patterns...>(&context, rewrites);
  AddOthers(context, driver, others, set);
  const mlir::FrozenRewritePatternSet patterns(std::move(set));

  mlir::GreedyRewriteConfig config;
  config.useTopDownTraversal = true;
  config.maxIterations = 1;
  config.enableRegionSimplification = mlir::GreedySimplifyRegionLevel::Disabled;
  Graph graph;
  double operators = 0;
  while (state.KeepRunning()) {
    state.PauseTiming();
    graph = nullptr;
    // Without this the next graph is scattered over the last one's holes, and MLIR is slower.
    malloc_trim(0);
    graph = build(context, blocks);
    operators = CountOperators(graph);
    rewrites = 0;
    state.ResumeTiming();
    if (driver == Driver::kGreedy) {
      (void)mlir::applyPatternsAndFoldGreedily(graph->getBodyRegion(), patterns, config);
    } else {
      Walk(*graph, patterns);
    }
  }
  state.counters["per_operator"] = benchmark::Counter(
      operators, benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert);
  state.counters["rewrites"] = static_cast<double>(rewrites);
  state.counters["operators_left"] = CountOperators(graph);
  state.counters["fingerprint"] = FingerprintOf(graph);
}

void Fuse(benchmark::State& state, Driver driver) {
  Measure<FusePattern>(state, driver, FuseGraph, state.range());
}
BENCHMARK_CAPTURE(Fuse, walk, Driver::kWalk)->Arg(3'000)->Arg(300'000);
BENCHMARK_CAPTURE(Fuse, greedy, Driver::kGreedy)->Arg(3'000)->Arg(300'000);

void Cancel(benchmark::State& state, Driver driver) {
  Measure<CancelPattern<Neg>>(state, driver, CancelGraph, state.range());
}
BENCHMARK_CAPTURE(Cancel, walk, Driver::kWalk)->Arg(2'000)->Arg(200'000);
BENCHMARK_CAPTURE(Cancel, greedy, Driver::kGreedy)->Arg(2'000)->Arg(200'000);

void Activate(benchmark::State& state, Driver driver) {
  Measure<ActivatePattern<Relu>, ActivatePattern<Relu6>>(state, driver, ActivateGraph,
                                                         state.range());
}
BENCHMARK_CAPTURE(Activate, walk, Driver::kWalk)->Arg(4'000);
BENCHMARK_CAPTURE(Activate, greedy, Driver::kGreedy)->Arg(4'000);

void Lower(benchmark::State& state, Driver driver) {
  Measure<LowerPattern>(state, driver, LowerGraph, state.range());
}
BENCHMARK_CAPTURE(Lower, walk, Driver::kWalk)->Arg(5'000);
BENCHMARK_CAPTURE(Lower, greedy, Driver::kGreedy)->Arg(5'000);

void Hoist(benchmark::State& state, Driver driver) {
  Measure<HoistPattern, CancelPattern<Transpose>>(state, driver, HoistGraph, state.range());
}
BENCHMARK_CAPTURE(Hoist, greedy, Driver::kGreedy)->Arg(2'000);

void Many(benchmark::State& state, Driver driver) {
  Measure<FusePattern>(state, driver, FuseGraph, 3'000, state.range() - 1);
}
BENCHMARK_CAPTURE(Many, walk, Driver::kWalk)->Arg(100)->Arg(1'000);
BENCHMARK_CAPTURE(Many, pdl, Driver::kPdl)->Arg(100)->Arg(1'000);

void Heap(benchmark::State& state) {
  Context context;
  while (state.KeepRunning()) {
    const double before = graft::bench::HeapBytes();
    const Graph graph = FuseGraph(context, state.range());
    state.counters["bytes_per_operator"] =
        (graft::bench::HeapBytes() - before) / CountOperators(graph);
  }
}
BENCHMARK(Heap)->Arg(300'000)->Iterations(1);

}  // namespace peer
