#include <atomic>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "graft/graft.h"
#include "gtest/gtest.h"
#include "lib/support/strings.h"
#include "test/support/status.h"
#include "test/support/toy.h"

namespace graft::test {
namespace {

// conv, then `convolutions - 1` times add, relu, conv. Bias k starts as 1 and is named bk.
Module Chain(int convolutions) {
  std::string body = "%k1 = conv(%x, %c1)";
  for (int i = 1; i < convolutions; ++i) {
    Append(body, " %b", i, " = constant f32[4] splat 1 %a", i, " = add(%k", i, ", %b", i, ") %r", i,
           " = relu(%a", i, ") %k", i + 1, " = conv(%r", i, ", %c1)");
  }
  return Parse(Cat(body, " return %k", convolutions));
}

std::string Biases(const Graph& graph) {
  std::string biases;
  for (const Node node : graph.operators()) {
    if (node.is("add")) Append(biases, node.operand(1).constant()->splat().value());
  }
  return biases;
}

enum class Style { kNothing, kSetOperand, kReplaceInner, kRebuild, kClone };

// Doubles the bias until it reaches `limit`, in one of the ways that a callback may be written.
Rule DoubleBias(Style style, double limit) {
  const auto x = wildcard();
  const auto w1 = is_constant(), w2 = is_constant(), bias = is_constant();
  const auto first = is_op("conv")(x, w1);
  const auto add = is_op("add")(first, bias);
  const auto relu = is_op("relu")(add);
  return {"DoubleBias", is_op("conv")(relu, w2), [=](const Match& match, Edit& edit) -> Outcome {
            const Value doubled =
                edit.Constant(Splat(std::min(limit, 2 * *match[bias].tensor().splat())));
            if (style == Style::kSetOperand) edit.SetOperand(match[add], 1, doubled);
            if (style == Style::kReplaceInner)
              edit.Replace(match[add], edit.Op("add", {match[first], doubled}));
            if (style == Style::kRebuild) {
              const Node sum = edit.Op("add", {edit.Op("conv", {match[x], match[w1]}), doubled});
              edit.Replace(match.root(), edit.Op("conv", {edit.Op("relu", {sum}), match[w2]}));
            }
            if (style == Style::kClone) {
              const Node sum = edit.Clone(
                  match[add], {edit.Clone(match[first], {match[x], match[w1]}), doubled});
              edit.Replace(match.root(),
                           edit.Clone(match.root(), {edit.Clone(match[relu], {sum}), match[w2]}));
            }
            return Accept();
          }};
}

TEST(MatchReuse, EveryCombinationPicksItsSitesWhateverTheCallbackDoes) {
  struct Case {
    Reuse reuse;
    Order order;
    std::string once;
    std::string until_stable;
  };
  const std::vector<Case> cases = {
      {Reuse::kOverlapping, Order::kProducersFirst, "2222", "8888"},
      {Reuse::kOverlapping, Order::kConsumersFirst, "2222", "8888"},
      {Reuse::kDisjoint, Order::kProducersFirst, "2121", "8181"},
      {Reuse::kDisjoint, Order::kConsumersFirst, "1212", "1818"},
  };
  for (const Case& test : cases) {
    for (const Repeat repeat : {Repeat::kOnce, Repeat::kUntilStable}) {
      for (const Style style : {Style::kNothing, Style::kSetOperand, Style::kReplaceInner,
                                Style::kRebuild, Style::kClone}) {
        SCOPED_TRACE(Cat(test.once, " repeat ", static_cast<int>(repeat), " style ",
                         static_cast<int>(style)));
        Module module = Chain(5);
        const Report report =
            Must(Apply(module, {DoubleBias(style, 8)}, {test.reuse, test.order, repeat}));
        const std::string& changed = repeat == Repeat::kOnce ? test.once : test.until_stable;
        EXPECT_EQ(Biases(module.graph(0)), style == Style::kNothing ? "1111" : changed);
        if (repeat == Repeat::kUntilStable) continue;
        const int sites = test.reuse == Reuse::kDisjoint ? 2 : 4;
        EXPECT_EQ(report.rules[0].accepted, sites);
        EXPECT_EQ(report.rules[0].blocked_by_claim, 4 - sites);
        EXPECT_EQ(report.commits, style == Style::kNothing ? 0 : sites);
      }
    }
  }
}

TEST(MatchReuse, TheRelayPresetPicksRelaysSitesAndExplainsTheRest) {
  const RuleSet rules = Must(RuleSet::Compile(Toy(), {DoubleBias(Style::kSetOperand, 2)}));
  for (const auto& [convolutions, biases] : {std::pair(4, "212"), {5, "1212"}, {6, "21212"}}) {
    Module module = Chain(convolutions);
    Must(Rewrite(module, rules, RewriteOptions::Relay()));
    EXPECT_EQ(Biases(module.graph(0)), biases);
  }
  const Module module = Chain(5);
  const NearMiss miss =
      Must(Explain(module.graph(0), rules, "DoubleBias", RewriteOptions::Relay())).at(0);
  EXPECT_EQ(miss.reason, "%k4 was claimed by the match at %k5; use kOverlapping");
  EXPECT_EQ(miss.root, Named(module.graph(0), "k4").node());
  EXPECT_EQ(Biases(module.graph(0)), "1111");
}

Rule Count(const std::string& name, const Pattern& pattern, const Outcome& outcome,
           int priority = 0) {
  return {
      name, pattern, [outcome](const Match&, Edit&) { return outcome; }, {.priority = priority}};
}

TEST(MatchReuse, DiamondsAndResidualConnections) {
  Module diamond = Parse("%a = neg(%x) %l = relu(%a) %r = relu(%a) %j = add(%l, %r) return %j");
  const Rule branch = Count("Branch", is_op("relu")(is_op("neg").shared()), Accept());
  EXPECT_EQ(Must(Apply(diamond, {branch})).rules[0].accepted, 2);
  EXPECT_EQ(Must(Apply(diamond, {branch}, {.reuse = Reuse::kDisjoint})).rules[0].accepted, 1);
  const Rule alone = Count("Alone", is_op("relu")(is_op("neg")), Accept());
  EXPECT_EQ(Must(Apply(diamond, {alone})).rules[0].blocked_by_outside_user, 2);
  EXPECT_EQ(Must(Apply(diamond, {alone}, {.allow_outside_users = true})).rules[0].accepted, 2);

  // One match's root is the next one's input, which is no overlap.
  Module residual =
      Parse("%a = relu(%x) %s = add(%a, %x) %b = relu(%s) %t = add(%s, %b) return %t");
  const auto x = wildcard();
  const Rule block = Count("Block", is_op("relu")(x) + x, Accept());
  EXPECT_EQ(Must(Apply(residual, {block}, RewriteOptions::Relay())).rules[0].accepted, 2);
}

TEST(Outcome, CopiesAReasonFromABuffer) {
  char buffer[] = "too wide";  // NOLINT(*-avoid-c-arrays): the case under test.
  const Outcome outcome = Decline(buffer);
  buffer[0] = 0;
  EXPECT_EQ(outcome.reason(), "too wide");
}

TEST(MatchReuse, ADeclineClaimsNothingAndResumesAtTheNextBinding) {
  Module module = Parse("%a = add(%x, %y) return %a");
  const auto sum = wildcard() + wildcard();
  const Report report = Must(Apply(module,
                                   {Count("Late", sum, Accept()), Count("Blocked", sum, Accept()),
                                    Count("Early", sum, Decline("no"), 1)},
                                   {.reuse = Reuse::kDisjoint}));
  EXPECT_EQ(report.Find("Early")->declined, 2);
  EXPECT_EQ(report.Find("Late")->accepted, 1);
  EXPECT_EQ(report.Find("Blocked")->blocked_by_claim, 2);
}

// from(x) -> to(x)
Rule Rename(const std::string& from, const std::string& to,
            Exactness exactness = Exactness::kExact) {
  const auto x = wildcard();
  return {from + "2" + to,
          is_op(from)(x),
          [=](const Match& match, Edit& edit) {
            return edit.Replace(match.root(), edit.Op(to, {match[x]}));
          },
          {.exactness = exactness}};
}

// outer(inner(x)) -> result(x), or x itself.
Rule Merge(const std::string& outer, const std::string& inner, const std::string& result) {
  const auto x = wildcard();
  return {outer + inner, is_op(outer)(is_op(inner)(x)), [=](const Match& match, Edit& edit) {
            return edit.Replace(match.root(),
                                result.empty() ? match[x] : edit.Op(result, {match[x]}).result());
          }};
}

TEST(Rewrite, ConsumersFirstLetsTheLongestFusionWin) {
  for (const auto& [order, formula] :
       {std::pair(Order::kProducersFirst, "relu(tanh(x))"), {Order::kConsumersFirst, "leaky(x)"}}) {
    Module module = Parse("%a = neg(%x) %b = relu(%a) return %b");
    Must(Apply(module, {Rename("neg", "tanh"), Merge("relu", "neg", "leaky")}, {.order = order}));
    EXPECT_EQ(Formula(module.graph(0)), formula);
  }
}

TEST(Rewrite, OneSweepReportsTheNodesThatItLeftUnvisited) {
  Module module = Parse("%a = neg(%x) return %a");
  const Report report = Must(Apply(module, {Rename("neg", "relu"), Rename("relu", "tanh")}));
  EXPECT_EQ(Formula(module.graph(0)), "relu(x)");
  EXPECT_EQ(report.rules[0].unvisited, 1);
}

TEST(Rewrite, RulesThatUndoEachOtherAreNamed) {
  Module module = Parse("%t = tanh(%y) %a = neg(%x) return %a, %t");
  const auto result =
      Apply(module, {Rename("tanh", "leaky"), Rename("neg", "relu"), Rename("relu", "neg")},
            {.repeat = Repeat::kUntilStable});
  EXPECT_TRUE(
      FailsWith(result, "commits, neg2relu and relu2neg still change the graph, last at %a"));
}

TEST(Rewrite, ACascadeAgainstTheSweepNeedsNoSweepPerStep) {
  std::string body = "%0 = neg(%x)";
  for (int i = 1; i < 200; ++i) Append(body, " %", i, " = neg(%", i - 1, ")");
  Module module = Parse(body + " %t = tanh(%199) return %t");
  const Report report =
      Must(Apply(module, {Merge("tanh", "neg", "tanh")}, {.repeat = Repeat::kUntilStable}));
  EXPECT_EQ(Formula(module.graph(0)), "tanh(x)");
  EXPECT_EQ(report.sweeps, 1);
}

TEST(Rewrite, UntilStableEndsWhereRepeatedSweepsDo) {
  const auto x = wildcard(), y = wildcard();
  const std::vector<Rule> rules = {
      Merge("neg", "neg", ""), Merge("relu", "relu", "relu"), Rename("tanh", "relu"),
      Rule("SubIsAdd", x - y,
           [=](const Match& match, Edit& edit) {
             return edit.Replace(match.root(),
                                 edit.Op("add", {match[x], edit.Op("neg", {match[y]})}));
           }),
      Rule("FirstOperand", is_op({"dense", "concat"}), [](const Match& match, Edit& edit) {
        return edit.Replace(match.root(), edit.Op("tanh", {match.root().operand(0)}));
      })};
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    Module swept = RandomModule(random, 16);
    Module stable = swept.Clone();
    // With outside users allowed the rules are confluent, so the order of commits cannot matter.
    RewriteOptions options = {.reuse = static_cast<Reuse>(seed % 2),
                              .order = static_cast<Order>(seed / 2 % 2),
                              .allow_outside_users = true};
    while (Must(Apply(swept, rules, options)).commits > 0) {
    }
    options.repeat = Repeat::kUntilStable;
    Must(Apply(stable, rules, options));
    ASSERT_EQ(Formula(stable.graph(0)), Formula(swept.graph(0))) << "seed " << seed;
    ASSERT_EQ(Must(Apply(stable, rules, options)).commits, 0) << "seed " << seed;
  }
}

TEST(Rewrite, CanBeLimitedByExactnessAndByCount) {
  Module module = Parse("%a = neg(%x) %b = neg(%a) %c = tanh(%b) return %c");
  const std::vector<Rule> rules = {Rename("neg", "relu"),
                                   Rename("tanh", "leaky", Exactness::kLossy)};
  EXPECT_TRUE(Must(Apply(module, rules, {.max_rewrites = 1})).reached_max_rewrites);
  EXPECT_EQ(Formula(module.graph(0)), "tanh(neg(relu(x)))");
  const Report report =
      Must(Apply(module, rules, {.allow = Exactness::kRounding, .explain = "tanh2leaky"}));
  EXPECT_EQ(Formula(module.graph(0)), "tanh(relu(relu(x)))");
  EXPECT_EQ(report.near_misses.at(0).reason,
            "the rule declined: its exactness is 'lossy', and the run allows 'rounding'");
}

TEST(Rewrite, VisitsCalleesFirstWithOneContext) {
  Module module = Parse("%a = call(%x) {callee = @f} : f32[4] %n = neg(%a) return %n",
                        "graph @f(%p: f32[4]) { %r = neg(%p) return %r }");
  const Report report =
      Must(Apply(module, {Rule("Note", is_op("neg"), [](const Match&, Edit& edit) {
                   edit.context().Warn(Cat(++edit.context().state<int>(), edit.graph().name()));
                   edit.context().Warn("once");
                   return Accept();
                 })}));
  EXPECT_EQ(report.warnings, (std::vector<std::string>{"1f", "once", "2main"}));
}

TEST(Rewrite, TracesEachCommit) {
  Module module = Parse("%a = neg(%x) return %a");
  std::string trace;
  Tracer tracer([&](const std::string& text) { trace += text; });
  Must(Apply(module, {Rename("neg", "relu")}, {.observers = {&tracer}}));
  EXPECT_EQ(trace,
            "neg2relu at %a (exact)\n  - %a = neg(%x) : f32[4]\n  + %a = relu(%x) : f32[4]\n");
}

TEST(RuleSet, RefusesDuplicateNamesAndForeignGraphs) {
  EXPECT_TRUE(FailsWith(RuleSet::Compile(Toy(), {Rename("neg", "relu"), Rename("neg", "relu")}),
                        "two rules"));
  EXPECT_TRUE(FailsWith(RuleSet::Compile(Toy(), {Rename("nope", "relu")}), "rule nope2relu"));
  const Registry other;
  Graph graph(other);
  EXPECT_TRUE(FailsWith(Rewrite(graph, Must(RuleSet::Compile(Toy(), {}))), "different registries"));
}

Module Negations(int count) {
  Module module(Toy());
  Graph& graph = module.AddGraph();
  const Type type(DType::kFloat32, {4});
  Value last = graph.AddInput(type, "x");
  for (int i = 0; i < count; ++i) last = graph.AddNode("neg", {last}, {}, std::span(&type, 1));
  graph.AddOutput(last);
  return module;
}

TEST(Threads, ShareOneRuleSet) {
  const RuleSet rules =
      Must(RuleSet::Compile(Toy(), {Merge("neg", "neg", ""), DoubleBias(Style::kRebuild, 4)}));
  std::atomic<int64_t> commits = 0;
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        Module negations = Negations(2000);
        Module chain = Chain(51);
        commits += Must(Rewrite(negations, rules)).commits + Must(Rewrite(chain, rules)).commits;
      });
    }
  }
  EXPECT_EQ(commits, 4 * (1000 + 50));
}

TEST(Scale, NothingRecursesOnAChainOfAMillionOperators) {
  Module module = Negations(1'000'000);
  Graph& graph = module.graph(0);
  EXPECT_EQ(Must(Rewrite(graph, Must(RuleSet::Compile(Toy(), {Rename("neg", "relu")})))).commits,
            1'000'000);
  EXPECT_TRUE(IsOk(Verify(graph)));
  EXPECT_TRUE(ToText(graph).ends_with("return %999999\n}\n"));
  EXPECT_TRUE(IsOk(ApplyEdit(
      graph, [&](Edit& edit) { return edit.Replace(graph.output(0).value, graph.input(0)); })));
  EXPECT_EQ(graph.num_operators(), 0);
}

}  // namespace
}  // namespace graft::test
