// Partitioning for an accelerator that runs a convolution with its scaling, on float32 only.
// Each such block becomes a composite, which a delegate can take over by its name.
//
// Usage: partition MODEL.graft

#include <fstream>
#include <iostream>
#include <iterator>
#include <string>

#include "graft/graft.h"
#include "graft/tflite/calls.h"
#include "graft/tflite/tflite.h"

namespace graft {
namespace {

absl::Status Run(const std::string& text) {
  Registry registry;
  GRAFT_RETURN_IF_ERROR(tflite::RegisterOps(registry));
  GRAFT_ASSIGN_OR_RETURN(Module module, ParseText(registry, text));

  // Results of the convolution that are used elsewhere become further results of the composite.
  auto conv = is_op("tfl.conv_2d")(wildcard(), is_constant(), is_constant()).shared();
  auto scale = [](const Pattern& x) { return is_op({"tfl.mul", "tfl.add"})(x, is_constant()); };
  auto fits = [=](const Match& match) {
    return match[conv].type().dtype() == DType::kFloat32 ? Accept() : Decline("not float32");
  };
  GRAFT_ASSIGN_OR_RETURN(
      const Report report,
      Partition(module, repeated(conv, scale, 0, 2),
                {.name = "npu.conv", .call = tflite::CompositeCall(), .check = fits}));

  std::cout << ToText(module);
  GRAFT_ASSIGN_OR_RETURN(const std::string file, tflite::Write(module));
  std::cout << "composites: " << report.commits << ", in a file of " << file.size() << " bytes\n";
  return absl::OkStatus();
}

}  // namespace
}  // namespace graft

int main(int argc, char** argv) {
  std::ifstream file(argc == 2 ? argv[1] : "");
  const absl::Status status = file ? graft::Run({std::istreambuf_iterator<char>(file), {}})
                                   : absl::InvalidArgumentError("usage: partition MODEL.graft");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
