// A plug-in with an operator, a lowering and a target:
//
//   graft-opt --plugin libmy_plugin.so --input m.tflite --legalize --target my_npu

#include <memory>
#include <utility>

#include "graft/graft.h"
#include "graft/meaning/kit.h"
#include "graft/tool/plugin.h"

namespace graft {
namespace {

// tanh(x) -> MyTanh(x), the hardware's own operator
Rule UseMyTanh() {
  auto x = wildcard();
  return Rule("UseMyTanh", is_op("tfl.tanh")(x), [=](const Match& match, Edit& edit) {
    return edit.Replace(match.root(), edit.Op("tfl.custom.MyTanh", {match[x]}));
  });
}

absl::Status AddMyNpu(tool::Setup& setup) {
  const Trait traits = Trait::kPure | Trait::kElementwise;
  GRAFT_RETURN_IF_ERROR(
      setup.ops.Register({"tfl.custom.MyTanh", 1, 1, traits, {}, SameTypeAsOperand}));

  auto npu = std::make_shared<Target>("my_npu");
  GRAFT_RETURN_IF_ERROR(npu->Allow({"tfl.*"}, {.max_rank = 4}));
  npu->Refuse({"tfl.tanh"});
  setup.targets.push_back(std::move(npu));

  return setup.passes.Extend(
      {.name = "Legalize", .stages = {kit::Lowerings({UseMyTanh()}, "tflite")}});
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(setup) { return graft::AddMyNpu(setup); }
