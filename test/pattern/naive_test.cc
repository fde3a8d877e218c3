// Compares the compiled matcher, decision tree included, with the plainest one that could work.

#include <map>
#include <random>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "graft/graft.h"
#include "gtest/gtest.h"
#include "test/pattern/naive_model.h"
#include "test/support/status.h"
#include "test/support/toy.h"

namespace graft::test {
namespace {

TEST(CompiledMatcher, FindsExactlyTheBindingsOfTheNaiveOne) {
  using Kind = NaiveModel::Kind;
  using Found = std::set<std::tuple<int, uint32_t, NaiveModel::Binding>>;
  std::map<Kind, int> bound;
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    Module module = RandomModule(random, 30);
    const Graph& graph = module.graph(0);
    std::vector<Node> nodes = graph.operators();
    for (const Value input : graph.inputs()) nodes.push_back(input.node());
    for (const Value constant : graph.constants()) nodes.push_back(constant.node());

    Found expected, found;
    std::vector<Rule> rules;
    std::string patterns;
    for (int i = 0; i < 12; ++i) {
      const NaiveModel model(random);
      patterns += ToString(model.pattern()) + "\n";
      for (const Node node : nodes) {
        for (const NaiveModel::Binding& binding : model.MatchAt(node)) {
          expected.emplace(i, node.id(), binding);
          for (const auto& [part, value] : binding) ++bound[model.KindOf(part)];
        }
      }
      rules.emplace_back(std::to_string(i), model.pattern(),
                         [&found, model, i](const Match& match, Edit&) {
                           found.emplace(i, match.root().id(), model.Read(match));
                           return Decline("only looking");
                         });
    }
    // An explained rule runs other code, which must find the same.
    ASSERT_TRUE(IsOk(Apply(module, rules, {.explain = seed % 2 == 0 ? "" : "0"})));
    ASSERT_EQ(found, expected) << "seed " << seed << "\n" << patterns << ToText(graph);
  }
  for (int kind = 0; kind <= static_cast<int>(Kind::kTogether); ++kind) {
    EXPECT_GT(bound[static_cast<Kind>(kind)], 20) << "few matches have a part of kind " << kind;
  }
}

}  // namespace
}  // namespace graft::test
