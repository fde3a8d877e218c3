#include "graft/memory/memory.h"

#include <algorithm>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "test/support/status.h"
#include "test/support/toy.h"

namespace graft::memory {
namespace {

using test::IsOk;
using test::Must;

Usage RandomUsage(const Graph& graph, std::mt19937& random) {
  Usage usage = PlainUsage(graph);
  for (int64_t& bytes : usage.bytes) bytes *= 1 + static_cast<int64_t>(random() % 9);
  return usage;
}

int64_t Peak(const Graph& graph, const Usage& usage) {
  return std::ranges::max(Profile(graph, usage));
}

TEST(LeastPeakOrder, IsTheBestOfAllOrders) {
  int improved = 0;
  for (unsigned seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    Module module = test::RandomModule(random, 6);
    Graph& graph = module.graph(0);
    const Usage usage = RandomUsage(graph, random);
    const int64_t first = Peak(graph, usage);
    const std::vector<Node> chosen = LeastPeakOrder(graph, usage);
    std::vector<Node> order = graph.operators();
    std::ranges::sort(order, {}, &Node::id);
    int64_t least = first;
    for (bool more = true; more; more = std::ranges::next_permutation(order, {}, &Node::id).found) {
      if (Reorder(graph, order).ok()) least = std::min(least, Peak(graph, usage));
    }
    ASSERT_TRUE(IsOk(Reorder(graph, chosen)));
    EXPECT_EQ(Peak(graph, usage), least) << "seed " << seed;
    improved += least < first ? 1 : 0;
  }
  EXPECT_GT(improved, 10);
}

TEST(LeastPeakOrder, KeepsEffectsInOrder) {
  const Module module =
      test::Parse("%a = load() : f32[900] %b = load() : f32[900] store(%a) store(%b) return");
  const Graph& graph = module.graph(0);
  EXPECT_TRUE(LeastPeakOrder(graph, PlainUsage(graph)) == graph.operators());
}

TEST(LeastPeakOrder, NeverRaisesThePeakOfALongGraph) {
  std::mt19937 random(1);
  Module module = test::RandomModule(random, 700);
  Graph& graph = module.graph(0);
  const Usage usage = RandomUsage(graph, random);
  const int64_t before = Peak(graph, usage);
  ASSERT_TRUE(IsOk(Reorder(graph, LeastPeakOrder(graph, usage))));
  EXPECT_LE(Peak(graph, usage), before);
}

TEST(Allocate, KeepsLiveBuffersApartAndNearTheLowerBound) {
  int64_t heads = 0, bounds = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    const Module module = test::RandomModule(random, 40);
    const Usage usage = RandomUsage(module.graph(0), random);
    const Arena arena = Must(Allocate(module.graph(0), usage));
    for (const Buffer& a : arena.buffers) {
      ASSERT_TRUE(a.offset >= 0 && a.offset + a.bytes <= arena.head);
      ASSERT_EQ(std::ranges::count_if(arena.buffers,
                                      [&](const Buffer& b) {
                                        return a.first <= b.last && b.first <= a.last &&
                                               a.offset < b.offset + b.bytes &&
                                               b.offset < a.offset + a.bytes;
                                      }),
                1)
          << "seed " << seed;
    }
    heads += arena.head, bounds += Peak(module.graph(0), usage);
  }
  EXPECT_LE(heads * 100, bounds * 101);
}

TEST(Allocate, OverwritesOnlyWhatIsNoLongerNeeded) {
  for (const auto& [outputs, head] : {std::pair("%c", 16), {"%c, %a", 32}}) {
    const Module module = test::Parse(
        std::string("%a = neg(%x) %b = cast(%a) : f32[4] %c = relu(%b) return ") + outputs);
    const Graph& graph = module.graph(0);
    const std::vector<Node> n = graph.operators();
    Usage usage = PlainUsage(graph);
    usage.bytes[graph.input(1).id()] = 0;
    usage.shares = {{Share::kOverwrite, graph.input(0), n[0]},
                    {Share::kPart, n[0], n[1]},
                    {Share::kOverwrite, n[1], n[2]}};
    EXPECT_EQ(Must(Allocate(graph, usage)).head, head);
  }
}

}  // namespace
}  // namespace graft::memory
