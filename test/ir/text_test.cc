#include "graft/ir/text.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "gtest/gtest.h"
#include "test/support/status.h"

namespace graft {
namespace {

using test::FailsWith;
using test::Must;

// Version 1, with every construct. Later releases must go on reading exactly this text.
constexpr const char* kVersion1 = R"(graft 1 demo

module {blob = tensor u8[2] [1, 255], start = @"a b"}

graph @main(%x {stored = [1, 3]}: f32[?,3] at "in.py", %0: unknown[*]) with {exported = true} {
  %w = constant i8[2,2]<axis 1, 0.5:0, 1e-05:-3> [1, -2, 3, -128]
  %w#2 = constant f32[3] splat -0.1 at "a":1:2 to "b":3:4
  %1, %"q\"\n\377" = my.op(%x, _, %w, %w#2) {f = 1.0, g = -inf, list = [none, "s", [1], f16[2], @2]} : f32[], bool[0]
  "odd op"(%1)
  %s = constant string[2] ["", "b"]
  %2 = constant f32[1] base64 "AQDAfw=="
  %3 = constant f16[2] [0.5, -65504]
  %4 = constant i4[3] [-8, 7, 0]
  %5 = constant f32[9] opaque "meta"
  return %1 as "y" {signature = "out"}, %x, %s
}

graph @"a b"() {
  return
}

graph @2() {
  return
}
)";

TEST(TextForm, PrintsWhatItParsed) {
  const Registry registry;
  EXPECT_EQ(ToText(Must(ParseText(registry, kVersion1))), kVersion1);
}

TEST(TextForm, ReadsSavedAndPastedVariantsAlike) {
  const Registry registry;
  for (const std::string& text :
       {absl::StrReplaceAll(kVersion1, {{"\n", "\r\n"}}), "\xEF\xBB\xBF" + std::string(kVersion1),
        absl::StrReplaceAll(kVersion1, {{"\n  ", " // note\n\xC2\xA0"}}),
        absl::StrReplaceAll(kVersion1, {{", ", ",\n"}})}) {
    EXPECT_EQ(ToText(Must(ParseText(registry, text))), kVersion1);
  }
}

TEST(TextForm, InfersTypesThatAreLeftOut) {
  Registry registry;
  ASSERT_TRUE(registry.Register({.name = "neg", .infer = SameTypeAsOperand}).ok());
  const Module module =
      Must(ParseText(registry, "graft 1 graph @g(%x: i8[2]) { %y = neg(%x) return %y }"));
  EXPECT_EQ(ToString(module.graph(0).output(0).value.type()), "i8[2]");
}

TEST(TextForm, ErrorsNameTheCauseAndThePlace) {
  const Registry registry;
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"%a = f(%b) : f32[]", "line 3, column 8: %b is not defined"},
      {"%x = f() : f32[]", "%x is defined twice"},
      {"%a = constant i8[1] [300]", "300 does not fit in i8"},
      {"%a = constant f32[3] [1, 2]", "2 elements do not fill the shape [3]"},
      {"%a = constant f32[2] base64 \"AAAA\"", "3 bytes are not a tensor of f32[2]"},
      {"%a = constant f32[99999999999] splat 0", "larger than the limit"},
      {"%a = f() : f32[9999999999,9999999999]", "more elements than the limit"},
      {"%a = f() : i8[2]<axis 0, 1:0, 1:0, 1:0>", "3 scales do not fit axis 0"},
      {"%a, %b = f() : f32[]", "2 names for 1 results"},
      {"%a = f()", "not registered"},
      {"f() {g = @nowhere}", "@nowhere is not defined"},
      {"f() {s = \"open}", "does not end on its line"},
      {"f() {s = " + std::string(500, '['), "nest beyond the limit"},
  };
  for (const auto& [line, message] : cases) {
    const std::string text = "graft 1\ngraph @g(%x: f32[]) {\n" + line + "\nreturn }";
    EXPECT_TRUE(FailsWith(ParseText(registry, text), message)) << line;
  }
  EXPECT_TRUE(FailsWith(ParseText(registry, "graft 2"), "version 2"));
}

TEST(TextForm, RefusesTextCutInsideAGraph) {
  const Registry registry;
  const std::string text = kVersion1;
  for (size_t size = 0; size < text.size() - 1; ++size) {
    EXPECT_FALSE(ParseText(registry, text.substr(0, size)).ok()) << size;
  }
}

TEST(Dot, KeepsNamesPlainAndHighlightsGroups) {
  const Registry registry;
  const Module module = Must(ParseText(registry, kVersion1));
  const Node node = module.graph(0).operators()[0];
  const std::string dot = ToDot(module, {.highlights = {{node}, {node}}});
  EXPECT_NE(dot.find("style=striped"), std::string::npos);

  Graph graph(registry);
  graph.AddInput(Type(), "a\"\\N&\n");
  EXPECT_NE(ToDot(graph).find(R"(label="a\\\"\\\\N&amp;\\n")"), std::string::npos);
}

}  // namespace
}  // namespace graft
