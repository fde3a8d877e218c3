#include "graft/rewrite/meaning.h"

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graft/graft.h"
#include "graft/pattern/extract.h"
#include "gtest/gtest.h"
#include "test/support/status.h"
#include "test/support/toy.h"

namespace graft::test {
namespace {

// A meaning of a user's own.
struct Scale {
  static constexpr std::string_view kName = "Scale";
  Value input;
  double factor = 1;
};

// "times" has its factor as an attribute. "by" has it as its first operand, and may clip too.
Registry TwoDialects() {
  Registry registry;
  EXPECT_TRUE(IsOk(registry.Register({"times", 1, 1, Trait::kPure, {}, SameTypeAsOperand})));
  EXPECT_TRUE(IsOk(registry.Register({"by", 2, 2, Trait::kPure, {}, SameTypeAsOperand})));
  const Meaning<Scale> times = {
      .ops = {"times"},
      .read = [](Node node) { return Scale{node.operand(0), node.attr("factor").as_float()}; },
      .build = [](Edit& edit, const Scale& op) -> Value {
        if (op.factor > 100) return {};
        return edit.Op("times", {op.input}, {{"factor", op.factor}});
      }};
  const Meaning<Scale> by = {.ops = {"by"},
                             .read = [](Node node) -> std::optional<Scale> {
                               if (!node.operand(0).is_constant() || node.attr("clips").as_bool())
                                 return std::nullopt;
                               return Scale{node.operand(1), *node.operand(0).constant()->splat()};
                             },
                             .build = [](Edit& edit, const Scale& op) -> Value {
                               return edit.Op("by", {edit.Constant(Splat(op.factor)), op.input});
                             },
                             .operands = {1}};
  EXPECT_TRUE(IsOk(Define(registry, "first", times)));
  EXPECT_TRUE(IsOk(Define(registry, "second", by)));
  return registry;
}

Rule MergeScales() {
  auto x = wildcard();
  auto inner = is_a<Scale>(x), outer = is_a<Scale>(inner);
  return {"MergeScales", outer, [=](const Match& match, Edit& edit) {
            const double both = match[inner].factor * match[outer].factor;
            return edit.Replace(match.root(), Build(edit, Scale{match[x], both}));
          }};
}

class MeaningTest : public testing::Test {
 protected:
  // The last operator that MergeScales leaves, and how many there are.
  std::string Merged(const std::string& dialect, const std::string& body) {
    Module module = Must(ParseText(registry_, "graft 1 " + dialect +
                                                  "\ngraph @main(%x: f32[4]) {\n"
                                                  "%c = constant f32[4] splat 3\n" +
                                                  body + "\nreturn %y\n}"));
    report_ = Must(Rewrite(module, Must(RuleSet::Compile(registry_, {MergeScales()}))));
    const std::optional<Scale> last = As<Scale>(module.graph(0).output(0).value.node());
    return Operators(module.graph(0)) + " " +
           std::to_string(last ? static_cast<int>(last->factor) : 0);
  }

  Registry registry_ = TwoDialects();
  Report report_;
};

TEST_F(MeaningTest, OneRuleServesEachDialectInItsOwnOperators) {
  EXPECT_EQ(Merged("first", "%a = times(%x) {factor = 2.0}\n%y = times(%a) {factor = 5.0}"),
            "times 10");
  EXPECT_EQ(Merged("second", "%a = by(%c, %x)\n%y = by(%c, %a)"), "by 9");
}

TEST_F(MeaningTest, ANodeWithMoreToItDoesNotMatch) {
  EXPECT_EQ(Merged("second", "%a = by(%c, %x) {clips = true}\n%y = by(%c, %a)"), "by by 3");
  EXPECT_EQ(report_.rules[0].declined, 0);
}

TEST_F(MeaningTest, WhatADialectCannotBuildIsDeclined) {
  EXPECT_EQ(Merged("first", "%a = times(%x) {factor = 20.0}\n%y = times(%a) {factor = 50.0}"),
            "times times 50");
  EXPECT_EQ(report_.rules[0].declined, 1);
  EXPECT_EQ(Merged("third", "%a = by(%c, %x)\n%y = by(%c, %a)"), "by by 3");
}

TEST_F(MeaningTest, WrongDefinitionsAreRefused) {
  const auto read = [](Node node) { return Scale{node.operand(0)}; };
  EXPECT_TRUE(FailsWith(Define<Scale>(registry_, "first", {{"times"}, read}), "already"));
  EXPECT_TRUE(FailsWith(Define<Scale>(registry_, "first", {{"nope"}, read}), "not registered"));
  EXPECT_TRUE(FailsWith(Define<Scale>(registry_, "first", {{"times"}}), "a reader"));
  ASSERT_TRUE(IsOk(registry_.Register({"twice", 1, 1})));
  EXPECT_TRUE(FailsWith(Define<Scale>(registry_, "first", {{"twice"}, read, nullptr, {1}}),
                        "cannot take operand 1"));
  ASSERT_TRUE(IsOk(Define(registry_, Dialect{"first"})));
  EXPECT_TRUE(FailsWith(Define(registry_, Dialect{"first"}), "already"));
}

TEST(Meanings, ARuleCompilesWhereNoOperatorHasItsMeaning) {
  Module module = Parse("%a = neg(%x) return %a");
  EXPECT_EQ(Must(Apply(module, {MergeScales()})).commits, 0);
}

std::optional<int> EvenNumber(Value value) {
  const int number = static_cast<int>(*value.constant()->splat());
  return number % 2 == 0 ? std::optional(number) : std::nullopt;
}

TEST(Extractors, MatchOnlyWhereTheyDeliver) {
  auto even = extract<EvenNumber>(is_constant(), "an even number");
  std::vector<int> seen;
  const Rule rule("Even", is_op("neg")(even), [&](const Match& match, Edit&) {
    seen.push_back(match[even]);
    return Decline("only looking");
  });
  Module module = Parse("%a = neg(%c1) %b = neg(%c2) return %a, %b");
  const Report report = Must(Apply(module, {rule}, {.explain = "Even"}));
  EXPECT_EQ(seen, std::vector{2});
  std::string misses;
  for (const NearMiss& miss : report.near_misses) misses += ToString(miss);
  EXPECT_NE(misses.find("not an even number"), std::string::npos) << misses;
}

TEST(Edits, AnAbandonedOneDeclinesWhateverFollows) {
  const Rule rule("GiveUp", is_op("neg"), [](const Match& match, Edit& edit) {
    edit.Abandon("no way");
    return edit.Replace(match.root(), edit.Op("relu", {Value()}));
  });
  Module module = Parse("%a = neg(%x) return %a");
  EXPECT_EQ(Must(Apply(module, {rule})).rules[0].declined, 1);
  EXPECT_EQ(Formula(module.graph(0)), "neg(x)");
}

TEST(Edits, ReplacingAnUnusedValueIsNoChange) {
  const Rule rule("Drop", is_op("neg"), [](const Match& match, Edit& edit) {
    return edit.Replace(match.root().result(), match.root().operand(0));
  });
  Module module = Parse("%dead = neg(%x) return %y");
  EXPECT_EQ(Must(Apply(module, {rule}, {.repeat = Repeat::kUntilStable})).commits, 0);
}

TEST(Edits, ReplaceCanStateAnExactness) {
  const Rule rule("Drop", is_op("neg"), [](const Match& match, Edit& edit) {
    return edit.Replace(match.root(), match.root().operand(0), Exactness::kLossy);
  });
  Module module = Parse("%a = neg(%x) %b = tanh(%a) return %b");
  EXPECT_EQ(Must(Apply(module, {rule}, {.allow = Exactness::kRounding})).commits, 0);
  EXPECT_EQ(Must(Apply(module, {rule})).rules[0].exactness, Exactness::kLossy);
}

}  // namespace
}  // namespace graft::test
