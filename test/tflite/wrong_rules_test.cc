// What a user's wrong rule runs into before a runtime does.

#include <functional>
#include <string>
#include <utility>

#include "graft/graft.h"
#include "graft/tflite/tflite.h"
#include "gtest/gtest.h"
#include "test/support/status.h"

namespace graft::tflite {
namespace {

using test::FailsWith;
using test::IsOk;
using test::Must;

constexpr const char* kConvolutions = R"(graft 1 tflite
module {signatures = [["serve", @main, ["x", "q"], ["y", "z"]]]}
graph @main(%x {signature = ["serve", "x"]}: f32[1,2,2,1],
            %q {signature = ["serve", "q"]}: i8[1,2,2,1]<0.5:0>) {
  %w = constant f32[1,1,1,1] [2]
  %b = constant f32[1] [1]
  %y = tfl.conv_2d(%x, %w, %b) {padding = "VALID", stride_h = 1, stride_w = 1}
  %v = constant i8[1,1,1,1]<0.5:0> [2]
  %c = constant i32[1]<0.25:0> [1]
  %z = tfl.conv_2d(%q, %v, %c) {padding = "VALID", stride_h = 1, stride_w = 1} : i8[1,2,2,1]<1:0>
  return %y {signature = ["serve", "y"]}, %z {signature = ["serve", "z"]}
})";

class WrongRule : public testing::Test {
 protected:
  static Registry Ops() {
    Registry registry;
    EXPECT_TRUE(IsOk(RegisterOps(registry)));
    return registry;
  }

  // Runs the callback on the convolution of that type. A failure must leave the module alone.
  absl::Status Run(DType dtype, const std::function<void(Node, Edit&)>& callback) {
    const Rule rule("Wrong", is_op("tfl.conv_2d").has_dtype(dtype), [&](const Match& m, Edit& e) {
      callback(m.root(), e);
      return Accept();
    });
    const std::string before = ToText(module_);
    absl::Status status = Rewrite(module_, Must(RuleSet::Compile(registry_, {rule}))).status();
    EXPECT_TRUE(status.ok() || ToText(module_) == before);
    return status;
  }

  Registry registry_ = Ops();
  Module module_ = Must(ParseText(registry_, kConvolutions));
};

TEST_F(WrongRule, AFloatConvolutionNeedsABias) {
  const auto drop_bias = [](Node conv, Edit& edit) {
    edit.Replace(conv, edit.Op("tfl.conv_2d", {conv.operand(0), conv.operand(1)}, conv.attrs()));
  };
  EXPECT_TRUE(FailsWith(Run(DType::kFloat32, drop_bias), "no bias"));
}

TEST_F(WrongRule, AnInt8ConvolutionNeedsScales) {
  const auto drop_scale = [](Node conv, Edit& edit) {
    edit.SetOperand(conv, 1, edit.Constant(Tensor::Of<int8_t>({1, 1, 1, 1}, {3})));
  };
  EXPECT_TRUE(FailsWith(Run(DType::kInt8, drop_scale), "no scale"));
}

TEST_F(WrongRule, AMisspeltAttributeIsRefusedWhereItIsSetOrRead) {
  const auto set = [](Node conv, Edit& edit) { edit.SetAttr(conv, "stride_x", 2); };
  const auto read = [](Node conv, Edit& edit) {
    if (conv.attr("fused_activation").as_string() == "RELU") edit.Erase(conv);
  };
  EXPECT_TRUE(FailsWith(Run(DType::kFloat32, set), "stride_x"));
  EXPECT_TRUE(FailsWith(Run(DType::kFloat32, read), "fused_activation"));
  const Rule asks("Asks", is_op("tfl.conv_2d").has_attr("paddding", "SAME"),
                  [](const Match&, Edit&) { return Accept(); });
  EXPECT_TRUE(FailsWith(Rewrite(module_, Must(RuleSet::Compile(registry_, {asks}))), "paddding"));
}

TEST_F(WrongRule, ASignatureThatLosesAnOutputGetsAWarning) {
  ASSERT_TRUE(IsOk(Run(DType::kInt8, [](Node, Edit& edit) { edit.RemoveOutput(1); })));
  std::string warnings;
  EXPECT_TRUE(IsOk(Write(module_, {.warn = [&](const std::string& text) { warnings += text; }})));
  EXPECT_NE(warnings.find("serve"), std::string::npos) << warnings;
}

}  // namespace
}  // namespace graft::tflite
