// Is reading Relay text linear? Usage: relay_read_bench FILE
//
// Prints the file's @main once, and ten times over as one function with ten times the weights, with
// types and spans. Then it times reading each, in turns.

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "graft/graft.h"
#include "graft/relay/relay.h"

namespace graft {
namespace {

constexpr int kRounds = 15;

absl::StatusOr<std::string> Repeated(const Module& source, int copies) {
  Module module = source.Clone();
  const std::unique_ptr<Graph> main = source.graph(0).Clone();
  for (int i = 1; i < copies; ++i) {
    GRAFT_RETURN_IF_ERROR(ApplyEdit(module.graph(0), [&](Edit& edit) {
      Values inputs;
      for (const Value input : main->inputs())
        inputs.push_back(edit.AddInput(input.type(), input.name()));
      for (const Value output : edit.Inline(*main, inputs)) edit.AddOutput({output});
      return Accept();
    }));
  }
  return relay::Write(module, {.types = true});
}

absl::Status Run(const std::string& text) {
  Registry registry;
  GRAFT_RETURN_IF_ERROR(relay::RegisterOps(registry));
  GRAFT_ASSIGN_OR_RETURN(const Module source, relay::Read(registry, text));
  struct Size {
    std::string text;
    int64_t operators = 0;
    std::vector<double> milliseconds = {};
  };
  std::vector<Size> sizes(2);
  GRAFT_ASSIGN_OR_RETURN(sizes[0].text, Repeated(source, 1));
  GRAFT_ASSIGN_OR_RETURN(sizes[1].text, Repeated(source, 10));
  for (int round = 0; round < kRounds; ++round) {
    for (Size& size : sizes) {
      const auto start = std::chrono::steady_clock::now();
      GRAFT_ASSIGN_OR_RETURN(const Module module, relay::Read(registry, size.text));
      const std::chrono::duration<double, std::milli> time =
          std::chrono::steady_clock::now() - start;
      size.milliseconds.push_back(time.count());
      size.operators = CountOperators(module);
    }
  }
  for (Size& size : sizes) {
    std::ranges::sort(size.milliseconds);
    std::cout << size.text.size() << " bytes, " << size.operators
              << " operators: " << size.milliseconds[kRounds / 2] << " ms\n";
  }
  std::cout << "ratio " << sizes[1].milliseconds[kRounds / 2] / sizes[0].milliseconds[kRounds / 2]
            << "\n";
  return absl::OkStatus();
}

}  // namespace
}  // namespace graft

int main(int argc, char** argv) {
  std::stringstream text;
  if (argc != 2 || !(text << std::ifstream(argv[1]).rdbuf())) {
    std::cerr << "usage: relay_read_bench FILE, where FILE holds Relay text\n";
    return 2;
  }
  const absl::Status status = graft::Run(text.str());
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
