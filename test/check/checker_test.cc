#include "graft/patterns/checker.h"

#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "graft/eval/compare.h"
#include "graft/graft.h"
#include "graft/tflite/tflite.h"
#include "gtest/gtest.h"
#include "test/support/status.h"

namespace graft::patterns {
namespace {

using test::FailsWith;
using test::IsOk;
using test::Must;

constexpr const char* kCheckedModel = R"(graft 1 tflite
graph @main(%x: f32[?,64]) {
  %three = constant f32[] [3]
  %a = tfl.neg(%x)
  %b = tfl.neg(%a)
  %third = tfl.div(%b, %three)
  %sum = tfl.add(%third, %x)
  %clipped = tfl.relu6(%sum)
  %y = tfl.tanh(%clipped)
  return %y as "y"
})";

class Checking : public testing::Test {
 protected:
  Checking() { EXPECT_TRUE(IsOk(tflite::RegisterOps(registry_))); }

  Module Parse(const std::string& text) { return Must(ParseText(registry_, text)); }
  static std::string With(const char* from, const char* to) {
    return absl::StrReplaceAll(kCheckedModel, {{from, to}});
  }

  absl::StatusOr<Report> Check(const std::vector<Rule>& rules,
                               const std::string& text = kCheckedModel) {
    Module module = Parse(text);
    return Rewrite(module, Must(RuleSet::Compile(registry_, rules)), {.observers = {&checker_}});
  }

  Registry registry_;
  RewriteChecker checker_;
};

Rule CancelNegations() {
  auto x = wildcard();
  return Rule("CancelNegations", is_op("tfl.neg")(is_op("tfl.neg")(x)),
              [=](const Match& match, Edit& edit) { return edit.Replace(match.root(), match[x]); });
}

Rule MultiplyByReciprocal(Exactness claim, float reciprocal = 1.0F / 3) {
  auto x = wildcard();
  const auto multiply = [=](const Match& match, Edit& edit) {
    return edit.Replace(match.root(),
                        edit.Op("tfl.mul", {match[x], edit.Constant(Tensor::Scalar(reciprocal))}));
  };
  return Rule("MultiplyByReciprocal", is_op("tfl.div")(x, is_constant(3)), multiply, {claim});
}

Rule FuseRelu6(const char* as) {
  auto add = is_op("tfl.add");
  return Rule("FuseRelu6", is_op("tfl.relu6")(add), [=](const Match& match, Edit& edit) {
    return edit.Replace(match.root(), edit.Clone(match[add], match[add].operands(),
                                                 {{"fused_activation_function", as}}));
  });
}

TEST_F(Checking, PassesRightRules) {
  EXPECT_TRUE(IsOk(
      Check({CancelNegations(), MultiplyByReciprocal(Exactness::kRounding), FuseRelu6("RELU6")})));
  EXPECT_EQ(checker_.counts().checked, 3);
  EXPECT_EQ(checker_.counts().not_evaluated, 0);
}

// It forgets the upper bound, which the TANH behind it hides from the output.
TEST_F(Checking, NamesASubtlyWrongRuleAmongRightOnes) {
  const auto report =
      Check({CancelNegations(), MultiplyByReciprocal(Exactness::kRounding), FuseRelu6("RELU")});
  EXPECT_TRUE(FailsWith(report, "the rule FuseRelu6 is wrong at %clipped"));
  EXPECT_EQ(checker_.counts().checked, 2);
}

TEST_F(Checking, HoldsARuleToWhatItClaims) {
  EXPECT_TRUE(FailsWith(Check({MultiplyByReciprocal(Exactness::kExact)}),
                        "claims to be exact, but %third"));
  EXPECT_TRUE(
      FailsWith(Check({MultiplyByReciprocal(Exactness::kRounding, 0.333F)}), "up to rounding"));
  EXPECT_TRUE(IsOk(Check({MultiplyByReciprocal(Exactness::kLossy, 0.333F)})));
  EXPECT_EQ(checker_.counts().unbounded, 1);
}

TEST_F(Checking, SeesAChangeInPlace) {
  const Rule swap("SwapOperands", is_op("tfl.div"), [](const Match& match, Edit& edit) {
    edit.SetOperand(match.root(), 0, match.root().operand(1));
    edit.SetOperand(match.root(), 1, match.root().operand(0));
    return Accept();
  });
  EXPECT_TRUE(FailsWith(Check({swap}), "SwapOperands is wrong at %third"));
}

TEST_F(Checking, ChecksBehindAnOperatorThatItCannotRun) {
  const std::string text = With("tfl.neg(%a)", "tfl.custom.Mine(%a) : f32[?,64]");
  EXPECT_TRUE(IsOk(Check({FuseRelu6("RELU6")}, text)));
  EXPECT_TRUE(FailsWith(Check({FuseRelu6("RELU")}, text), "FuseRelu6"));
}

TEST_F(Checking, RemembersNothingFromAnEarlierRun) {
  Module module = Parse(kCheckedModel);
  const auto run = [&](const Rule& rule, const RewriteOptions& options) {
    return Rewrite(module, Must(RuleSet::Compile(registry_, {rule})), options);
  };
  const auto clip_as = [](const char* activation) {
    return Rule("Clip", is_op("tfl.add"), [=](const Match& match, Edit& edit) {
      edit.SetAttr(match.root(), "fused_activation_function", activation);
      return Accept();
    });
  };
  const RewriteOptions checked = {.repeat = Repeat::kOnce, .observers = {&checker_}};
  EXPECT_TRUE(IsOk(run(FuseRelu6("RELU6"), checked)));
  EXPECT_TRUE(IsOk(run(clip_as("RELU"), {.repeat = Repeat::kOnce})));
  // This is what the checker saw last, but not what the graph has held since.
  EXPECT_TRUE(FailsWith(run(clip_as("RELU6"), checked), "the rule Clip is wrong"));
}

TEST_F(Checking, CountsWhatItCannotEvaluate) {
  const Rule lower("Lower", is_op("tfl.tanh"), [](const Match& match, Edit& edit) {
    const Node root = match.root();
    return edit.Replace(root, edit.Op("tfl.custom.FastTanh", root.operands(), {}, root.type()));
  });
  EXPECT_TRUE(IsOk(registry_.Register({"tfl.custom.FastTanh"})));
  EXPECT_TRUE(IsOk(Check({lower})));
  EXPECT_EQ(checker_.counts().not_evaluated, 1);
}

TEST_F(Checking, ComparesModulesOutputByOutput) {
  const auto worst = [&](const std::string& text) {
    return Must(eval::Compare(Parse(kCheckedModel), Parse(text))).at(0).worst.kind;
  };
  EXPECT_EQ(worst(With("[?,64]", "[5,64]")), eval::Difference::Kind::kNone);
  EXPECT_EQ(worst(With("[3]", "[3.00001]")), eval::Difference::Kind::kRounding);
  EXPECT_EQ(worst(With("[3]", "[3.1]")), eval::Difference::Kind::kLarger);

  const Module opaque = Parse(With("tfl.neg(%a)", "tfl.custom.Mine(%a) : f32[?,64]"));
  EXPECT_TRUE(absl::IsFailedPrecondition(eval::Compare(opaque, Parse(kCheckedModel)).status()));
  EXPECT_TRUE(absl::IsUnimplemented(eval::Compare(Parse(kCheckedModel), opaque).status()));
}

TEST(Compare, MeasuresTheRealNumbersThatTensorsStandFor) {
  const auto floats = [](std::vector<float> elements) {
    return Tensor::Of<float>({2}, std::move(elements));
  };
  const auto quantized = [](DType dtype, int64_t zero_point, int64_t element) {
    return Tensor::FromInts(Type(dtype, {}, Quantization::PerTensor(0.5, zero_point)),
                            {&element, 1});
  };
  const auto describe = [](const Tensor& a, const Tensor& b) {
    return ToString(eval::Compare(a, b));
  };
  EXPECT_EQ(describe(floats({0.0F, NAN}), floats({-0.0F, -NAN})), "the same");
  EXPECT_EQ(describe(floats({1, 4}), floats({2, 4})), "off by 1 (0.25 of the largest value)");
  EXPECT_TRUE(std::isinf(eval::Compare(floats({1, 4}), floats({1, NAN})).absolute));
  EXPECT_TRUE(std::isinf(eval::Compare(floats({1, 1}), Tensor::Scalar(1.0F)).absolute));
  EXPECT_EQ(describe(quantized(DType::kUInt8, 128, 130), quantized(DType::kInt8, 0, 2)),
            "the same");
  EXPECT_EQ(describe(quantized(DType::kInt8, 0, 5), quantized(DType::kInt8, 0, 2)),
            "off by 3 steps");
  constexpr int64_t kLarge = std::numeric_limits<int64_t>::max();
  EXPECT_EQ(eval::Compare(Tensor::Scalar(kLarge), Tensor::Scalar(kLarge - 1)).kind,
            eval::Difference::Kind::kLarger);
}

TEST(SeededTensor, DependsOnTheSeedAloneAndRefusesHugeTypes) {
  const Type type(DType::kInt8, {kDynamic, 100});
  EXPECT_EQ(Must(eval::SeededTensor(type, 1)), Must(eval::SeededTensor(type, 1)));
  EXPECT_NE(Must(eval::SeededTensor(type, 1)), Must(eval::SeededTensor(type, 2)));
  EXPECT_EQ(Must(eval::SeededTensor(type, 1)).shape(), Shape({1, 100}));
  EXPECT_TRUE(FailsWith(eval::SeededTensor(type.WithShape({1 << 20, 1 << 20}), 1), "too large"));
}

}  // namespace
}  // namespace graft::patterns
