#include "graft/tflite/kit.h"

#include <string>
#include <utility>
#include <vector>

#include "graft/graft.h"
#include "graft/relay/relay.h"
#include "gtest/gtest.h"
#include "test/support/status.h"

namespace graft::kit {
namespace {

using test::FailsWith;
using test::IsOk;
using test::Must;

class KitTest : public testing::Test {
 protected:
  KitTest() {
    EXPECT_TRUE(IsOk(tflite::RegisterOps(registry_)));
    EXPECT_TRUE(IsOk(relay::RegisterOps(registry_)));
  }

  Module Parse(const std::string& graph, const std::string& dialect = "tflite") {
    return Must(ParseText(registry_, "graft 1 " + dialect + "\ngraph @main" + graph));
  }

  // The operators that are left, or the error.
  std::string After(const std::vector<Rule>& rules, Module module) {
    const auto report = Rewrite(module, Must(RuleSet::Compile(registry_, rules)));
    if (!report.ok()) return std::string(report.status().message());
    std::string names;
    for (const Node node : module.graph(0).operators()) names += node.op().name + " ";
    return names;
  }

  Registry registry_;
  const ValuePattern x_ = wildcard(), y_ = wildcard();
};

TEST_F(KitTest, AnEquationServesEachDialect) {
  const Rule rule = Equation("Double", add(x_, x_), mul(x_, scalar(2)));
  EXPECT_EQ(After({rule}, Parse("(%x: f32[2]) { %y = tfl.add(%x, %x) return %y }")), "tfl.mul ");
  EXPECT_EQ(After({rule}, Parse("(%x: f32[2]) { %y = add(%x, %x) return %y }", "relay")),
            "multiply ");
  const Module clamped = Parse(R"((%x: f32[2]) {
    %y = tfl.add(%x, %x) {fused_activation_function = "RELU"} return %y })");
  EXPECT_EQ(After({rule}, clamped.Clone()), "tfl.add ");
}

TEST_F(KitTest, AnEquationBuildsNamedOperatorsWithTheirAttributes) {
  const Rule rule =
      Equation("Leak", is_op("tfl.relu")(x_), is_op("tfl.leaky_relu")(x_).has_attr("alpha", 0.5));
  Module module = Parse("(%x: f32[2]) { %y = tfl.relu(%x) return %y }");
  ASSERT_TRUE(IsOk(Rewrite(module, Must(RuleSet::Compile(registry_, {rule})))));
  EXPECT_EQ(ToString(module.graph(0).operators().at(0)),
            "%y = tfl.leaky_relu(%x) {alpha = 0.5} : f32[2]");
}

TEST_F(KitTest, AnEquationDoesNotDropABroadcast) {
  const Rule rule = Equation("One", mul(x_, scalar(1)), x_);
  const auto times_one = [&](const std::string& shape) {
    return Parse("(%x: f32[2]) { %c = constant f32" + shape +
                 " [1] %m = tfl.mul(%x, %c) %y = tfl.abs(%m) return %y }");
  };
  EXPECT_EQ(After({rule}, times_one("[1]")), "tfl.abs ");
  EXPECT_EQ(After({rule}, times_one("[1,1]")), "tfl.mul tfl.abs ");
}

TEST_F(KitTest, AnEquationNamesAnUnboundHandle) {
  const std::string error = After({Equation("Wrong", negated(x_), y_)},
                                  Parse("(%x: f32[2]) { %y = tfl.neg(%x) return %y }"));
  EXPECT_NE(error.find("which the match does not bind"), std::string::npos) << error;
}

TEST_F(KitTest, GuardedRulesDoNotRoundBeforeAQuantizer) {
  const Rule rule = Equation("Square", mul(x_, x_), arithmetic(Arithmetic::kSquare, x_), kRounding);
  const Module module = Parse(R"((%x: f32[2]) {
    %a = tfl.mul(%x, %x) %b = tfl.tanh(%a) %q = tfl.quantize(%b) : i8[2]<0.5:0>
    %c = tfl.mul(%b, %b) return %q, %c })");
  EXPECT_EQ(After(Guarded({rule}).rules, module.Clone()),
            "tfl.mul tfl.tanh tfl.quantize tfl.square ");
  EXPECT_EQ(After(Guarded({rule}, BeforeQuantizers::kAllow).rules, module.Clone()),
            "tfl.square tfl.tanh tfl.quantize tfl.square ");
}

TEST_F(KitTest, AZeroBiasHasTheProductsOfTheScales) {
  Module module = Parse("(%f: f32[3], %a: i8[3]<0.5:7>, %b: i16[3]<0.5:0>) { return %f }");
  Graph& graph = module.graph(0);
  const Value weights = graph.AddInput({DType::kInt8, {2, 3}, {{0.25F, 4}, {0, 0}}});
  ASSERT_TRUE(IsOk(ApplyEdit(graph, [&](Edit& edit) {
    EXPECT_EQ(ZeroBias(edit, graph.input(0), weights, 2).type(), Type(DType::kFloat32, {2}));
    const Quantization products = {{0.125F, 2}, {0, 0}};
    EXPECT_EQ(ZeroBias(edit, graph.input(1), weights, 2).type(),
              Type(DType::kInt32, {2}, products));
    const Value wide = ZeroBias(edit, graph.input(2), weights, 2);
    EXPECT_EQ(wide.type(), Type(DType::kInt64, {2}, products));
    EXPECT_EQ(SplatOf(wide), 0);
    return Decline("only looking");
  })));
}

TEST(Kit, SamePaddingPutsTheOddPositionAfter) {
  EXPECT_EQ(SamePadding(5, 3, 1), (Margin{1, 1}));
  EXPECT_EQ(SamePadding(6, 3, 2), (Margin{0, 1}));
  EXPECT_EQ(SamePadding(7, 1, 4), Margin());
  EXPECT_TRUE(IsSamePadding(6, 3, 2, {0, 2}));  // The last position is never read.
  EXPECT_FALSE(IsSamePadding(6, 3, 2, {1, 1}));
  EXPECT_FALSE(IsSamePadding(kDynamic, 3, 2, {1, 1}));
}

TEST(Kit, OneListSaysWhichCastsLoseNothing) {
  using enum DType;
  EXPECT_TRUE(Holds(kFloat32, kFloat16));
  EXPECT_TRUE(Holds(kInt16, kUInt8));
  EXPECT_FALSE(Holds(kUInt16, kInt8));
  EXPECT_FALSE(Holds(kFloat32, kInt32));
  EXPECT_FALSE(Holds(kFloat16, kBFloat16));
}

TEST(Kit, OptionsComeBackFromAFlexbuffer) {
  const Attrs options = {
      {"axis", -1}, {"epsilon", 1e-5}, {"fast", true}, {"mode", "é"}, {"size", Attr::Ints({2, 3})}};
  const std::string bytes = Must(tflite::EncodeOptions(options));
  EXPECT_EQ(Must(tflite::DecodeOptions(bytes)), options);
  for (size_t size = 0; size < 4; ++size)
    EXPECT_FALSE(tflite::DecodeOptions(bytes.substr(0, size)).ok());
  EXPECT_TRUE(FailsWith(tflite::EncodeOptions({{"weights", Tensor::Scalar(1.0F)}}), "weights"));
}

}  // namespace
}  // namespace graft::kit
