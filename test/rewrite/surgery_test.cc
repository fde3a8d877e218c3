#include <string>
#include <vector>

#include "graft/graft.h"
#include "gtest/gtest.h"
#include "test/support/status.h"
#include "test/support/toy.h"

namespace graft::test {
namespace {

constexpr const char* kSkip =
    "%a = neg(%x) %b = relu(%a) %c = add(%b, %a) %d = mul(%c, %y) return %d";

std::string Extracted(const std::vector<std::string>& inputs,
                      const std::vector<std::string>& outputs) {
  Module module = Parse(kSkip);
  EXPECT_TRUE(IsOk(Extract(module, inputs, outputs)));
  EXPECT_TRUE(IsOk(Verify(module)));
  std::string text;
  for (const Value input : module.graph(0).inputs()) text += std::string(input.name()) + " ";
  return text + "-> " + Formula(module.graph(0));
}

TEST(Extract, CutsAtNamedValues) {
  EXPECT_EQ(Extracted({}, {"b"}), "x -> relu(neg(x))");
  EXPECT_EQ(Extracted({"y", "c"}, {}), "y c -> mul(c, y)");
  EXPECT_EQ(Extracted({"b", "a"}, {"c"}), "b a -> add(b, a)");
}

TEST(Extract, NamesWhatIsMissingAndChangesNothing) {
  Module module = Parse(kSkip);
  const std::string before = ToText(module);
  EXPECT_TRUE(FailsWith(Extract(module, {"b"}, {"c"}), "\"a\""));
  EXPECT_TRUE(FailsWith(Extract(module, {"c"}, {}), "\"y\""));
  EXPECT_TRUE(FailsWith(Extract(module, {}, {"nothing"}), "nothing"));
  EXPECT_EQ(ToText(module), before);
}

TEST(Graph, FindsAValueByName) {
  const Module module = Parse(kSkip);
  EXPECT_TRUE(Must(module.graph(0).Find("b")).node().is("relu"));
  EXPECT_EQ(Must(module.graph(0).Find("y")), module.graph(0).input(1));
  EXPECT_TRUE(FailsWith(module.graph(0).Find("nothing"), "nothing"));
}

TEST(Reorder, KeepsOperandsAndEffectsInOrder) {
  Module module = Parse("%a = neg(%x) %b = relu(%y) store(%a) store(%b) return %a");
  Graph& graph = module.graph(0);
  const std::vector<Node> n = graph.operators();
  for (const std::vector<Node>& wrong :
       {std::vector{n[2], n[0], n[1], n[3]}, {n[0], n[1], n[3], n[2]}, {n[0]}}) {
    EXPECT_FALSE(Reorder(graph, wrong).ok());
  }
  EXPECT_TRUE(IsOk(Reorder(graph, std::vector{n[0], n[2], n[1], n[3]})));
  EXPECT_EQ(Operators(graph), "neg store relu store");
  EXPECT_TRUE(IsOk(Verify(graph)));
}

}  // namespace
}  // namespace graft::test
