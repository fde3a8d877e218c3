// A program on the calls of the first release, commit 1f1e076. It is never adapted: if it stops
// compiling or passing, a promise is broken.

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "graft/eval/compare.h"
#include "graft/eval/evaluator.h"
#include "graft/eval/facts.h"
#include "graft/eval/tensors.h"
#include "graft/graft.h"
#include "graft/patterns/checker.h"
#include "graft/patterns/passes.h"
#include "graft/relay/relay.h"
#include "graft/tflite/calls.h"
#include "graft/tflite/tflite.h"
#include "graft/tool/tool.h"
#include "gtest/gtest.h"

namespace graft {
namespace {

constexpr const char* kVersion1 = R"(graft 1 tflite
graph @main(%x: f32[1,4]) {
  %bias = constant f32[4] [1, 2, 3, 4]
  %a = tfl.neg(%x) at "model.py":3:1
  %b = tfl.neg(%a)
  %c = tfl.add(%b, %bias)
  %d = tfl.relu(%c)
  return %d as "y"
})";

class FirstRelease : public testing::Test {
 protected:
  FirstRelease() { EXPECT_TRUE(tflite::RegisterOps(ops_).ok()); }
  Module Model() const { return ParseText(ops_, kVersion1).value(); }

  Registry ops_;
  const ValuePattern x_ = wildcard();
  const NodePattern twice_ = is_op("tfl.neg")(is_op("tfl.neg")(x_));
  const Rule cancel_ = {"Cancel",
                        twice_,
                        [x = x_](const Match& match, Edit& edit) -> Outcome {
                          if (!IsFloat(match[x].dtype())) return Decline("not a float");
                          return edit.Replace(match.root(), match[x]);
                        },
                        {Exactness::kExact, 1}};
};

TEST_F(FirstRelease, BuildsAndReadsAGraph) {
  ASSERT_TRUE(ops_.Register({"my.op", 1, 2, Trait::kPure, {{"k", 1}}, SameTypeAsOperand}).ok());
  Module module(ops_, "mine");
  Graph& graph = module.AddGraph("main");
  const Type type(DType::kInt8, {2, kDynamic}, Quantization::PerTensor(0.5F, 3));
  const Value axes = graph.AddConstant(Tensor::Of<int32_t>({2}, {1, 0}), "axes");
  const Node node = graph.AddNode("my.op", {graph.AddInput(type, "x"), axes}).value();
  graph.SetSpan(node, Span::At({"file", 1, 2}));
  graph.SetHostId(node, 7);
  graph.AddOutput(graph.AddNode("opaque", {node}, {{"text", "a"}}, std::span(&type, 1)));
  EXPECT_TRUE(Verify(module).ok());
  EXPECT_EQ(node.attr("k").as_int(), 1);
  EXPECT_EQ(node.host_id(), 7);
  EXPECT_EQ(ToString(node.type()), "i8[2,?]<0.5:3>");
  const std::optional<std::vector<int64_t>> ints = axes.constant()->ToInts();
  EXPECT_EQ(ints, (std::vector<int64_t>{1, 0}));
  EXPECT_EQ(CountOperators(module), 2);
  EXPECT_EQ(ToText(ParseText(ops_, ToText(module)).value()), ToText(module));
}

TEST_F(FirstRelease, MatchesAndRewrites) {
  Module module = Model();
  const auto is_pure = [](Node node) { return !node.has_effects(); };
  const auto sum = (twice_ + is_constant()).has_rank(2).where("pure", is_pure);
  EXPECT_EQ(FindAll(module.graph(0), sum).value().at(0).covered().size(), 3);
  EXPECT_EQ(Matcher::Compile(ops_, twice_)->Explain(module.graph(0)).size(), 1);

  std::string trace;
  Tracer tracer([&](const std::string& text) { trace += text; });
  patterns::RewriteChecker checker;
  Context context;
  const RewriteOptions options = {Reuse::kDisjoint,
                                  Order::kConsumersFirst,
                                  Repeat::kUntilStable,
                                  false,
                                  Exactness::kRounding,
                                  10,
                                  true,
                                  "Cancel",
                                  {&tracer, &checker},
                                  &context};
  const Report report = Rewrite(module, RuleSet::Compile(ops_, {cancel_}).value(), options).value();
  EXPECT_EQ(report.Find("Cancel")->commits, 1);
  EXPECT_EQ(checker.counts().checked, 1);
  EXPECT_TRUE(trace.starts_with("Cancel at %b"));
}

TEST_F(FirstRelease, EditsAndPartitions) {
  Module module = Model();
  Graph& graph = module.graph(0);
  const Node relu = graph.output(0).value.node(), add = relu.operand(0).node();
  EXPECT_TRUE(ApplyEdit(graph, [&](Edit& edit) {
                edit.SetAttr(add, "fused_activation_function", "RELU");
                return edit.Replace(relu, add);
              }).ok());
  EXPECT_EQ(Partition(module, twice_, {"pair", tflite::CompositeCall()})->commits, 1);
  EXPECT_EQ(Inline(module, is_composite("pair"))->commits, 1);
  EXPECT_EQ(eval::Compare(Model(), module)->at(0).worst.kind, eval::Difference::Kind::kNone);
}

TEST_F(FirstRelease, RunsPassesAndWritesFiles) {
  PassRegistry passes;
  ASSERT_TRUE(patterns::RegisterPasses(passes).ok());
  ASSERT_TRUE(passes.Register({"Mine", 2000, "Cancels", {{"tflite", {}, {cancel_}}}}).ok());
  Module module = Model();
  EXPECT_EQ(RunPasses(module, passes, {"Mine", "0"}, {.skip = {"FoldPadding"}})->commits, 1);
  EXPECT_EQ(patterns::Optimize(module)->commits, 1);

  const std::string bytes = tflite::Write(module).value();
  const Module again = tflite::Read(ops_, std::as_bytes(std::span(bytes))).value();
  EXPECT_EQ(tflite::RequiredOperators(again).at("tfl.add"), 1);
  const std::vector<Tensor> inputs = {Tensor::Of<float>({1, 4}, {-2, -2, -2, -2})};
  EXPECT_EQ(eval::Evaluate(again.graph(0), inputs)->at(0), Tensor::Of<float>({1, 4}, {0, 0, 1, 2}));
  EXPECT_EQ(eval::Add(inputs[0], Tensor::Scalar(3.0F))->splat(), 1);
  EXPECT_FALSE(eval::Fact::Of(again.graph(0).input(0)).value);
}

TEST_F(FirstRelease, ReadsRelayAndRunsTheTool) {
  ASSERT_TRUE(relay::RegisterOps(ops_).ok());
  const Module module =
      relay::Read(ops_, "def @main(%x: Tensor[(2), float32]) { nn.relu(%x) }").value();
  EXPECT_NE(relay::Write(module)->find("nn.relu(%x)"), std::string::npos);

  const std::string output = testing::TempDir() + "first_release.tflite";
  const std::array arguments = {"mine",       "--input",     "examples/sample.graft",
                                "--optimize", "--exact",     "--verify-each",
                                "--output",   output.c_str()};
  const auto customize = [&](tool::Setup& setup) {
    setup.optimize.emplace_back("Mine");
    return setup.passes.Register({.name = "Mine", .stages = {{.rules = {cancel_}}}});
  };
  EXPECT_EQ(tool::Main(arguments.size(), arguments.data(), customize), 0);
}

}  // namespace
}  // namespace graft
