#include <random>
#include <string>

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

}  // namespace
}  // namespace graft::test
