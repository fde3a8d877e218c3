// Uses of the API that are easy to get wrong. Each gives the right answer or an error.

#include <cstdint>
#include <optional>
#include <vector>

#include "graft/graft.h"
#include "gtest/gtest.h"
#include "test/support/status.h"
#include "test/support/toy.h"

namespace graft::test {
namespace {

TEST(Mistakes, AMatchThatAnEditHasOvertakenIsRefused) {
  Module module = Parse("%a = neg(%x) %b = neg(%a) %c = neg(%b) return %c");
  Graph& graph = module.graph(0);
  const auto x = wildcard();
  const std::vector<Match> matches = Must(FindAll(graph, is_op("neg")(is_op("neg")(x))));
  ASSERT_EQ(matches.size(), 2);
  const auto cancel = [&](const Match& match) {
    return ApplyEdit(graph, [&](Edit& edit) { return edit.Replace(match.root(), match[x]); });
  };
  EXPECT_TRUE(IsOk(cancel(matches[0])));
  EXPECT_FALSE(matches[1].is_alive());
  EXPECT_TRUE(FailsWith(cancel(matches[1]), "is stale"));
  EXPECT_EQ(Formula(graph), "neg(x)");
  EXPECT_TRUE(IsOk(Verify(graph)));
}

TEST(Mistakes, AMatchThatStillHoldsFollowsTheGraph) {
  Module module = Parse("%a = neg(%x) %b = neg(%a) return %b");
  Graph& graph = module.graph(0);
  const auto x = wildcard();
  for (const Match& match : Must(FindAll(graph, is_op("neg")(x)))) {
    EXPECT_TRUE(IsOk(ApplyEdit(graph, [&](Edit& edit) {
      return edit.Replace(match.root(), edit.Op("relu", {match[x]}));
    })));
  }
  EXPECT_EQ(Formula(graph), "relu(relu(x))");
}

TEST(Mistakes, ACopyOfAMatchOutlastsItsCallbackAndItsRules) {
  Module module = Parse("%a = neg(%x) %b = neg(%y) return %a, %b");
  const auto x = wildcard();
  std::vector<Match> kept;
  Must(Apply(module, {Rule("Keep", is_op("neg")(x), [&](const Match& match, Edit&) {
               kept.push_back(match);
               return Accept();
             })}));
  ASSERT_EQ(kept.size(), 2);
  EXPECT_EQ(kept[0][x].name(), "x");
  EXPECT_EQ(kept[1][x].name(), "y");
  EXPECT_EQ(kept[0].root().result().name(), "a");
}

TEST(Mistakes, AHandleOfAnotherPatternFailsTheRunEvenIfTheRuleDeclines) {
  Module module = Parse("%a = neg(%x) return %a");
  const auto stranger = wildcard();
  const Rule rule("Asks", is_op("neg")(wildcard()), [=](const Match& match, Edit&) {
    EXPECT_FALSE(match.has(stranger));
    return match[stranger] ? Accept() : Decline("it is null");
  });
  EXPECT_TRUE(FailsWith(Apply(module, {rule}), "a handle that is not part of neg(_)"));
}

TEST(Mistakes, SharingInOneAlternativeDoesNotReachAnother) {
  const Module module = Parse("%n = neg(%x) %t = tanh(%n) %r = relu(%n) return %t, %r");
  const auto n = is_op("neg");
  const std::vector<Match> matches =
      Must(FindAll(module.graph(0), is_op("tanh")(n.shared()) | is_op("relu")(n)));
  ASSERT_EQ(matches.size(), 1);
  EXPECT_TRUE(matches[0].root().is("tanh"));
}

// AddressSanitizer is the judge.
TEST(Mistakes, ALoopOverATemporaryListReadsLiveMemory) {
  const Tensor tensor = Tensor::Of<int32_t>({8}, {1, 2, 3, 4, 5, 6, 7, 8});
  double sum = 0;
  for (const int64_t element : *tensor.ToInts()) sum += static_cast<double>(element);
  for (const int64_t element : *tensor.ToDims()) sum += static_cast<double>(element);
  for (const double element : tensor.ToDoubles().value()) sum += element;
  EXPECT_EQ(sum, 3 * 36);
  const std::optional<std::vector<int64_t>> plain = tensor.ToInts();
  EXPECT_EQ(plain, tensor.ToInts());
}

}  // namespace
}  // namespace graft::test
