#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

#include "graft/graft.h"
#include "gtest/gtest.h"
#include "test/support/status.h"
#include "test/support/toy.h"

namespace graft::test {
namespace {

TEST(Shape, BroadcastsAndUnifiesUnknownDimensions) {
  EXPECT_EQ(Broadcast({kDynamic, 1, 3, kDynamic}, {kDynamic, 1, 5}),
            (Shape{kDynamic, kDynamic, 3, 5}));
  EXPECT_EQ(Broadcast({2}, {3}), std::nullopt);
  EXPECT_EQ(Unify(Shape{kDynamic, 2}, Shape{3, kDynamic}), (Shape{3, 2}));
  EXPECT_EQ(Unify(Shape{1}, Shape{1, 1}), std::nullopt);
  EXPECT_EQ((Shape{int64_t{1} << 40, int64_t{1} << 40}.num_elements()), kDynamic);
}

TEST(Tensor, EveryHalfFloatSurvivesWidening) {
  std::vector<uint16_t> codes(1 << 16);
  std::iota(codes.begin(), codes.end(), 0);
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16}) {
    const Type type(dtype, {1 << 16});
    const std::vector<double> numbers = Tensor::Adopt(type, codes).ToDoubles().value();
    const Tensor back =
        Tensor::FromDoubles(type, numbers).WithType(Type(DType::kUInt16, {1 << 16}));
    for (const uint16_t code : codes) {
      ASSERT_TRUE(std::isnan(numbers[code]) || back.elements<uint16_t>()[code] == code) << code;
    }
    EXPECT_EQ(numbers[dtype == DType::kFloat16 ? 0x3C00 : 0x3F80], 1.0);
  }
}

TEST(Tensor, NarrowingRoundsAndSaturates) {
  const auto narrow = [](DType dtype, const std::vector<double>& numbers) {
    return Tensor::FromDoubles(Type(dtype, {std::ssize(numbers)}), numbers).ToDoubles().value();
  };
  const double infinity = std::numeric_limits<double>::infinity();
  EXPECT_EQ(narrow(DType::kFloat16, {2049, 2051, 65520, 1e-9}),
            (std::vector<double>{2048, 2052, infinity, 0}));
  EXPECT_EQ(narrow(DType::kInt4, {-100, 2.5, infinity}), (std::vector<double>{-8, 3, 7}));
  EXPECT_EQ(narrow(DType::kUInt8, {-1, 300, std::nan("")}), (std::vector<double>{0, 255, 0}));
}

TEST(Tensor, ViewsAlignedBytesAndKeepsTheirOwnerAlive) {
  auto owner = std::make_shared<std::vector<float>>(3, 0.0F);
  const std::span<const std::byte> bytes = std::as_bytes(std::span(*owner));
  const Type type(DType::kFloat32, {2});
  const Tensor view = Tensor::View(type, bytes.first(8), owner);
  const Tensor copy = Tensor::View(type, bytes.subspan(1, 8), owner);
  EXPECT_EQ(view.bytes().data(), bytes.data());
  EXPECT_EQ(owner.use_count(), 2);
  EXPECT_EQ(copy, view);
}

TEST(Graph, VerifyReportsMisuseOfTheBuilder) {
  Graph graph(Toy());
  const Module other = Parse("return");
  EXPECT_TRUE(FailsWith(graph.AddNode("neg", {other.graph(0).input(0)}), "another graph"));
  EXPECT_TRUE(IsOk(Verify(graph)));
  graph.AddNode("neg", {}, {}, {});
  EXPECT_TRUE(FailsWith(Verify(graph), "neg takes 1 operands, not 0"));
}

TEST(Module, RemovingGraphsRenumbersTheRest) {
  Module module =
      Parse("%a = call(%x) {callee = @g} : f32[4] return %a",
            "graph @f() { call() {callee = @g} return } graph @g(%p: f32[4]) { return %p }");
  EXPECT_TRUE(FailsWith(module.RemoveGraphs(std::vector{GraphRef{2}}), "still in use"));
  ASSERT_TRUE(IsOk(module.RemoveGraphs(UnreachableGraphs(module))));
  const Node call = module.graph(0).operators()[0];
  EXPECT_EQ(module.Find(call.attr("callee").as_graph())->name(), "g");
  EXPECT_EQ(module.num_graphs(), 2);
  EXPECT_FALSE(HasEffects(call));
}

TEST(Analysis, PeakMemoryFollowsTheOrder) {
  const Module module = Parse("%a = add(%x, %c1) %b = neg(%a) %c = add(%b, %x) return %c");
  EXPECT_EQ(PeakActivationBytes(module.graph(0)), 3 * 16);
}

TEST(Prototypes, GiveTheSameNodesAsNames) {
  const std::vector<Type> types(2, Type(DType::kFloat32, {4}));
  Graph by_name(Toy()), prepared(Toy());
  const Value x = by_name.AddInput(types[0]), y = prepared.AddInput(types[0]);
  prepared.Reserve(100, 100);
  for (const auto& [op, results] :
       {std::pair("leaky", 1), {"split", 2}, {"store", 0}, {"own", 1}}) {
    const auto stated = std::span(types).first(results);
    by_name.AddNode(op, {x}, {{"alpha", 0.25}}, stated);
    prepared.AddNode(prepared.MakePrototype(op, {{"alpha", 0.25}}, stated), {y});
  }
  EXPECT_EQ(Operators(prepared), "leaky split store own");
  EXPECT_EQ(ToText(prepared), ToText(by_name));
  EXPECT_TRUE(IsOk(Verify(prepared)));

  EXPECT_FALSE(by_name.AddNode(prepared.MakePrototype("neg", {}, {types.data(), 1}), {x}));
  EXPECT_TRUE(FailsWith(Verify(by_name), "of another graph"));
}

}  // namespace
}  // namespace graft::test
