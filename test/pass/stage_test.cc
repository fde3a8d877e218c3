#include <string>
#include <utility>
#include <vector>

#include "graft/graft.h"
#include "gtest/gtest.h"
#include "test/support/status.h"
#include "test/support/toy.h"

namespace graft::test {
namespace {

Rule Swap(const std::string& from, const std::string& to) {
  return {from + "To" + to, is_op(from), [=](const Match& match, Edit& edit) {
            return edit.Replace(match.root(), edit.Op(to, match.root().operands()));
          }};
}

// Turns each neg into a relu, with an edit for each.
absl::Status EditEach(Module& module, Context& /*context*/) {
  for (const Node node : module.graph(0).operators()) {
    GRAFT_RETURN_IF_ERROR(ApplyEdit(module.graph(0), [&](Edit& edit) {
      return edit.Replace(node, edit.Op("relu", node.operands()), Exactness::kLossy);
    }));
  }
  return absl::OkStatus();
}

// The same with a run of its own.
absl::Status RewriteAll(Module& module, Context& /*context*/) {
  const Rule rule = Swap("neg", "relu");
  const Rule lossy(rule.name(), rule.pattern(), rule.callback(), {Exactness::kLossy});
  return Rewrite(module, Must(RuleSet::Compile(Toy(), {lossy}))).status();
}

std::string After(const PassRegistry& passes, const PipelineOptions& options = {}) {
  Module module = Parse("%a = neg(%x) %b = neg(%a) %c = neg(%b) return %c");
  EXPECT_TRUE(IsOk(RunPasses(module, passes, {"Pass"}, options)));
  return Operators(module.graph(0));
}

std::string After(std::vector<Stage> stages, const PipelineOptions& options = {}) {
  PassRegistry passes;
  EXPECT_TRUE(IsOk(passes.Register({.name = "Pass", .stages = std::move(stages)})));
  return After(passes, options);
}

struct AllowOne : Observer {
  Outcome BeforeCommit(const Commit& /*commit*/) override {
    return seen++ == 0 ? Accept() : Decline("one is enough");
  }
  int seen = 0;
};

TEST(Stages, AFunctionIsHeldToThePipelinesOptions) {
  for (const auto function : {EditEach, RewriteAll}) {
    const Stage stage = {.function = function};
    EXPECT_EQ(After({stage}), "relu relu relu");
    EXPECT_EQ(After({stage}, {.allow = Exactness::kRounding}), "neg neg neg");
    EXPECT_EQ(After({stage}, {.max_rewrites = 2}), "relu relu neg");
    EXPECT_EQ(After({stage, {.rules = {Swap("relu", "tanh")}}}, {.max_rewrites = 4}),
              "tanh relu relu");
    AllowOne observer;
    EXPECT_EQ(After({stage}, {.observers = {&observer}}), "relu neg neg");
    EXPECT_EQ(observer.seen, 3);
  }
}

TEST(Stages, AFunctionDoesNotRunWhereLessIsAllowedThanItStates) {
  int runs = 0;
  const auto count = [&](Module&, Context&) { return ++runs, absl::OkStatus(); };
  const Stage stage = {.function = count, .exactness = Exactness::kLossy};
  After({stage}, {.allow = Exactness::kRounding});
  EXPECT_EQ(runs, 0);
  After({stage});
  EXPECT_EQ(runs, 1);
}

TEST(Stages, ALazyRuleRunsOnceItsOperatorAppears) {
  const Stage stage = {.rules = {Swap("tanh", "leaky"), Swap("relu", "tanh"), Swap("neg", "relu")},
                       .repeat = Repeat::kUntilStable,
                       .is_lazy = true};
  EXPECT_EQ(After({stage}), "leaky leaky leaky");
}

TEST(Stages, ADialectExtendsAPass) {
  PassRegistry passes;
  const Stage first = {.rules = {Swap("relu", "tanh")}, .repeat = Repeat::kUntilStable};
  ASSERT_TRUE(IsOk(passes.Register({.name = "Pass", .stages = {first}})));
  for (const auto& [dialect, to] : {std::pair("other", "leaky"), {"toy", "relu"}}) {
    const Stage more = {.dialect = dialect, .rules = {Swap("neg", to)}, .joins_previous = true};
    ASSERT_TRUE(IsOk(passes.Extend({.name = "Pass", .stages = {more}})));
  }
  EXPECT_EQ(After(passes), "tanh tanh tanh");
  EXPECT_TRUE(FailsWith(passes.Extend({.name = "Pas"}), "Pass"));
}

}  // namespace
}  // namespace graft::test
