// What the rewriter and the pipeline look at again, and what they may leave alone.

#include <random>
#include <string>
#include <vector>

#include "graft/graft.h"
#include "gtest/gtest.h"
#include "lib/support/strings.h"
#include "test/support/status.h"
#include "test/support/toy.h"

namespace graft::test {
namespace {

// A relu, a long way of leaky operators, and a neg.
Module RelusFarFromNeg() {
  std::string body = "%0 = relu(%x)";
  for (int i = 1; i < 40; ++i) Append(body, " %", i, " = leaky(%", i - 1, ")");
  return Parse(body + " %n = neg(%39) return %n");
}

// from(x) -> to(x)
Rule Turn(const std::string& from, const std::string& to) {
  return {from + "2" + to, is_op(from), [=](const Match& match, Edit& edit) {
            return edit.Replace(match.root(), edit.Op(to, {match.root().operand(0)}));
          }};
}

Rule Refuse(RuleOptions options, bool asks_for_graph = false) {
  const auto refuse = [=](const Match&, Edit& edit) {
    return Decline(asks_for_graph ? edit.graph().name() : "no");
  };
  return {"Refuse", is_op("relu"), refuse, options};
}

// Each rule is a pass of its own.
PipelineReport RunRounds(Module& module, const std::vector<Rule>& rules) {
  PassRegistry registry;
  std::vector<std::string> names;
  for (const Rule& rule : rules) {
    names.push_back(rule.name());
    EXPECT_TRUE(IsOk(registry.Register({.name = rule.name(), .stages = {{.rules = {rule}}}})));
  }
  return Must(RunPasses(module, registry, names, {.repeat = Repeat::kUntilStable}));
}

TEST(Revisits, OnlyALocalRuleIsSparedAfterAChangeElsewhere) {
  for (const auto& [rule, declines] : {std::pair(Refuse({.is_local = true}), 1),
                                       {Refuse({}), 2},
                                       {Refuse({.is_local = true}, true), 2}}) {
    Module run = RelusFarFromNeg(), rounds = RelusFarFromNeg();
    const std::vector<Rule> rules = {rule, Turn("neg", "tanh")};
    EXPECT_EQ(Must(Apply(run, rules, {.repeat = Repeat::kUntilStable})).rules[0].declined,
              declines);
    EXPECT_EQ(RunRounds(rounds, rules).passes[0].report.rules[0].declined, declines);
  }
}

TEST(Revisits, ACallbackThatLooksFarSeesWhatChangedThere) {
  const Rule waits("Waits", is_op("relu"), [](const Match& match, Edit& edit) -> Outcome {
    if (!match.root().graph().output(0).value.node().is("tanh")) return Decline("not yet");
    return edit.Replace(match.root(), match.root().operand(0));
  });
  Module run = RelusFarFromNeg(), rounds = RelusFarFromNeg();
  EXPECT_EQ(
      Must(Apply(run, {waits, Turn("neg", "tanh")}, {.repeat = Repeat::kUntilStable})).commits, 2);
  EXPECT_EQ(RunRounds(rounds, {waits, Turn("neg", "tanh")}).commits, 2);
}

TEST(Revisits, RoundsEndWhereNoRuleHasAnythingLeft) {
  const auto x = wildcard(), y = wildcard();
  const auto to_x = [=](const Match& match, Edit& edit) {
    return edit.Replace(match.root(), match[x]);
  };
  const auto neg = is_op("neg");
  const std::vector<Rule> rules = {
      Rule("Cancel", neg(neg(x)), to_x, {.is_local = true}),
      Rule("Twice", is_op("mul")(x, x), to_x, {.is_local = true}),
      Rule("Lonely", is_op("add")(x.has_uses(1), neg(y)), to_x),
      Rule("Deep", is_op("dense")(neg(is_op("add")(x, is_constant())), variadic()), to_x),
      Turn("sub", "neg"),
      Turn("relu", "neg"),
      Rule("Rare", is_op("concat")(x, is_constant(1)), to_x)};
  int64_t commits = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    Module module = RandomModule(random, 300);
    commits += RunRounds(module, rules).commits;
    ASSERT_EQ(Must(Apply(module, rules)).commits, 0) << "seed " << seed;
  }
  EXPECT_GT(commits, 5000);
}

}  // namespace
}  // namespace graft::test
