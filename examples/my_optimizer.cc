// graft-opt with one more pass, which has a flag and a post hook:
//
//   my_optimizer --input m.tflite --run ClampActivations --clamp-activations-to-one --target litert
//
// TFLite Micro has no RELU_0_TO_1, so without `--target` a model that runs there keeps its RELU.

#include "graft/graft.h"
#include "graft/tool/tool.h"

// relu(x) -> relu6(x), for hardware that needs a bounded range
graft::Pass ClampActivations() {
  auto x = graft::wildcard();
  const auto clamp = [=](const graft::Match& match, graft::Edit& edit) {
    const char* op = edit.context().option("to-one").as_bool() ? "tfl.relu_0_to_1" : "tfl.relu6";
    return edit.Replace(match.root(), edit.Op(op, {match[x]}));
  };
  const graft::Rule rule("ClampRelu", graft::is_op("tfl.relu")(x), clamp,
                         {.exactness = graft::Exactness::kLossy});
  return {.name = "ClampActivations",
          .description = "Gives each RELU an upper bound",
          .stages = {{.dialect = "tflite", .rules = {rule}}},
          .options = {{"to-one", "Clamp at 1 instead of 6", false}},
          .post_hooks = {"DeadCodeElimination"}};
}

int main(int argc, char** argv) {
  return graft::tool::Main(argc, argv, [](graft::tool::Setup& setup) {
    return setup.passes.Register(ClampActivations());
  });
}
