// The command line of `graft-opt` as a library call, for an optimizer of your own:
//
//   int main(int argc, char** argv) {
//     return graft::tool::Main(argc, argv, [](graft::tool::Setup& setup) {
//       setup.optimize.push_back("MyPass");
//       return setup.passes.Register(MyPass());
//     });
//   }
//
// The pass then has its flags, and shows in `--show` and `--help`. docs/command-line.md is the
// manual. Unlike the rest of Graft, this prints and writes files.

#ifndef GRAFT_TOOL_TOOL_H_
#define GRAFT_TOOL_TOOL_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "graft/ir/op.h"
#include "graft/pass/pass.h"
#include "graft/rewrite/target.h"
#include "graft/tool/format.h"

#pragma GCC visibility push(default)
namespace graft::tool {

// It starts with the operators, passes and formats that come with Graft.
struct Setup {
  Registry ops;
  PassRegistry passes;
  // What `--optimize` runs, in order, until nothing changes.
  std::vector<std::string> optimize;
  std::vector<Format> formats = {};
  // What `--target` and `--partition` take by name, besides the targets of the dialects.
  std::vector<std::shared_ptr<const Target>> targets = {};
};

// Gives the exit status: 0 done, 1 the model or a check failed, 2 the command was wrong.
int Main(int argc, const char* const* argv,
         const std::function<absl::Status(Setup&)>& customize = nullptr);

}  // namespace graft::tool
#pragma GCC visibility pop

#endif  // GRAFT_TOOL_TOOL_H_
