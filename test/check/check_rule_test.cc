#include "graft/check/check_rule.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "graft/graft.h"
#include "graft/onnx/onnx.h"
#include "graft/patterns/passes.h"
#include "graft/relay/relay.h"
#include "graft/tflite/kit.h"
#include "gtest/gtest.h"
#include "test/support/status.h"

namespace graft::kit {
namespace {

using test::FailsWith;
using test::IsOk;

// `pattern` -> `x`, with no guard at all.
Rule Drop(const Pattern& pattern, const Pattern& x, Exactness exactness = Exactness::kExact) {
  const auto drop = [=](const Match& match, Edit& edit) -> Outcome {
    if (match[x].type() != match.root().type()) return Decline("the types differ");
    return edit.Replace(match.root(), match[x]);
  };
  return {"Drop", pattern, drop, {exactness}};
}

class CheckRuleTest : public testing::Test {
 protected:
  CheckRuleTest() { EXPECT_TRUE(IsOk(tflite::RegisterOps(registry_))); }

  // The rule must be found wrong, on a short graph that shows `sign`.
  void ExpectCounterexample(const Rule& rule, const std::string& sign) {
    const absl::Status status = CheckRule(registry_, rule);
    ASSERT_TRUE(absl::IsInternal(status)) << status;
    const std::string message(status.message());
    EXPECT_NE(message.find(sign), std::string::npos) << message;
    const std::string text = message.substr(message.find("graft 1"));
    EXPECT_LE(std::ranges::count(text, '\n'), 12) << text;
    EXPECT_TRUE(IsOk(ParseText(registry_, text))) << text;
  }

  Registry registry_;
  const ValuePattern x_ = wildcard(), y_ = wildcard();
  const ValuePattern floats_ = x_.has_dtype(DType::kFloat32);
  const OpPattern neg_ = is_op("tfl.neg");
};

TEST_F(CheckRuleTest, PassesARightRule) {
  EXPECT_EQ(CheckRule(registry_, Drop(neg_(neg_(floats_)), x_)), absl::OkStatus());
}

TEST_F(CheckRuleTest, FailsARuleThatNeverFires) {
  const Rule rule("Never", neg_(x_), [](const Match&, Edit&) { return Decline("no"); });
  EXPECT_TRUE(absl::IsNotFound(CheckRule(registry_, rule, {.graphs = 20})));
  EXPECT_TRUE(FailsWith(CheckRule(registry_, Drop(is_op("tfl.nge")(x_), x_)), "tfl.neg"));
}

TEST_F(CheckRuleTest, FindsAFusedActivation) {
  ExpectCounterexample(Drop(is_op("tfl.add")(floats_, is_constant(0)), x_), "RELU");
}

TEST_F(CheckRuleTest, FindsABroadcastThatEnlarges) {
  const auto drop = [&](const Match& match, Edit& edit) {
    return edit.Replace(match.root(), match[x_]);
  };
  ExpectCounterexample({"Drop", mul(x_, is_constant(1)), drop}, "tfl.mul");
}

TEST_F(CheckRuleTest, FindsADynamicDimension) {
  ExpectCounterexample(Drop(reshape(floats_), x_), "?");
}

TEST_F(CheckRuleTest, FindsAnEmptyDimension) {
  const auto first = is_op("tfl.reduce_max")(floats_.has_static_shape(), is_constant());
  const auto rewrite = [=, this](const Match& match, Edit& edit) -> Outcome {
    if (match[x_].shape().num_elements() > 1) return Decline("there is a choice");
    return ReplaceByOp(edit, match.root(), "tfl.reduce_min", match.root().operands(),
                       match.root().attrs());
  };
  ExpectCounterexample({"OneElement", first, rewrite}, ",0");
}

TEST_F(CheckRuleTest, FindsAnotherQuantization) {
  const auto relu = is_op("tfl.relu");
  const auto rewrite = [&](const Match& match, Edit& edit) {
    return ReplaceByClone(edit, match.root(), match.root(), {match[x_]});
  };
  ExpectCounterexample({"Once", relu(relu(x_)), rewrite}, "<0.");
}

TEST_F(CheckRuleTest, FindsAnOptionalOperand) {
  const auto layer = is_op("tfl.fully_connected")(floats_, is_constant(), variadic());
  const auto rewrite = [](const Match& match, Edit& edit) {
    const Node root = match.root();
    return ReplaceByClone(edit, root, root, {root.operand(0), root.operand(1), Value()});
  };
  ExpectCounterexample({"NoBias", layer, rewrite}, "tfl.fully_connected");
}

TEST_F(CheckRuleTest, FindsASecondUser) {
  // -(x - y) -> y - x, by changing the difference in place.
  const NodePattern inner = sub(x_, y_).shared();
  const auto rewrite = [&](const Match& match, Edit& edit) {
    edit.SetOperand(match[inner], 0, match[y_]);
    edit.SetOperand(match[inner], 1, match[x_]);
    return edit.Replace(match.root(), match[inner]);
  };
  ExpectCounterexample({"Turn", neg_(inner), rewrite}, "y1");
}

TEST_F(CheckRuleTest, FindsNanAndInfinities) {
  const Rule rule =
      Equation("Cancel", sub(x_, x_),
               sub(arithmetic(Arithmetic::kTanh, x_), arithmetic(Arithmetic::kTanh, x_)));
  ExpectCounterexample(rule, "inf");
}

TEST_F(CheckRuleTest, HoldsARuleToItsExactness) {
  const Pattern there_and_back = divide(mul(x_.has_static_shape(), scalar(3)), scalar(3));
  ExpectCounterexample(Drop(there_and_back, x_), "exact");
  EXPECT_TRUE(IsOk(CheckRule(registry_, Drop(there_and_back, x_, Exactness::kRounding))));
  ExpectCounterexample(Drop(mul(x_, scalar(3)), x_, Exactness::kRounding), "rounding");
}

TEST_F(CheckRuleTest, GivesTheSameAnswerEachTime) {
  const Rule rule = Drop(neg_(x_), x_);
  EXPECT_EQ(CheckRule(registry_, rule), CheckRule(registry_, rule));
}

TEST_F(CheckRuleTest, TriesEachDialect) {
  ASSERT_TRUE(IsOk(relay::RegisterOps(registry_)));
  const Rule rule = Drop(is_op({"tfl.neg", "negative"})(is_op({"tfl.neg", "abs"})(floats_)), x_);
  EXPECT_TRUE(IsOk(CheckRule(registry_, rule, {.dialect = "tflite", .graphs = 200})));
  EXPECT_TRUE(FailsWith(CheckRule(registry_, rule, {.graphs = 200}), "graft 1 relay"));
}

// The tool's tests check these in depth. Here a few graphs each run under the sanitizers too.
TEST_F(CheckRuleTest, FindsNoBuiltInRuleWrong) {
  ASSERT_TRUE(IsOk(relay::RegisterOps(registry_)));
  ASSERT_TRUE(IsOk(onnx::RegisterOps(registry_)));
  PassRegistry passes;
  ASSERT_TRUE(IsOk(patterns::RegisterPasses(passes)));
  for (const Pass* pass : passes.passes()) {
    for (const Stage& stage : pass->stages) {
      for (const Rule& rule : stage.rules) {
        const absl::Status status =
            CheckRule(registry_, *pass, rule.name(), {.seed = 1, .graphs = 4});
        EXPECT_TRUE(status.ok() || absl::IsNotFound(status) || absl::IsUnimplemented(status))
            << status;
      }
    }
  }
}

}  // namespace
}  // namespace graft::kit
