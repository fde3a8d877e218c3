// Compiles and runs the code in the README and the manual.

#include <functional>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "graft/check/check_rule.h"
#include "graft/graft.h"
#include "graft/memory/memory.h"
#include "graft/relay/relay.h"
#include "graft/tflite/calls.h"
#include "graft/tflite/kit.h"
#include "gtest/gtest.h"
#include "test/support/status.h"

namespace graft::test {
namespace {

constexpr const char* kModel = R"(graft 1 tflite
graph @main(%x: f32[4]) {
  %a = tfl.neg(%x)
  %b = tfl.neg(%a)
  %c = tfl.sub(%x, %b)
  return %c
})";

Registry BothDialects() {
  Registry registry;
  EXPECT_TRUE(IsOk(tflite::RegisterOps(registry)));
  EXPECT_TRUE(IsOk(relay::RegisterOps(registry)));
  return registry;
}

std::vector<std::pair<std::string, std::function<absl::Status()>>> Blocks(const Registry& registry,
                                                                          Module& module,
                                                                          Graph& graph) {
  return {
#include "blocks.inc"
  };
}

TEST(Docs, EveryBlockOfCodeRuns) {
  const Registry registry = BothDialects();
  for (size_t i = 0, count = 1; i < count; ++i) {
    Module module = Must(ParseText(registry, kModel));
    const auto blocks = Blocks(registry, module, module.graph(0));
    count = blocks.size();
    const auto& [page, run] = blocks.at(i);
    EXPECT_TRUE(IsOk(run())) << page;
    EXPECT_TRUE(IsOk(Verify(module))) << page;
    if (page == "README.md") {
      EXPECT_EQ(ToString(module.graph(0).operators().at(0)), "%c = tfl.sub(%x, %x) : f32[4]");
    }
  }
}

TEST(Docs, EveryPatternInATableCompiles) {
  const Registry registry = BothDialects();
  const Module module = Must(ParseText(registry, kModel));
  const Graph& graph = module.graph(0);
  const auto x = wildcard(), y = wildcard();
  const auto conv = is_op("nn.conv2d"), relu = is_op("nn.relu");
  const std::vector<Pattern> patterns = {
#include "patterns.inc"
  };
  EXPECT_GT(patterns.size(), 50);
  for (const Pattern& pattern : patterns) {
    EXPECT_TRUE(IsOk(Matcher::Compile(registry, pattern))) << ToString(pattern);
  }
}

}  // namespace
}  // namespace graft::test
