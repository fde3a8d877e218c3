// Graphs and patterns that tempt a rewriter into quadratic time. Each runs at two sizes, and its
// time per operator should be about the same at both.

#include <vector>

#include "bench/dialect.h"
#include "benchmark/benchmark.h"
#include "graft/rewrite/benchmark.h"

namespace graft::bench {
namespace {

// Generic, as the parameter's type is named differently from one Google Benchmark to the next.
constexpr auto kTwoSizes = [](auto* benchmark) { benchmark->Arg(10'000)->Arg(100'000); };

RewriteOptions Stable() { return {.repeat = Repeat::kUntilStable}; }

// Replaces the root by `op` of what `x` binds.
Rule Collapse(const char* name, const Pattern& pattern, const char* op, const Pattern& x) {
  return {name, pattern, [=](const Match& match, Edit& edit) {
            return edit.Replace(match.root(), edit.Op(op, {match[x]}));
          }};
}

// concat(relu(hub), relu(hub), ...)
Module Fan(int64_t width) {
  Builder b;
  const Value hub = b.Op("neg", {b.input()});
  std::vector<Value> branches(width);
  for (Value& branch : branches) branch = b.Op("relu", {hub});
  return b.Finish({b.Op("concat", branches)});
}

void ManyUsers(benchmark::State& state) {
  const auto x = wildcard();
  const auto relu = is_op("relu"), neg = is_op("neg");
  const RuleSet rules = Compile({Collapse("Private", relu(neg(x)), "tanh", x),
                                 Collapse("Shared", relu(neg(x).shared()), "tanh", x)});
  BenchmarkRewrite(state, Fan(state.range()), rules, Stable());
}
BENCHMARK(ManyUsers)->Name("Hard/ManyUsers")->Apply(kTwoSizes);

void ManyOperands(benchmark::State& state) {
  const auto x = wildcard();
  const auto pattern = is_op("concat")(variadic(is_op("relu")(x)));
  const Rule hoist("Hoist", pattern, [=](const Match& match, Edit& edit) {
    return edit.Replace(match.root(), edit.Op("relu", {edit.Op("concat", match.all(x))}));
  });
  BenchmarkRewrite(state, Fan(state.range()), Compile({hoist}), Stable());
}
BENCHMARK(ManyOperands)->Name("Hard/ManyOperands")->Apply(kTwoSizes);

// Each rewrite enables one upstream of it, against the direction of the sweep.
void Cascade(benchmark::State& state) {
  Builder b;
  Value last = b.input();
  for (int64_t i = 0; i < state.range(); ++i) last = b.Op("neg", {last});
  const auto x = wildcard();
  const RuleSet rules = Compile({Collapse("Absorb", is_op("tanh")(is_op("neg")(x)), "tanh", x)});
  BenchmarkRewrite(state, b.Finish({b.Op("tanh", {last})}), rules, Stable());
}
BENCHMARK(Cascade)->Name("Hard/Cascade")->Apply(kTwoSizes);

// One region in which diamonds nest, and the number of routes doubles at each level.
void NestedDiamonds(benchmark::State& state) {
  Builder b;
  std::vector<Value> forks = {b.Op("conv", {b.input(), b.Constant()})};
  for (int64_t i = 0; i < state.range() / 4; ++i) {
    forks.push_back(b.Op("add", {b.Op("relu", {forks.back()}), b.Op("neg", {forks.back()})}));
  }
  Value join = forks.back();
  for (auto fork = forks.rbegin(); fork != forks.rend(); ++fork) join = b.Op("add", {join, *fork});
  const auto x = wildcard();
  const auto region =
      dominates(is_op("conv")(x, wildcard()), is_op(Trait::kElementwise), is_op("tanh"));
  BenchmarkRewrite(state, b.Finish({b.Op("tanh", {join})}),
                   Compile({Collapse("Region", region, "relu", x)}));
}
BENCHMARK(NestedDiamonds)->Name("Hard/NestedDiamonds")->Apply(kTwoSizes);

// A pattern of 16 commutative nodes, on a graph in which every second one is swapped.
void Commutative(benchmark::State& state) {
  Builder b;
  Value sum = b.input();
  for (int64_t i = 0; i < state.range(); ++i) {
    sum = i % 2 == 0 ? b.Op("add", {sum, b.Constant()}) : b.Op("add", {b.Constant(), sum});
  }
  const auto x = wildcard();
  ValuePattern pattern = x;
  for (int i = 0; i < 16; ++i) pattern = is_op("add")(pattern, is_constant());
  BenchmarkRewrite(state, b.Finish({sum}), Compile({Collapse("Sum", pattern, "relu", x)}));
}
BENCHMARK(Commutative)->Name("Hard/Commutative")->Apply(kTwoSizes);

void WildcardRoots(benchmark::State& state) {
  const auto is_relu = [](Node node) { return node.is("relu"); };
  const Rule rule("Any", wildcard().where("a relu", is_relu), [](const Match& match, Edit& edit) {
    return edit.Replace(match.root(), match.root().operand(0));
  });
  BenchmarkRewrite(state, Fan(state.range()), Compile({rule}), Stable());
}
BENCHMARK(WildcardRoots)->Name("Hard/WildcardRoots")->Apply(kTwoSizes);

void ManyPartitions(benchmark::State& state) {
  Builder b;
  Value x = b.input();
  for (int64_t i = 0; i < state.range() / 2; ++i)
    x = b.Op("relu", {b.Op("conv", {x, b.Constant()})});
  const auto call = [](Outline outline, Edit& edit) {
    return edit.Op("call", outline.operands, {{"callee", edit.AddGraph(std::move(outline.body))}},
                   outline.results);
  };
  const Rule rule = PartitionRule(is_op("relu")(is_op("conv")), {"block", call});
  BenchmarkRewrite(state, b.Finish({x}), Compile({rule}), RewriteOptions::Relay());
}
BENCHMARK(ManyPartitions)->Name("Hard/ManyPartitions")->Apply(kTwoSizes);

}  // namespace
}  // namespace graft::bench
