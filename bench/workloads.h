// The graphs and rules that are also written for MLIR, in mlir/peer.cc.

#ifndef GRAFT_BENCH_WORKLOADS_H_
#define GRAFT_BENCH_WORKLOADS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bench/dialect.h"
#include "bench/fingerprint.h"

namespace graft::bench {

// Blocks of relu(add(conv(x, const), const)), with a residual sum after every second one.
template <typename Op>
Module BuildFuseGraph(Builder& b, int64_t blocks, const Op& conv, const Op& add, const Op& relu) {
  Value x = b.input();
  Value skip = x;
  for (int64_t i = 0; i < blocks; ++i) {
    const Value product = b.Op(conv, {x, b.Constant()});
    x = b.Op(relu, {b.Op(add, {product, b.Constant()})});
    if (i % 2 == 1) skip = x = b.Op(add, {x, skip});
  }
  return b.Finish({x});
}

inline Module FuseGraph(int64_t blocks) {
  Builder b;
  return BuildFuseGraph<std::string_view>(b, blocks, "conv", "add", "relu");
}

// relu(add(conv(x, w), b)) -> fused(x, w, b), behind `others` rules that never match.
inline RuleSet FuseRulesBehind(int64_t others) {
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

inline RuleSet FuseRules() { return FuseRulesBehind(0); }

// Blocks of tanh(neg(neg(neg(neg(x))))).
inline Module CancelGraph(int64_t blocks) {
  Builder b;
  Value x = b.input();
  for (int64_t i = 0; i < blocks; ++i) {
    for (int k = 0; k < 4; ++k) x = b.Op("neg", {x});
    x = b.Op("tanh", {x});
  }
  return b.Finish({x});
}

// op(op(x)) -> x
inline Rule CancelPair(const char* name) {
  const auto x = wildcard();
  const auto op = is_op(name);
  return {"Cancel", op(op(x)),
          [=](const Match& match, Edit& edit) { return edit.Replace(match.root(), match[x]); }};
}

inline RuleSet CancelRules() { return Compile({CancelPair("neg")}); }

// relu(conv(x, const)) and relu6(reshape(conv(x, const))) in turn.
inline Module ActivateGraph(int64_t blocks) {
  Builder b;
  Value x = b.input();
  for (int64_t i = 0; i < blocks; ++i) {
    const Value conv = b.Op("conv", {x, b.Constant()});
    x = i % 2 == 0 ? b.Op("relu", {conv}) : b.Op("relu6", {b.Op("reshape", {conv})});
  }
  return b.Finish({x});
}

// An activation becomes an attribute of the operator before it, also through a reshape.
inline RuleSet ActivateRules() {
  const auto producer = is_op({"conv", "add"}).where("without an activation", [](Node node) {
    return node.attr("activation").is_none();
  });
  const auto operand = producer.optional(is_op("reshape"));
  const auto fuse = [=](const Match& match, Edit& edit) {
    edit.SetAttr(match[producer], "activation", match.root().op().name);
    return edit.Replace(match.root(), match[operand]);
  };
  return Compile({Rule("Activate", is_op({"relu", "relu6"})(operand), fuse)});
}

// Blocks of swish(conv(x, const)).
inline Module LowerGraph(int64_t blocks) {
  Builder b;
  Value x = b.input();
  for (int64_t i = 0; i < blocks; ++i) x = b.Op("swish", {b.Op("conv", {x, b.Constant()})});
  return b.Finish({x});
}

// swish(x) -> mul(x, relu6(add(x, const)))
inline RuleSet LowerRules() {
  const auto x = wildcard();
  const Tensor three = Tensor::Of<float>({1, 8, 8, 16}, std::vector<float>(1024, 3));
  return Compile({Rule("Lower", is_op("swish")(x), [=](const Match& match, Edit& edit) {
    const Value gate = edit.Op("relu6", {edit.Op("add", {match[x], edit.Constant(three)})});
    return edit.Replace(match.root(), edit.Op("mul", {match[x], gate}));
  })});
}

// Blocks of transpose(neg(tanh(neg(transpose(conv(x, const)))))).
inline Module HoistGraph(int64_t blocks) {
  Builder b;
  Value x = b.input();
  for (int64_t i = 0; i < blocks; ++i) {
    x = b.Op("conv", {x, b.Constant()});
    for (const char* op : {"transpose", "neg", "tanh", "neg", "transpose"}) x = b.Op(op, {x});
  }
  return b.Finish({x});
}

// transpose(f(x)) -> f(transpose(x)), until two transposes meet and cancel.
inline RuleSet HoistRules() {
  const auto x = wildcard();
  const auto f = is_op({"neg", "tanh"})(x);
  const auto hoist = [=](const Match& match, Edit& edit) {
    return edit.Replace(match.root(), edit.Clone(match[f], {edit.Clone(match.root(), {match[x]})}));
  };
  return Compile({Rule("Hoist", is_op("transpose")(f), hoist), CancelPair("transpose")});
}

inline uint32_t FingerprintOf(const Graph& graph) {
  std::vector<uint32_t> prints(graph.id_limit());
  for (const Node node : graph.operators()) {
    Fingerprint print;
    print.Add(node.op().name);
    print.Add(node.attr("activation").as_string());
    for (const Value operand : node.operands()) print.Add(prints[operand.id()]);
    prints[node.id()] = print.value();
  }
  return prints[graph.output(0).value.id()];
}

}  // namespace graft::bench

#endif  // GRAFT_BENCH_WORKLOADS_H_
