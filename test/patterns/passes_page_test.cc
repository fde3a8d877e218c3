// docs/passes.md is made from the registry. Run this test with GRAFT_UPDATE=1 to rewrite it.

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "graft/graft.h"
#include "graft/patterns/passes.h"
#include "gtest/gtest.h"
#include "lib/support/strings.h"
#include "test/support/status.h"

namespace graft {
namespace {

constexpr const char* kPath = "docs/passes.md";
constexpr const char* kIntroduction = R"(# Passes

<!-- Made from the registry by test/patterns/passes_page_test.cc. -->

`--run` takes names or indices, and `--optimize` runs the passes marked below until none changes
anything. *Exactness* is the weakest default among a pass's rules: `exact` keeps every bit,
`rounding` only rounds floats differently, `lossy` changes results, and `interface` changes inputs or
outputs. A single rewrite may state another, and `--optimize` takes only the first two kinds.

[Shapes and constants](shapes.md) and [uint8 to int8](uint8.md) say more about those passes.

| Index | Pass | Formats | Exactness | In `--optimize` | Effect |
| --- | --- | --- | --- | --- | --- |
)";

std::string Row(const Pass& pass) {
  const std::vector<std::string> optimize = patterns::OptimizePasses();
  std::string formats;
  for (const auto& [dialect, name] :
       {std::pair("tflite", "TFLite"), {"onnx", "ONNX"}, {"relay", "Relay"}}) {
    if (AppliesTo(pass, dialect)) formats += Cat(formats.empty() ? "" : ", ", name);
  }
  return Cat("| ", *pass.index, " | ", pass.name, " | ", formats, " | ",
             ExactnessName(ExactnessOf(pass)), " | ",
             std::ranges::count(optimize, pass.name) > 0 ? "yes" : "", " | ", pass.description,
             " |\n");
}

std::string RulesOf(const Pass& pass) {
  std::vector<std::string> names;
  for (const Stage& stage : pass.stages) {
    for (const Rule& rule : stage.rules) {
      if (std::ranges::count(names, rule.name()) == 0) names.push_back(rule.name());
    }
  }
  return absl::StrJoin(names, ", ");
}

std::string Page(const PassRegistry& registry) {
  std::string passes = kIntroduction;
  std::string flags = "\n## Flags\n\n| Flag | Default | Meaning |\n| --- | --- | --- |\n";
  std::string rules =
      "\n## Rules\n\n`--explain` takes these names.\n\n"
      "| Pass | Rules | Post hooks |\n| --- | --- | --- |\n";
  for (const Pass* pass : registry.passes()) {
    passes += Row(*pass);
    for (const PassOption& option : pass->options) {
      Append(flags, "| `--", FlagName(*pass, option), "` | `", ToString(option.default_value),
             "` | ", option.description, " |\n");
    }
    Append(rules, "| ", pass->name, " | ", RulesOf(*pass), " | ",
           absl::StrJoin(pass->post_hooks, ", "), " |\n");
  }
  return passes + flags + rules;
}

TEST(PassesPage, SaysWhatTheRegistryHolds) {
  PassRegistry registry;
  ASSERT_TRUE(test::IsOk(patterns::RegisterPasses(registry)));
  if (std::getenv("GRAFT_UPDATE") != nullptr) std::ofstream(kPath) << Page(registry);
  std::ifstream file(kPath);
  EXPECT_EQ(std::string(std::istreambuf_iterator<char>(file), {}), Page(registry))
      << "To rewrite " << kPath << ", run this test with GRAFT_UPDATE=1.";
}

}  // namespace
}  // namespace graft
