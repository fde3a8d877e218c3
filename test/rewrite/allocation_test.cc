// A program of its own, as it replaces `operator new`.

#include <cstdint>
#include <cstdlib>
#include <new>

#include "graft/graft.h"
#include "gtest/gtest.h"
#include "test/support/status.h"

namespace {

int64_t allocations = 0;

}  // namespace

void* operator new(size_t size) {
  ++allocations;
  return std::malloc(size);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

namespace graft::test {
namespace {

int64_t AllocationsForReading(int blocks) {
  Registry registry;
  EXPECT_TRUE(IsOk(registry.Register({"pad", 2, 2, Trait::kPure, {{"mode", "zero"}}})));
  EXPECT_TRUE(IsOk(registry.Register({"relu", 1, 1, Trait::kPure})));
  Graph graph(registry);
  const Type type(DType::kFloat32, {1, 8, 8, 16});
  Value last = graph.AddInput(type);
  for (int i = 0; i < blocks; ++i) {
    const Value amounts = graph.AddConstant(Tensor::Of<int32_t>({4}, {0, 1, 1, 0}));
    last = graph.AddNode("pad", {last, amounts}, {{"axes", Attr::Ints({1, 2})}}, {&type, 1});
    last = graph.AddNode("relu", {last}, {}, {&type, 1});
  }
  const auto amounts = is_constant();
  const auto pad = is_op("pad")(wildcard(), amounts).has_attr("mode", "zero");
  int64_t sum = 0;
  const Rule rule("Reads", is_op("relu")(pad.optional(is_op("relu"))),
                  [&](const Match& match, Edit&) {
                    for (const int64_t amount : *match[amounts].tensor().ToDims()) sum += amount;
                    sum += match[pad].attr("axes").as_ints()[1];
                    sum += std::ssize(match[pad].attr("mode").as_string());
                    return Decline("only reading");
                  });
  const RuleSet rules = Must(RuleSet::Compile(registry, {rule}));
  const int64_t before = allocations;
  const absl::StatusOr<Report> report = Rewrite(graph, rules);
  const int64_t made = allocations - before;
  EXPECT_EQ(sum, 8 * blocks);
  return made;
}

TEST(Allocations, DoNotGrowWithTheMatchesThatACallbackReads) {
  EXPECT_GT(AllocationsForReading(10), 0);
  EXPECT_EQ(AllocationsForReading(1000), AllocationsForReading(10));
}

}  // namespace
}  // namespace graft::test
