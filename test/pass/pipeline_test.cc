#include <string>
#include <utility>
#include <vector>

#include "graft/graft.h"
#include "gtest/gtest.h"
#include "test/support/status.h"
#include "test/support/toy.h"

namespace graft::test {
namespace {

// Turns the operator `from` into the one that its option "to" names.
Pass Rename(const std::string& name, const std::string& from, const std::string& to,
            std::vector<std::string> hooks = {}) {
  const Rule rule(name, is_op(from), [](const Match& match, Edit& edit) {
    return edit.Replace(match.root(),
                        edit.Op(edit.context().option("to").as_string(), match.root().operands()));
  });
  return {.name = name,
          .stages = {{.dialect = "toy", .rules = {rule}}},
          .options = {{"to", "The new operator", to}},
          .post_hooks = std::move(hooks)};
}

TEST(PassRegistry, APassThatGivesWayYieldsItsNameInEitherOrder) {
  const Pass built_in = {.name = "Shared", .index = 170, .gives_way = true};
  const Pass own = {.name = "Shared", .description = "mine"};
  for (const auto& [first, second] : {std::pair(built_in, own), {own, built_in}}) {
    PassRegistry registry;
    EXPECT_TRUE(IsOk(registry.Register(first)));
    EXPECT_TRUE(IsOk(registry.Register(second)));
    EXPECT_EQ(Must(registry.Find("Shared"))->description, "mine");
    EXPECT_FALSE(registry.Register(own).ok());
  }
}

class PipelineTest : public testing::Test {
 protected:
  void SetUp() override {
    for (const Pass& pass :
         {Rename("Third", "tanh", "leaky"), Rename("Second", "relu", "tanh", {"Third"}),
          Rename("FirstStep", "neg", "relu", {"Second"}), Rename("Back", "leaky", "neg"),
          Pass{.name = "Foreign", .index = 7, .stages = {{.dialect = "other"}}}}) {
      ASSERT_TRUE(IsOk(passes_.Register(pass)));
    }
  }

  std::string Run(const std::vector<std::string>& names, const PipelineOptions& options = {}) {
    Module module = Parse("%a = neg(%x) return %a");
    const auto report = RunPasses(module, passes_, names, options);
    return report.ok() ? Operators(module.graph(0)) : std::string(report.status().message());
  }

  PassRegistry passes_;
};

TEST_F(PipelineTest, RunsPostHooksAndTheirs) {
  EXPECT_EQ(Run({"FirstStep"}), "leaky");
  EXPECT_EQ(Run({"1002"}, {.run_post_hooks = false}), "relu");
  EXPECT_EQ(Run({"FirstStep"}, {.skip = {"Third"}}), "tanh");
  EXPECT_EQ(Run({"FirstStep"}, {.max_rewrites = 2}), "tanh");
  EXPECT_EQ(Run({"FirstStep"}, {.no_new_operators = true}), "neg");
  EXPECT_EQ(Run({"FirstStep"}, {.flags = {{"first-step-to", "leaky"}}, .run_post_hooks = false}),
            "leaky");
}

TEST_F(PipelineTest, RepeatsUntilStableOrNamesTheLoop) {
  const PipelineOptions options = {.run_post_hooks = false, .repeat = Repeat::kUntilStable};
  EXPECT_EQ(Run({"Third", "Second", "FirstStep"}, options), "leaky");
  EXPECT_EQ(Run({"FirstStep", "Second", "Third", "Back"}, options),
            "after 64 rounds, these passes still change the model: Back, FirstStep, Second, Third");
}

TEST_F(PipelineTest, ALoopCanEndWithTheModelReachedSoFar) {
  EXPECT_EQ(Run({"FirstStep", "Second", "Third", "Back"},
                {.run_post_hooks = false, .repeat = Repeat::kUntilStable, .must_settle = false}),
            "neg");
}

TEST_F(PipelineTest, RunsAPassAgainOnlyAfterAChange) {
  std::string order;
  const PipelineOptions options = {.run_post_hooks = false,
                                   .repeat = Repeat::kUntilStable,
                                   .progress = [&](const Pass& pass) { order += pass.name[0]; }};
  EXPECT_EQ(Run({"Third", "Third", "FirstStep", "Third"}, options), "relu");
  EXPECT_EQ(order, "TFTF");
}

TEST_F(PipelineTest, SkipsAStageWhoseOperatorsAreMissing) {
  const auto needing = [&](const std::string& name, std::vector<std::string> ops) {
    Pass pass = Rename(name, "neg", "relu");
    pass.stages[0].needs = std::move(ops);
    EXPECT_TRUE(IsOk(passes_.Register(std::move(pass))));
    return Run({name});
  };
  EXPECT_EQ(needing("Absent", {"tanh"}), "neg");
  EXPECT_EQ(needing("Present", {"tanh", "neg"}), "relu");
  EXPECT_EQ(needing("Typo", {"tahn"}), "Typo: it needs the operator tahn, which is not registered");
}

TEST_F(PipelineTest, RefusesWhatItDoesNotKnow) {
  EXPECT_EQ(Run({"firststep"}), "there is no pass named \"firststep\"; did you mean FirstStep?");
  EXPECT_EQ(Run({"8"}), "there is no pass with the index 8");
  EXPECT_EQ(Run({"7"}), "the pass Foreign has no meaning for a toy model");
  EXPECT_EQ(Run({"7"}, {.skip_other_dialects = true}), "neg");
  EXPECT_EQ(Run({}, {.flags = {{"nope", 1}}}), "no pass has the option nope");
  EXPECT_TRUE(FailsWith(passes_.Register(Rename("Loop", "neg", "neg", {"Loop"})), "cycle"));
  EXPECT_TRUE(FailsWith(passes_.Register({.name = "Other", .index = 7}), "belongs to Foreign"));
}

}  // namespace
}  // namespace graft::test
