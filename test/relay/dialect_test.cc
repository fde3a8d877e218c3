// The core's patterns, rewrites and partitions on Relay.

#include <string>
#include <vector>

#include "graft/eval/evaluator.h"
#include "graft/graft.h"
#include "graft/relay/relay.h"
#include "gtest/gtest.h"
#include "test/relay/support.h"

namespace graft::relay {
namespace {

using test::Code;
using test::Must;
using test::ReadRelay;
using test::RelayOps;

size_t Count(const Module& module, const Pattern& pattern) {
  return Must(FindAll(module.graph(0), pattern)).size();
}

TEST(RelayDialect, TuplesFunctionsAndArithmeticMatch) {
  const Module module = ReadRelay(R"(
    def @main(%x: Tensor[(4), float32], %c: bool) {
      %0 = split(%x, indices_or_sections=2);
      %1 = concatenate((%0.1, %0.0));
      %2 = fn (%p, Composite="demo") { nn.relu(%p) };
      %3 = meta[relay.Constant][0] * %2(%1);
      if (%c) { %3 - 1f } else { exp(%3) }
    })");
  auto split = is_op("split")(is_var("x"));
  EXPECT_EQ(Count(module, is_op("concatenate")(is_tuple({split.result(1), split.result(0)}))), 1);
  EXPECT_EQ(Count(module, is_op("concatenate")(is_tuple({split.result(0), split.result(1)}))), 0);
  EXPECT_EQ(Count(module, is_composite("demo") * is_constant()), 1);
  EXPECT_EQ(Count(module, is_composite("other")), 0);
  EXPECT_EQ(Count(module, is_call(is_op("nn.relu"))), 1);
  EXPECT_EQ(Count(module, is_if(is_var("c"), wildcard() - is_constant(1), is_op("exp"))), 1);
  EXPECT_EQ(Count(module, is_op("split").has_attr("axis", 0)), 1);
}

TEST(RelayDialect, PartitionsPrintAsCompositeFunctionsThatKeepTheirSpans) {
  Module module = ReadRelay(R"(
    def @main(%x: Tensor[(2), float32]) {
      %0 = add(%x, 1f) /* span=model.py:3:4 */;
      nn.relu(%0) /* span=model.py:4:8 */
    })");
  const Pattern pattern = is_op("nn.relu")(wildcard() + is_constant());
  Must(Partition(module, pattern, {.name = "demo.add_relu", .call = CompositeCall()}));
  EXPECT_EQ(Code(module), R"(
def @main(%x: Tensor[(2), float32]) -> Tensor[(2), float32] {
  %1 = fn (%x: Tensor[(2), float32], Composite="demo.add_relu", PartitionedFromPattern="add_nn.relu_") -> Tensor[(2), float32] {
    %0 = add(%x, 1f) /* span=model.py:3:4 */;
    nn.relu(%0) /* span=model.py:4:8 */
  };
  %1(%x) /* span=model.py:3:4 .. model.py:4:8 */
}
)");
  const std::vector<Tensor> inputs = {Tensor::Of<float>({2}, {-3, 2})};
  EXPECT_TRUE(Must(eval::Evaluate(module.graph(0), inputs))[0] == Tensor::Of<float>({2}, {0, 3}));
  Must(Inline(module));
  EXPECT_EQ(module.num_graphs(), 1);
  EXPECT_EQ(Count(module, pattern), 1);
}

TEST(RelayDialect, RunsLoopsThatCaptureValues) {
  const Module module = ReadRelay(R"(
    def @main(%n: int32, %step: int32) {
      let %loop = fn (%i: int32, %sum: int32) -> int32 {
        if (%i < %n) { %loop(%i + 1, %sum + %step) } else { %sum }
      };
      %loop(0, 100)
    })");
  const std::vector<Tensor> inputs = {Tensor::Scalar(5), Tensor::Scalar(3)};
  EXPECT_TRUE(Must(eval::Evaluate(module.graph(0), inputs))[0] == Tensor::Scalar(115));
}

TEST(RelayDialect, NothingIsComputedFromWhatTheTextLacks) {
  for (const char* text : {"add(meta[relay.Constant][0] /* ty=float32 */, 1f)",
                           "sum(1f, meta[relay.attrs.ReduceAttrs][0]) /* ty=float32 */"}) {
    EXPECT_TRUE(absl::IsUnimplemented(eval::Evaluate(ReadRelay(text).graph(0), {}).status()))
        << text;
  }
}

TEST(RelayDialect, RefusesToWriteWhatRelayCannotSay) {
  const auto write = [](const std::string& text) {
    return Write(Must(ParseText(RelayOps(), text)));
  };
  EXPECT_TRUE(test::FailsWith(write("graft 1 tflite graph @g() { return }"), "dialect \"tflite\""));
  EXPECT_TRUE(test::FailsWith(write("graft 1 relay graph @g(%x: i8[]<0.5:0>) { return %x }"),
                              "Relay has no type"));
  EXPECT_TRUE(test::FailsWith(write("graft 1 relay graph @g() { %y = f(_) : f32[] return %y }"),
                              "absent operands"));
}

}  // namespace
}  // namespace graft::relay
