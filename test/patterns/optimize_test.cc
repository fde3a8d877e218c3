#include <string>
#include <utility>
#include <vector>

#include "graft/graft.h"
#include "graft/patterns/passes.h"
#include "graft/tflite/calls.h"
#include "graft/tflite/tflite.h"
#include "gtest/gtest.h"
#include "test/support/status.h"

namespace graft::patterns {
namespace {

using test::IsOk;
using test::Must;

// The division can become a product, which rounds differently.
constexpr const char* kModel = R"(graft 1 tflite
graph @main(%x: f32[2]) {
  %three = constant f32[] [3]
  %third = tfl.div(%x, %three)
  %y = tfl.tanh(%third)
  return %y as "y"
})";

class Optimizing : public testing::Test {
 protected:
  Optimizing() {
    EXPECT_TRUE(IsOk(tflite::RegisterOps(registry_)));
    EXPECT_TRUE(IsOk(RegisterPasses(passes_)));
    auto x = wildcard();
    const auto drop = [=](const Match& match, Edit& edit) {
      return edit.Replace(match.root(), match[x]);
    };
    Stage stage = {.rules = {Rule("DropTanh", is_op("tfl.tanh")(x), drop, {Exactness::kLossy})}};
    EXPECT_TRUE(IsOk(passes_.Register({.name = "Lossy", .stages = {std::move(stage)}})));
  }

  std::string OperatorsAfter(const PipelineOptions& options) {
    Module module = Must(ParseText(registry_, kModel));
    std::vector<std::string> list = OptimizePasses();
    list.emplace_back("Lossy");
    EXPECT_TRUE(IsOk(Optimize(module, passes_, list, options).status()));
    std::string names;
    for (const Node node : module.graph(0).operators()) names += node.op().name + " ";
    return names;
  }

  Registry registry_;
  PassRegistry passes_;
};

TEST_F(Optimizing, NoOptionsLetALossyRewriteIn) {
  EXPECT_EQ(OperatorsAfter({}), "tfl.mul tfl.tanh ");
  EXPECT_EQ(OperatorsAfter({.allow = Exactness::kLossy}), "tfl.mul tfl.tanh ");
}

TEST_F(Optimizing, HostDataTellsTwoCopiesApart) {
  ASSERT_TRUE(IsOk(registry_.Register({"copy", 1, 1, Trait::kPure})));
  Module module = Must(ParseText(registry_, R"(graft 1 graph @main(%x: f32[2]) {
    %a = copy(%x) : f32[2]#"sram" %b = copy(%x) : f32[2]#"dram" %c = copy(%x) : f32[2]#"sram"
    use(%a, %b, %c) return })"));
  Must(RunPasses(module, passes_, {"CommonSubexpressionElimination"}));
  const Module read_back = Must(ParseText(registry_, ToText(module)));
  const Node use = read_back.graph(0).operators().back();
  EXPECT_EQ(use.operand(0), use.operand(2));
  EXPECT_EQ(use.operand(0).type().host_data(), "sram");
  EXPECT_EQ(use.operand(1).type().host_data(), "dram");
}

TEST_F(Optimizing, AnApplicationMayStillRegisterItsCustomOperator) {
  const OpDef mine = {"tfl.custom.Convolution2DTransposeBias", 3, 3, Trait::kPure};
  EXPECT_TRUE(IsOk(registry_.Register(mine)));
  EXPECT_TRUE(registry_.Find(mine.name)->has(Trait::kPure));
  EXPECT_FALSE(registry_.Register(mine).ok());
}

TEST_F(Optimizing, ACustomCallOverPureOperatorsIsPure) {
  Module module = Must(ParseText(registry_, kModel));
  const auto compile = [](const Graph& /*body*/) { return std::string("code"); };
  Must(Partition(module, is_op("tfl.tanh"), {"npu", tflite::CustomCall(compile)}));
  const Node call = module.graph(0).operators().back();
  EXPECT_TRUE(call.is("tfl.custom.npu"));
  EXPECT_FALSE(call.has_effects());
}

TEST_F(Optimizing, OptionsCanAskForMoreExactness) {
  EXPECT_EQ(OperatorsAfter({.allow = Exactness::kExact}), "tfl.div tfl.tanh ");
}

}  // namespace
}  // namespace graft::patterns
