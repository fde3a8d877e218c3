// What the comparisons with the real runtime in test/runtime cannot see: errors, limits, partly
// known values, and quantization that follows its channels.

#include <string>
#include <vector>

#include "graft/eval/evaluator.h"
#include "graft/eval/facts.h"
#include "graft/eval/tensors.h"
#include "graft/ir/text.h"
#include "graft/tflite/tflite.h"
#include "gtest/gtest.h"
#include "test/support/status.h"

namespace graft::eval {
namespace {

using test::FailsWith;
using test::IsOk;
using test::Must;

class EvalTest : public testing::Test {
 protected:
  EvalTest() { EXPECT_TRUE(IsOk(tflite::RegisterOps(registry_))); }

  Module Parse(const std::string& graphs) const {
    return Must(ParseText(registry_, "graft 1 tflite\n" + graphs));
  }

  Tensor Constant(const std::string& text) const {
    return *Parse("graph @main() {\n%c = constant " + text + "\nreturn %c\n}")
                .graph(0)
                .output(0)
                .value.constant();
  }

  // What a walk over the main graph tells of its first output.
  static absl::StatusOr<Fact> FactOfOutput(const Module& module) {
    const Graph& graph = module.graph(0);
    std::vector<Fact> facts(graph.id_limit());
    for (const Node node : graph.operators()) {
      std::vector<Fact> operands;
      for (const Value operand : node.operands()) {
        operands.push_back(operand.node().is_operator() ? facts[operand.id()] : Fact::Of(operand));
      }
      const absl::StatusOr<std::vector<Fact>> results = InferFacts(node, operands);
      if (!results.ok()) return results.status();
      for (int i = 0; i < node.num_results(); ++i) facts[node.result(i).id()] = (*results)[i];
    }
    return facts[graph.output(0).value.id()];
  }

  Registry registry_;
};

TEST_F(EvalTest, FaultsAreErrorsThatNameTheirCause) {
  using enum absl::StatusCode;
  struct Case {
    std::string a, b, node;
    absl::StatusCode code;
    std::string message;
  };
  for (const Case& c : std::vector<Case>{
           {"i32[] [1]", "i32[] [0]", "tfl.div(%a, %b)", kInvalidArgument,
            "tfl.div %y: division by zero"},
           {"i32[] [1]", "i32[] [0]", "tfl.floor_mod(%a, %b)", kInvalidArgument, "by zero"},
           {"i8[]<1:0> [-1]", "i8[]<1:0> [100]", "tfl.div(%a, %b) : i8[]<1:0>", kUnimplemented,
            "undefined"},
           {"i32[] [2]", "i32[] [-1]", "tfl.pow(%a, %b)", kInvalidArgument, "negative power"},
           {"f32[2] [1, 2]", "i32[] [2]", "tfl.gather(%a, %b)", kOutOfRange, "index 2"},
           {"f32[2] [1, 2]", "i32[1] [-1]", "tfl.gather_nd(%a, %b)", kOutOfRange, "index -1"},
           {"f32[] [3e9]", "i32[] [0]", "tfl.cast(%a) : i32[]", kOutOfRange, "cannot hold"},
           {"i32[2] [100, 100]", "f32[] [0]", "tfl.fill(%a, %b)", kResourceExhausted, "1000 bytes"},
           {"f32[2] opaque \"x\"", "f32[] [0]", "tfl.add(%a, %b)", kUnimplemented, "not at hand"},
           {"f32[] [1]", "f32[] [0]", "my.op(%a, %b) : f32[]", kUnimplemented, "my.op %y"},
           {"i32[1] [2]", "f32[] [0]", "tfl.random_uniform(%a)", kUnimplemented, "no kernel"},
           {"f32[] [1]", "f32[] [0]", "tfl.add(%a, %b) {fused_activation_function = \"TANH\"}",
            kUnimplemented, "TANH"},
           {"f32[] [1]", "i32[] [0]", "tfl.add(%a, %b) : f32[]", kInvalidArgument, "f32 and i32"},
           {"f32[] [1]", "f32[] [0]", "tfl.add(%a, %b) : i32[]", kInvalidArgument, "stated"},
       }) {
    const Module module = Parse("graph @main() {\n%a = constant " + c.a + "\n%b = constant " + c.b +
                                "\n%y = " + c.node + "\nreturn %y\n}");
    const auto outputs = Evaluate(module.graph(0), {}, {.max_result_bytes = 1000});
    EXPECT_EQ(outputs.status().code(), c.code) << c.node;
    EXPECT_TRUE(FailsWith(outputs, c.message)) << c.node;
  }
}

TEST_F(EvalTest, TheMostNegativeIntegerDividedByMinusOneWraps) {
  const Module module =
      Parse("graph @main(%a: i64[], %b: i64[]) {\n%y = tfl.div(%a, %b)\nreturn %y\n}");
  const Tensor lowest = Constant("i64[] [-9223372036854775808]");
  const Node div = module.graph(0).operators()[0];
  EXPECT_EQ(Must(Evaluate(div, std::vector{lowest, Constant("i64[] [-1]")}))[0], lowest);
  EXPECT_TRUE(FailsWith(Evaluate(div, std::vector{lowest}), "has 2 operands"));
  EXPECT_TRUE(FailsWith(Evaluate(module.graph(0), std::vector{lowest, Constant("f32[] [1]")}),
                        "input %b: it is f32, not i64"));
}

TEST_F(EvalTest, EndlessLoopsAndRecursionEnd) {
  const Module module = Parse(R"(
    graph @main(%x: bool[]) {
      %y = tfl.while(%x) {cond_subgraph_index = @same, body_subgraph_index = @same} : bool[]
      return %y
    }
    graph @again(%x: bool[]) {
      %y = tfl.call(%x) {subgraph = @again} : bool[]
      return %y
    }
    graph @once(%x: bool[]) {
      %y = tfl.call(%x) {subgraph = @same} : bool[]
      return %y
    }
    graph @same(%x: bool[]) {
      return %x
    })");
  const std::vector yes = {Tensor::Scalar(true)};
  Runtime runtime({.max_graph_calls = 500});
  EXPECT_TRUE(FailsWith(runtime.Run(module.graph(0), yes), "more than 500 times"));
  EXPECT_TRUE(FailsWith(runtime.Run(module.graph(1), yes), "nested more than 100 deep"));
  EXPECT_EQ(Must(runtime.Run(module.graph(2), yes)), yes);
}

TEST_F(EvalTest, KnownDimensionsPassThroughShapeArithmetic) {
  const Module module = Parse(R"(
    graph @main(%x: f32[?,6,4]) {
      %order = constant i32[3] [0, 2, 1]
      %factors = constant i64[3] [1, 2, 2]
      %four = constant i32[1] [4]
      %shape = tfl.shape(%x) {out_type = "INT32"}
      %swapped = tfl.gather(%shape, %order)
      %wide = tfl.cast(%swapped) : i64[3]
      %halved = tfl.floor_div(%wide, %factors)
      %narrow = tfl.cast(%halved) : i32[3]
      %target = tfl.concatenation(%narrow, %four)
      %y = tfl.reshape(%x, %target) : f32[*]
      return %y
    })");
  EXPECT_EQ(ToString(Must(FactOfOutput(module)).type), "f32[?,2,3,4]");
}

TEST_F(EvalTest, AnUnknownIndexGivesNoValue) {
  const auto picked = [&](const std::string& shape) {
    return Must(FactOfOutput(Parse("graph @main(%x: f32" + shape + R"() {
      %table = constant i32[3] [7, 8, 9]
      %shape = tfl.shape(%x) {out_type = "INT32"}
      %y = tfl.gather(%table, %shape)
      return %y
    })")));
  };
  EXPECT_EQ(picked("[2,1]").value, Constant("i32[2] [9, 8]"));
  EXPECT_EQ(picked("[?,1]"), Fact{Type(DType::kInt32, {2})});
  EXPECT_EQ(picked("[5,1]"), Fact{Type(DType::kInt32, {2})});
}

TEST_F(EvalTest, ShapesThatDoNotFitAreNamed) {
  EXPECT_TRUE(FailsWith(FactOfOutput(Parse(R"(
    graph @main(%x: f32[?,8,8,3], %w: f32[4,3,3,2]) {
      %y = tfl.conv_2d(%x, %w) {stride_h = 1, stride_w = 1} : f32[*]
      return %y
    })")),
                        "the weights [4,3,3,2] do not fit the input [?,8,8,3]"));
}

TEST_F(EvalTest, BranchesGiveWhatHoldsForBoth) {
  const auto result = [&](const std::string& operand) {
    return ToString(Must(FactOfOutput(Parse("graph @main(%c: bool[], %x: " + operand + R"() {
      %y = tfl.if(%c, %x) {then_subgraph_index = @same, else_subgraph_index = @twice} : f32[*]
      return %y
    }
    graph @same(%x: f32[2,3]) {
      return %x
    }
    graph @twice(%x: f32[2,3]) {
      %y = tfl.concatenation(%x, %x)
      return %y
    })")))
                        .type);
  };
  EXPECT_EQ(result("f32[2,3]"), "f32[?,3]");
  EXPECT_EQ(result("f32[2,5]"), "f32[*]");
}

TEST_F(EvalTest, ScalesFollowTheirChannels) {
  const Tensor x = Constant("i4[2,3]<axis 1, 1:0, 2:1, 4:0> [1, 2, 3, -4, -5, -6]");
  EXPECT_EQ(Must(Transpose(x, Dims{1, 0})),
            Constant("i4[3,2]<axis 0, 1:0, 2:1, 4:0> [1, -4, 2, -5, 3, -6]"));
  EXPECT_EQ(Must(Reshape(x, {2, 1, 3, 1})).type().quantization()->axis, 2);
  EXPECT_TRUE(FailsWith(Reshape(x, {3, 2}), "holds the channels"));
  EXPECT_EQ(Must(BroadcastTo(x, {5, 2, 3})).type().quantization()->axis, 2);

  const Tensor first = Must(Slice(x, -1, 0, 1));
  const Tensor rest = Must(Slice(x, -1, 1, 3));
  EXPECT_EQ(first, Constant("i4[2,1]<1:0> [1, -4]"));
  EXPECT_EQ(Must(Concatenate(std::vector{first, rest}, 1)), x);
  EXPECT_EQ(Must(Concatenate(std::vector{x, x}, 0)).type(), x.type().WithShape({4, 3}));
  EXPECT_TRUE(FailsWith(Concatenate(std::vector{rest, Must(Slice(x, 1, 0, 2))}, 0), "cannot join"));

  const Tensor real = Must(Dequantize(x));
  EXPECT_EQ(real, Constant("f32[2,3] [1, 2, 12, -4, -12, -24]"));
  EXPECT_EQ(Must(Quantize(real, x.type())), x);
}

TEST_F(EvalTest, ArithmeticOnConstantsChecksItsArguments) {
  const Tensor x = Constant("f16[2,1] [1, 2]");
  EXPECT_EQ(Must(Multiply(x, Constant("f16[2] [3, 0.5]"))), Constant("f16[2,2] [3, 0.5, 6, 1]"));
  EXPECT_EQ(Must(Add(Constant("i8[] [127]"), Constant("i8[] [1]"))), Constant("i8[] [-128]"));
  EXPECT_TRUE(FailsWith(Add(x, Constant("f32[] [1]")), "differ"));
  EXPECT_TRUE(FailsWith(Add(Constant("i8[]<1:0> [1]"), Constant("i8[] [1]")), "quantized"));
  EXPECT_TRUE(FailsWith(Transpose(x, Dims{0, 0}), "no permutation"));
  EXPECT_TRUE(FailsWith(Slice(x, 0, 1, 3), "no range"));
  EXPECT_TRUE(FailsWith(Reshape(Tensor(), {}), "not at hand"));
}

}  // namespace
}  // namespace graft::eval
