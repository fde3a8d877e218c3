// A TVM callback, ported line by line. In Python it reads:
//
//   class DoubleBias(DFPatternCallback):
//       def __init__(self):
//           super().__init__(rewrite_once=True)
//           self.bias = is_constant()
//           self.add = is_op("add")(is_op("nn.conv2d")(wildcard(), is_constant()), self.bias)
//           self.pattern = is_op("nn.conv2d")(is_op("nn.relu")(self.add), is_constant())
//
//       def callback(self, pre, post, node_map):
//           ...  # Rebuilds the match with the bias doubled.
//
// Usage: relay_callback FILE [--like-tvm]
//
// By default every bias between two convolutions is doubled. TVM lets no two matches share a
// convolution, and so misses every second one; --like-tvm picks the same sites.

#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "graft/eval/tensors.h"
#include "graft/graft.h"
#include "graft/relay/relay.h"

namespace graft {
namespace {

Rule DoubleBias() {
  auto bias = is_constant();
  auto add = is_op("add")(is_op("nn.conv2d")(wildcard(), is_constant()), bias);
  auto pattern = is_op("nn.conv2d")(is_op("nn.relu")(add), is_constant());

  return Rule("DoubleBias", pattern, [=](const Match& match, Edit& edit) -> Outcome {
    const Tensor& old = match[bias].tensor();
    if (old.is_opaque()) return Decline("the text lacks the bias");
    GRAFT_ASSIGN_OR_RETURN(const Tensor doubled, eval::Add(old, old));
    // The pattern also matches the operands of `add` the other way round.
    edit.SetOperand(match[add], match[add].operand(0) == match[bias] ? 0 : 1,
                    edit.Constant(doubled));
    return Accept(Exactness::kLossy);
  });
}

absl::Status Run(const std::string& text, bool like_tvm) {
  Registry registry;
  GRAFT_RETURN_IF_ERROR(relay::RegisterOps(registry));
  GRAFT_ASSIGN_OR_RETURN(Module module, relay::Read(registry, text));
  GRAFT_ASSIGN_OR_RETURN(const RuleSet rules, RuleSet::Compile(registry, {DoubleBias()}));
  GRAFT_ASSIGN_OR_RETURN(
      const Report report,
      Rewrite(module, rules, like_tvm ? RewriteOptions::Relay() : RewriteOptions()));
  GRAFT_ASSIGN_OR_RETURN(const std::string result, relay::Write(module));
  std::cout << result;
  std::cerr << "doubled " << report.commits << " biases\n";
  return absl::OkStatus();
}

}  // namespace
}  // namespace graft

int main(int argc, char** argv) {
  const std::vector<std::string> args(argv + 1, argv + argc);
  const bool like_tvm = args.size() == 2 && args[1] == "--like-tvm";
  std::stringstream text;
  if ((args.size() != 1 && !like_tvm) || !(text << std::ifstream(args[0]).rdbuf())) {
    std::cerr << "usage: relay_callback FILE [--like-tvm], where FILE holds Relay text\n";
    return 2;
  }
  const absl::Status status = graft::Run(text.str(), like_tvm);
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
