#include <string>
#include <utility>
#include <vector>

#include "graft/graft.h"
#include "gtest/gtest.h"
#include "test/support/status.h"
#include "test/support/toy.h"

namespace graft::test {
namespace {

// from(x) -> to(x)
Rule Respell(const std::string& from, const std::string& to,
             Exactness exactness = Exactness::kExact) {
  auto x = wildcard();
  return Rule(from + "_" + to, is_op(from)(x),
              [=](const Match& match, Edit& edit) {
                return edit.Replace(match.root(), edit.Op(to, {match[x]}));
              },
              {.exactness = exactness});
}

// a - b -> a + neg(b)
Rule SubAsAdd() {
  auto a = wildcard(), b = wildcard();
  return Rule("SubAsAdd", a - b, [=](const Match& match, Edit& edit) {
    return edit.Replace(match.root(), edit.Op("add", {match[a], edit.Op("neg", {match[b]})}));
  });
}

std::string Legalized(const char* body, const Target& target, std::vector<Rule> rules,
                      Exactness allow = Exactness::kInterface) {
  Module module = Parse(body);
  Must(Legalize(module, Must(RuleSet::Compile(Toy(), std::move(rules))),
                {.allow = allow, .targets = {&target}}));
  EXPECT_TRUE(IsOk(Verify(module)));
  return Formula(module.graph(0));
}

constexpr const char* kDifference = "%a = sub(%x, %c2) %b = neg(%a) return %b";

TEST(Legalize, LowersOnlyWhatIsRefused) {
  const std::vector<Rule> rules = {SubAsAdd(), Respell("neg", "tanh")};
  EXPECT_EQ(Legalized(kDifference, AllBut({}), rules), "neg(sub(x, 2))");
  EXPECT_EQ(Legalized(kDifference, AllBut({"sub"}), rules), "neg(add(x, neg(2)))");
  EXPECT_EQ(Legalized(kDifference, AllBut({"sub", "neg"}), rules), "tanh(add(x, tanh(2)))");
}

TEST(Legalize, DropsAChainThatEndsOutside) {
  const std::vector<Rule> circle = {SubAsAdd(), Respell("neg", "tanh"), Respell("tanh", "neg")};
  EXPECT_EQ(Legalized(kDifference, AllBut({"sub", "neg", "tanh"}), circle), "neg(sub(x, 2))");
}

TEST(Legalize, GoesBackFromADeadEnd) {
  const std::vector<Rule> rules = {Respell("neg", "tanh"), Respell("neg", "relu"),
                                   Respell("relu", "leaky")};
  EXPECT_EQ(Legalized(kDifference, AllBut({"neg", "tanh", "relu"}), rules), "leaky(sub(x, 2))");
}

TEST(Legalize, PrefersTheMostExactChain) {
  const std::vector<Rule> rules = {Respell("neg", "tanh", Exactness::kLossy),
                                   Respell("neg", "relu"),
                                   Respell("relu", "leaky", Exactness::kRounding)};
  EXPECT_EQ(Legalized(kDifference, AllBut({"neg", "relu"}), rules), "leaky(sub(x, 2))");
  const Target narrow = AllBut({"neg", "relu", "leaky"});
  EXPECT_EQ(Legalized(kDifference, narrow, rules), "tanh(sub(x, 2))");
  EXPECT_EQ(Legalized(kDifference, narrow, rules, Exactness::kRounding), "neg(sub(x, 2))");
}

TEST(Legalize, TakesADetourOnlyWhereItMust) {
  auto x = wildcard();
  const Rule prepare("Prepare", is_op("neg")(x), [=](const Match& match, Edit& edit) {
    return edit.Replace(match.root(),
                        edit.Op("neg", {edit.Op("relu", {match[x]})}, {{"ready", true}}));
  });
  const Rule any = Respell("neg", "tanh");
  EXPECT_EQ(Legalized(kDifference, AllBut({"neg"}), {prepare, any}), "tanh(sub(x, 2))");
  const Rule picky("Picky", is_op("neg")(x).has_attr("ready", true),
                   [=](const Match& match, Edit& edit) {
                     return edit.Replace(match.root(), edit.Op("tanh", {match[x]}));
                   });
  EXPECT_EQ(Legalized(kDifference, AllBut({"neg"}), {prepare, picky}), "tanh(relu(sub(x, 2)))");
}

TEST(Legalize, ServesOneTargetWhereItCannotServeAll) {
  const Target cpu = AllBut({"sub", "leaky"}), npu = AllBut({"sub", "add", "neg"});
  Module module = Parse(kDifference);
  const RuleSet rules = Must(RuleSet::Compile(Toy(), {SubAsAdd(), Respell("neg", "leaky")}));
  Must(Legalize(module, rules, {.targets = {&cpu, &npu}}));
  EXPECT_EQ(Formula(module.graph(0)), "neg(add(x, neg(2)))");
}

TEST(Legalize, EndsAChainThatGrowsForever) {
  auto x = wildcard();
  const Rule twice("Twice", is_op("neg")(x), [=](const Match& match, Edit& edit) {
    const Attrs deeper = {{"depth", match.root().attr("depth").as_int() + 1}};
    return edit.Replace(match.root(), edit.Op("neg", {edit.Op("neg", {match[x]}, deeper)}, deeper));
  });
  EXPECT_EQ(Legalized(kDifference, AllBut({"neg"}), {twice}), "neg(sub(x, 2))");
}

}  // namespace
}  // namespace graft::test
