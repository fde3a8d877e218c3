// Targets, and what else the rewriter asks before it commits.

#include <string>
#include <utility>
#include <vector>

#include "graft/graft.h"
#include "gtest/gtest.h"
#include "test/support/status.h"
#include "test/support/toy.h"

namespace graft::test {
namespace {

Target TargetWith(const std::vector<std::string>& ops, Target::Form form = {}) {
  Target target("toy");
  EXPECT_TRUE(IsOk(target.Allow(ops, std::move(form))));
  return target;
}

// from(x) -> to[n](... to[0](x))
Rule Expand(const std::string& from, const std::vector<std::string>& to) {
  return {"Expand", is_op(from), [=](const Match& match, Edit& edit) {
            Value value = match.root().operand(0);
            for (const std::string& op : to) value = edit.Op(op, {value});
            return edit.Replace(match.root(), value);
          }};
}

TEST(Targets, ARefusedEditIsDroppedAndCounted) {
  Module module = Parse("%a = relu(%x) return %a");
  const Target target = TargetWith({"relu", "neg"});
  const Report report =
      Must(Apply(module, {Expand("relu", {"neg", "tanh"})}, {.targets = {&target}}));
  EXPECT_EQ(Formula(module.graph(0)), "relu(x)");
  EXPECT_EQ(report.rules[0].blocked_by_target.at("toy"), 1);
  EXPECT_TRUE(IsOk(Apply(module, {Expand("relu", {"neg", "neg"})}, {.targets = {&target}})));
  EXPECT_EQ(Formula(module.graph(0)), "neg(neg(x))");
}

TEST(Targets, ARefusedOperatorExcusesJustOneOther) {
  Module module = Parse("%a = relu(%x) return %a");
  const Target target = TargetWith({"neg"});
  EXPECT_TRUE(IsOk(Apply(module, {Expand("relu", {"tanh", "tanh"})}, {.targets = {&target}})));
  EXPECT_EQ(Formula(module.graph(0)), "relu(x)");
  EXPECT_TRUE(IsOk(Apply(module, {Expand("relu", {"tanh", "neg"})}, {.targets = {&target}})));
  EXPECT_EQ(Formula(module.graph(0)), "neg(tanh(x))");
}

TEST(Targets, AnAttributeSetInPlaceIsJudged) {
  const Target target = TargetWith({"leaky"}, {.attrs = {{"alpha", std::vector<Attr>{0.25, 0.5}}}});
  for (const auto& [alpha, commits] : {std::pair(0.5, 1), {0.75, 0}}) {
    Module module = Parse("%a = leaky(%x) return %a");
    const Rule rule("Set", is_op("leaky"), [value = alpha](const Match& match, Edit& edit) {
      edit.SetAttr(match.root(), "alpha", value);
      return Accept();
    });
    EXPECT_EQ(Must(Apply(module, {rule}, {.targets = {&target}})).rules[0].commits, commits);
  }
}

TEST(Targets, TheUsersOfAReplacedValueAreJudged) {
  Module module = Parse("%a = conv(%x, %c1) return %a");
  const Target target = TargetWith({"conv"}, {.constants = {1}});
  const Rule rule("Unbind", is_constant(), [](const Match& match, Edit& edit) {
    return edit.Replace(match.root(), edit.graph().input(1));
  });
  EXPECT_TRUE(IsOk(Apply(module, {rule}, {.targets = {&target}})));
  EXPECT_EQ(Formula(module.graph(0)), "conv(x, 1)");
}

TEST(Targets, ARefusalSaysWhatIsLacking) {
  const Module module = Parse("%a = dense(%x, %c1) return %a");
  const Target::Requirement luck = {"luck", [](const OpCall&) { return false; }};
  const std::vector<std::pair<Target::Form, std::string>> cases = {
      {{.types = "T=f32|i8 T T|_ -> T"}, ""},
      {{.types = "f32 i8 -> f32"}, "there is no kernel for f32 f32 -> f32"},
      {{.max_rank = 0}, "it needs a rank of at most 0"},
      {{.constants = {0}}, "it needs a constant as operand 0"},
      {{.requirements = {luck}}, "it needs luck"}};
  for (const auto& [form, reason] : cases) {
    const std::vector<Target::Refusal> refusals = TargetWith({"den*"}, form).Refusals(module);
    EXPECT_EQ(refusals.empty() ? "" : refusals[0].reason, reason);
  }
  EXPECT_TRUE(FailsWith(Target("toy").Allow({"neg"}, {.types = "f33 -> f32"}), "f33"));
}

TEST(Growth, AnEditMayAddWhatItFrees) {
  const auto x = wildcard();
  const Rule rule("Renew", is_op("add")(x, is_constant(1)), [=](const Match& match, Edit& edit) {
    return edit.Replace(match.root(), edit.Op("add", {match[x], edit.Constant(Splat(9))}));
  });
  Module alone = Parse("%a = add(%x, %c1) return %a");
  Module shared = Parse("%a = add(%x, %c1) %b = sub(%a, %c1) return %b");
  EXPECT_EQ(Must(Apply(alone, {rule}, {.max_growth = 0})).rules[0].commits, 1);
  EXPECT_EQ(Must(Apply(shared, {rule}, {.max_growth = 0})).rules[0].commits, 0);
}

}  // namespace
}  // namespace graft::test
