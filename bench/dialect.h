// The operators that the rewriter's benchmarks use, and a builder for their graphs.

#ifndef GRAFT_BENCH_DIALECT_H_
#define GRAFT_BENCH_DIALECT_H_

#include <cstdlib>
#include <iostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graft/graft.h"

namespace graft::bench {

inline constexpr int kOtherOps = 999;

template <typename T>
T OrExit(absl::StatusOr<T> result) {
  if (result.ok()) return *std::move(result);
  std::cerr << result.status() << "\n";
  std::exit(1);
}

inline const Registry& Ops() {
  static const Registry kRegistry = [] {
    Registry registry;
    const auto add = [&](std::string name, int min, int max, Trait traits = Trait::kNone) {
      registry.Register({std::move(name), min, max, Trait::kPure | traits, {}, SameTypeAsOperand})
          .IgnoreError();
    };
    for (const char* name : {"relu", "relu6", "swish", "neg", "tanh"}) {
      add(name, 1, 1, Trait::kElementwise);
    }
    for (const char* name : {"add", "mul"}) {
      add(name, 2, 2, Trait::kElementwise | Trait::kCommutative);
    }
    for (const char* name : {"reshape", "transpose"}) add(name, 1, 1, Trait::kMovesData);
    add("conv", 2, 2);
    add("fused", 3, 3);
    add("concat", 1, OpDef::kAnyNumber);
    for (int k = 0; k < kOtherOps; ++k) add("other_" + std::to_string(k), 1, 1);
    registry
        .Register({.name = "call",
                   .traits = Trait::kRunsGraphs | Trait::kCall,
                   .graph_attrs = {"callee"}})
        .IgnoreError();
    return registry;
  }();
  return kRegistry;
}

// Gives every value the type f32[1,8,8,16], and every node a span of its own.
class Builder {
 public:
  Graph& graph() { return graph_; }
  Value input() const { return input_; }
  Value Constant() { return Placed(graph_.AddConstant(weights_).node()); }
  Value Op(std::string_view name, ValueSpan operands) {
    return Placed(graph_.AddNode(name, operands, {}, std::span(&type_, 1)));
  }
  Prototype Prepare(std::string_view name) {
    return graph_.MakePrototype(name, {}, std::span(&type_, 1));
  }
  Value Op(const Prototype& op, ValueSpan operands) { return Placed(graph_.AddNode(op, operands)); }
  Module Finish(ValueSpan outputs) {
    for (const Value output : outputs) graph_.AddOutput(output);
    return std::move(module_);
  }

 private:
  Value Placed(Node node) {
    span_.last.line = ++span_.first.line;
    graph_.SetSpan(node, span_);
    return node;
  }

  Type type_{DType::kFloat32, {1, 8, 8, 16}};
  Tensor weights_ = Tensor::Adopt(type_, std::vector<float>(1024));
  Module module_{Ops()};
  Graph& graph_ = module_.AddGraph();
  Value input_ = graph_.AddInput(type_, "x");
  Span span_ = Span::At({"model.py"});
};

inline RuleSet Compile(std::vector<Rule> rules) {
  return OrExit(RuleSet::Compile(Ops(), std::move(rules)));
}

}  // namespace graft::bench

#endif  // GRAFT_BENCH_DIALECT_H_
