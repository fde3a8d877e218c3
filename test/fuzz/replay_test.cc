// Takes the fuzzers' seeds, and each input that once showed a fault, through their targets.

#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <string>

#include "gtest/gtest.h"
#include "test/fuzz/targets.h"

namespace graft::fuzz {
namespace {

// The ending of the file's name chooses the target.
bool Replay(const std::filesystem::path& path) {
  const std::map<std::string, bool (*)(std::string_view)> targets = {{".tflite", Tflite},
                                                                     {".onnx", Onnx},
                                                                     {".graft", Text},
                                                                     {".relay", Relay},
                                                                     {".params", Params}};
  std::ifstream file(path, std::ios::binary);
  return targets.at(path.extension())(std::string(std::istreambuf_iterator<char>(file), {}));
}

TEST(Fuzz, SeedsAreValid) {
  for (const auto& entry : std::filesystem::directory_iterator("test/fuzz/seeds")) {
    EXPECT_TRUE(Replay(entry.path())) << entry.path();
  }
}

// The name says whether the input is to be refused. A target aborts on any other fault.
TEST(Fuzz, OldFaultsStayFixed) {
  for (const auto& entry : std::filesystem::directory_iterator("test/fuzz/cases")) {
    const bool is_refused = entry.path().filename().string().starts_with("refused_");
    EXPECT_EQ(Replay(entry.path()), !is_refused) << entry.path();
  }
}

}  // namespace
}  // namespace graft::fuzz
