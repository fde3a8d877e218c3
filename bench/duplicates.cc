// Many constants of one size, which tempt a pass into comparing each with every other.

#include <cstdlib>
#include <vector>

#include "bench/dialect.h"
#include "benchmark/benchmark.h"
#include "graft/patterns/passes.h"
#include "graft/rewrite/benchmark.h"

namespace graft::bench {
namespace {

// Each value occurs twice, and constants differ only in one element in their middle.
void EqualSizedConstants(benchmark::State& state) {
  Module module(Ops());
  Graph& graph = module.AddGraph();
  Value sum = graph.AddInput(Type(DType::kFloat32, {64}));
  for (int64_t i = 0; i < state.range(); ++i) {
    std::vector<float> elements(64);
    elements[31] = static_cast<float>(i % (state.range() / 2));
    sum = OrExit(graph.AddNode("add", {sum, graph.AddConstant(Tensor::Of({64}, elements))}));
  }
  graph.AddOutput(sum);

  PassRegistry passes;
  if (!patterns::RegisterPasses(passes).ok()) std::exit(1);
  const Stage& stage = OrExit(passes.Find("RemoveDuplicateConstants"))->stages.at(0);
  BenchmarkRewrite(state, module, Compile(stage.rules), {stage.reuse, stage.order, stage.repeat});
}
BENCHMARK(EqualSizedConstants)->Name("Hard/EqualSizedConstants")->Arg(10'000)->Arg(100'000);

}  // namespace
}  // namespace graft::bench
