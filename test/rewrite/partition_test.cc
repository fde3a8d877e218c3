#include <random>
#include <string>
#include <utility>
#include <vector>

#include "graft/graft.h"
#include "gtest/gtest.h"
#include "test/support/status.h"
#include "test/support/toy.h"

namespace graft::test {
namespace {

absl::StatusOr<Node> Call(Outline outline, Edit& edit) {
  return edit.Op("call", outline.operands, {{"callee", edit.AddGraph(std::move(outline.body))}},
                 outline.results);
}

TEST(Partition, OutlinesMatchesAndInlineUndoesIt) {
  Module module = Parse("%a = conv(%x, %c1) %b = add(%a, %c2) %r = relu(%b) return %r");
  const auto pattern = is_op("relu")(is_op("conv")(wildcard(), is_constant()) + wildcard());
  Must(Partition(module, pattern, {"npu.block", Call}));
  EXPECT_EQ(Formula(module.graph(0)), "call(x, 2)");
  EXPECT_EQ(Formula(module.graph(1)), "relu(add(conv(x, 1), c2))");
  EXPECT_EQ(module.graph(1).attrs()["PartitionedFromPattern"].as_string(), "conv_add_relu_");
  EXPECT_EQ(Must(Partition(module, is_op("relu"), {"again", Call})).commits, 0);

  EXPECT_EQ(Must(Inline(module, is_composite("other"))).commits, 0);
  Must(Inline(module));
  EXPECT_EQ(Formula(module.graph(0)), "relu(add(conv(x, 1), 2))");
  EXPECT_EQ(module.num_graphs(), 1);
}

TEST(Partition, ARejectedMatchBlocksNothing) {
  Module module = Parse("%a = neg(%x) %b = neg(%a) %c = neg(%b) return %c");
  const auto check = [](const Match& match) {
    return match.root().result().name() == "c" ? Decline("not this one") : Accept();
  };
  Must(Partition(module, is_op("neg")(is_op("neg")), {"pair", Call, check}));
  EXPECT_EQ(Formula(module.graph(0)), "neg(call(x))");
}

TEST(Partition, DeclinesCyclesAndCrossedEffects) {
  const auto pattern = is_op("sub")(is_op({"neg", "load"}).shared(), wildcard());
  for (const char* body : {"%a = neg(%x) %t = tanh(%a) %s = sub(%a, %t) return %s",
                           "%a = load() : f32[4] store(%x) %s = sub(%a, %y) return %s"}) {
    Module module = Parse(body);
    EXPECT_EQ(Must(Partition(module, pattern, {"p", Call})).rules[0].declined, 1) << body;
    EXPECT_EQ(module.num_graphs(), 1);
  }
}

TEST(Partition, KeepsWhatRandomGraphsCompute) {
  const auto inner = is_tuple_get_item(is_op()).shared();
  const auto pattern = is_op()(inner, variadic()) | is_op()(wildcard(), inner, variadic());
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    Module module = RandomModule(random, 14);
    const std::string before = Formula(module.graph(0));
    ASSERT_GT(Must(Partition(module, pattern, {"p", Call})).commits, 0);
    ASSERT_TRUE(IsOk(Verify(module)));
    Must(Inline(module));
    ASSERT_TRUE(IsOk(Verify(module)));
    ASSERT_EQ(Formula(module.graph(0)), before) << "seed " << seed;
  }
}

TEST(PartitionByTarget, JoinsBranchesAndKeepsEffectsInOrder) {
  const Target npu = AllBut({"tanh", "store", "call"});
  for (const auto& [body, operators] : {
           std::pair("%a = neg(%x) %t = tanh(%y) %b = relu(%y) %c = add(%a, %b) return %c, %t",
                     "call tanh"),
           {"%a = neg(%x) %t = tanh(%a) %c = add(%a, %t) return %c", "call tanh call"},
           {"%a = load() : f32[4] store(%x) %b = load() : f32[4] return %a, %b", "call store call"},
           {"%a = neg(%x) store(%x) %b = neg(%a) return %b", "call store"},
       }) {
    Module module = Parse(body);
    Must(Partition(module, npu, {.call = Call}));
    EXPECT_EQ(Operators(module.graph(0)), operators) << body;
    EXPECT_EQ(Must(Partition(module, npu, {.call = Call})).commits, 0) << body;
  }
}

TEST(PartitionByTarget, LeavesSmallRegionsAlone) {
  Module module = Parse("%a = neg(%x) %t = tanh(%a) %b = neg(%t) %c = neg(%b) return %c");
  Must(Partition(module, AllBut({"tanh"}), {.call = Call, .min_operators = 2}));
  EXPECT_EQ(Operators(module.graph(0)), "neg tanh call");
}

TEST(PartitionByTarget, KeepsACompositeWhole) {
  Module module = Parse("%a = neg(%x) %t = tanh(%a) %b = relu(%t) return %b");
  Must(Partition(module, is_op("tanh")(is_op("neg")), {"pair", Call}));
  Must(Partition(module, AllBut({"tanh", "call"}), {.call = Call}));
  EXPECT_EQ(Operators(module.graph(0)), "call call");
  EXPECT_EQ(Operators(module.graph(1)), "neg tanh");
}

TEST(PartitionByTarget, KeepsWhatRandomGraphsCompute) {
  const Target npu = AllBut({"tanh", "sub", "split", "call"});
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    Module module = RandomModule(random, 14);
    const std::string before = Formula(module.graph(0));
    Must(Partition(module, npu, {.call = Call}));
    ASSERT_TRUE(IsOk(Verify(module)));
    for (const Node node : module.graph(0).operators()) ASSERT_TRUE(npu.Judge(node).declined());
    for (const auto& refusal : npu.Refusals(module))
      ASSERT_EQ(&refusal.node.graph(), &module.graph(0));
    Must(Inline(module));
    ASSERT_EQ(Formula(module.graph(0)), before) << "seed " << seed;
  }
}

TEST(OutlineNodes, TakesAnySetThatFormsNoCycle) {
  Module module = Parse("%a = neg(%x) %b = add(%a, %c1) %c = sub(%b, %a) return %c");
  Graph& graph = module.graph(0);
  const std::vector<Node> n = graph.operators();
  const Excerpt copy = Must(CopyNodes(std::vector{n[2], n[1]}));
  EXPECT_EQ(Operators(*copy.graph), "add sub");
  EXPECT_EQ(copy.outputs, std::vector<Value>{n[2]});
  for (const std::vector<Node>& nodes : {std::vector{n[0], n[2]}, {n[1], n[0]}}) {
    EXPECT_TRUE(
        IsOk(ApplyEdit(graph, [&](Edit& edit) { return OutlineNodes(edit, nodes, {"p", Call}); })));
  }
  EXPECT_EQ(Operators(graph), "call sub");
}

}  // namespace
}  // namespace graft::test
