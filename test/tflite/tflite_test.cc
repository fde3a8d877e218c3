// What only the C++ API shows. The format itself is tested against LiteRT, in test/runtime.

#include "graft/tflite/tflite.h"

#include <cstdio>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "graft/eval/evaluator.h"
#include "graft/ir/analysis.h"
#include "graft/ir/text.h"
#include "gtest/gtest.h"
#include "test/support/status.h"

namespace graft::tflite {
namespace {

using test::FailsWith;
using test::IsOk;
using test::Must;

constexpr const char* kModel = R"(graft 1 tflite
graph @main(%x: i64[2]) {
  %w = constant i64[2] [5, 6]
  %y = tfl.add(%x, %w) : i64[2]
  return %y
})";

class Tflite : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(IsOk(RegisterOps(registry_))); }
  Module Parse(const std::string& text) const { return Must(ParseText(registry_, text)); }

  Registry registry_;
};

TEST_F(Tflite, WeightsAreNotCopiedOnTheWayInOrOut) {
  auto file = std::make_shared<const std::string>(Must(Write(Parse(kModel))));
  const std::span<const std::byte> bytes = std::as_bytes(std::span(*file));
  const Module module = Must(Read(registry_, bytes, std::move(file)));
  const std::byte* weights = module.graph(0).constants()[0].tensor().bytes().data();
  EXPECT_TRUE(weights > bytes.data() && weights < bytes.data() + bytes.size());

  int pieces_in_place = 0;
  EXPECT_TRUE(IsOk(Write(module, [&](std::span<const std::byte> piece) {
    pieces_in_place += piece.data() == weights ? 1 : 0;
    return absl::OkStatus();
  })));
  EXPECT_EQ(pieces_in_place, 1);
}

TEST_F(Tflite, ReadsMemoryAtAnyAlignment) {
  const std::string file = Must(Write(Parse(kModel)));
  for (size_t shift = 0; shift < 8; ++shift) {
    const std::string shifted = std::string(shift, ' ') + file;
    EXPECT_EQ(Must(Write(Must(Read(registry_, std::as_bytes(std::span(shifted)).subspan(shift))))),
              file);
  }
}

TEST_F(Tflite, WritingStopsAtTheSinksFirstError) {
  int calls = 0;
  const Sink full = [&](std::span<const std::byte>) {
    ++calls;
    return absl::UnavailableError("no room");
  };
  EXPECT_TRUE(FailsWith(Write(Parse(kModel), full), "no room"));
  EXPECT_TRUE(FailsWith(Write(Module(registry_), full), "needs a graph"));
  EXPECT_EQ(calls, 1);
}

TEST_F(Tflite, AFileCanBeReplacedWhileItsModuleIsInUse) {
  const std::string path = testing::TempDir() + "graft_replaced.tflite";
  ASSERT_TRUE(IsOk(WriteFile(Parse(kModel), path)));
  const Module old = Must(ReadFile(registry_, path));
  ASSERT_TRUE(IsOk(WriteFile(Parse(absl::StrReplaceAll(kModel, {{"[5, 6]", "[7, 8]"}})), path)));
  EXPECT_EQ(old.graph(0).constants()[0].tensor(), Tensor::Of<int64_t>({2}, {5, 6}));
  const Module now = Must(ReadFile(registry_, path));
  EXPECT_EQ(now.graph(0).constants()[0].tensor(), Tensor::Of<int64_t>({2}, {7, 8}));
  EXPECT_EQ(std::remove(path.c_str()), 0);
  EXPECT_TRUE(FailsWith(ReadFile(registry_, path), path));
}

TEST_F(Tflite, DefaultsAndTraitsComeWithTheOperators) {
  const OpDef& conv = *registry_.Find("tfl.conv_2d");
  EXPECT_EQ(conv.defaults["padding"], Attr("SAME"));
  EXPECT_EQ(conv.defaults["dilation_h_factor"], Attr(1));
  EXPECT_EQ(registry_.Find("tfl.unique")->defaults["idx_out_type"], Attr("INT32"));
  EXPECT_TRUE(registry_.Find("tfl.if")->defaults.empty());
  for (const char* name :
       {"tfl.random_uniform", "tfl.assign_variable", "tfl.svdf", "tfl.variable"}) {
    EXPECT_FALSE(registry_.Find(name)->has(Trait::kPure)) << name;
  }
}

TEST_F(Tflite, UnknownCustomOperatorsPinTheNumbersOfSubgraphs) {
  for (const auto& [op, removable] : {std::pair("tfl.neg", 1), {"tfl.custom.Mine", 0}}) {
    const std::string file = Must(Write(Parse(absl::StrReplaceAll(
        "graft 1 graph @a(%x: f32[]) { %y = OP(%x) : f32[] return %y } graph @b() { return }",
        {{"OP", op}}))));
    EXPECT_EQ(std::ssize(UnreachableGraphs(Must(Read(registry_, std::as_bytes(std::span(file)))))),
              removable);
  }
}

TEST_F(Tflite, SparseConstantsEvaluateToDenseOnes) {
  // Two 2x2 blocks of a 4x4 matrix: the second of the first row, and the first of the second.
  const std::string text = R"(graft 1 tflite graph @main() {
    %stored = constant u8[8] [1, 2, 3, 4, 5, 6, 7, 8]
    %w = tfl.sparse_constant(%stored) {traversal_order = [0, 1, 2, 3], block_map = [0, 1],
        dim_metadata = [2, [tensor u8[3] [0, 1, 2], tensor u8[2] [1, 0]], 2, 2]} : i8[4,4]
    return %w })";
  EXPECT_EQ(Must(eval::Evaluate(Parse(text).graph(0), {}))[0],
            Tensor::Of<int8_t>({4, 4}, {0, 0, 1, 2, 0, 0, 3, 4, 5, 6, 0, 0, 7, 8, 0, 0}));
  for (const auto& [right, wrong] : {std::pair("[1, 0]]", "[2, 0]]"),
                                     {"[0, 1, 2],", "[0, 2, 1],"},
                                     {"[0, 1, 2, 3]", "[0, 1, 2, 2]"},
                                     {"block_map = [0, 1]", "block_map = [0, 2]"},
                                     {"2, 2]}", "3, 2]}"},
                                     {"i8[4,4]", "i16[4,4]"}}) {
    const Module module = Parse(absl::StrReplaceAll(text, {{right, wrong}}));
    EXPECT_TRUE(FailsWith(eval::Evaluate(module.graph(0), {}), "do not fit")) << wrong;
  }
}

}  // namespace
}  // namespace graft::tflite
