// How a file holds its weights and its functions.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "graft/ir/status.h"
#include "onnx/families.h"

namespace graft::patterns::ox {
namespace {

absl::Status Freeze(Module& module, Context& context) {
  if (!module.attrs()["lists_all_weights"].as_bool()) return absl::OkStatus();
  Graph& graph = module.graph(0);
  const int before = graph.num_inputs();
  GRAFT_RETURN_IF_ERROR(ApplyEdit(graph, [&](Edit& edit) {
    for (const Value input : graph.inputs()) {
      const Attr& weights = input.annotations()[kDefaultValue];
      if (weights.is_none() || !Unify(weights.as_tensor().type(), input.type())) continue;
      const Value constant = edit.Constant(weights.as_tensor());
      edit.SetName(constant, input.name());
      edit.SetAnnotations(constant, {});
      edit.Replace(input, constant);
      edit.RemoveInput(input);
    }
    return Accept();
  }));
  if (graph.num_inputs() == before) return absl::OkStatus();
  module.attrs().Erase("lists_all_weights");
  context.Warn(absl::StrCat("all ", before - graph.num_inputs(),
                            " initializers were also inputs, and are now constants; "
                            "skip FreezeListedWeights if callers override them"));
  return absl::OkStatus();
}

// An initializer takes fewer bytes than a Constant node, and can be shared with inner graphs.
absl::Status PreferInitializers(Module& module, Context& /*context*/) {
  for (int i = 0; i < module.num_graphs(); ++i) {
    for (const Value constant : module.graph(i).constants()) {
      if (constant.annotations().Find("is_node") != nullptr)
        module.graph(i).SetAnnotations(constant, {});
    }
  }
  return absl::OkStatus();
}

// The regions of a partition are for a back end.
bool CallsPlainFunction(Node call) {
  const Graph* callee = call.graph().module()->Find(call.attr("graft.callee").as_graph());
  return callee != nullptr && !DialectOf(*callee).is_sealed(*callee);
}

// An operator that is not understood may call a function too.
absl::Status DropUnusedFunctions(Module& module, Context& /*context*/) {
  if (module.attrs().Find("functions") == nullptr) return absl::OkStatus();
  GRAFT_RETURN_IF_ERROR(module.RemoveGraphs(UnreachableGraphs(module)));
  const auto may_call = [&](Node node) {
    return node.has(Trait::kCall) || module.registry().Find(node.op().name) == nullptr;
  };
  for (int i = 0; i < module.num_graphs(); ++i) {
    if (std::ranges::any_of(module.graph(i).operators(), may_call)) return absl::OkStatus();
  }
  module.attrs().Erase("functions");
  return absl::OkStatus();
}

}  // namespace

Pass FreezeListedWeights() {
  return {.name = "FreezeListedWeights",
          .index = 176,
          .description = "Takes initializers for constants if the file lists every one as an input",
          .stages = {{.dialect = "onnx", .function = Freeze}},
          .gives_way = true};
}

Pass InlineFunctions() {
  const Rule rule = InlineRule(is_op("onnx.call").where("of a plain function", CallsPlainFunction));
  return {.name = "InlineFunctions",
          .index = 177,
          .description = "Replaces the calls of local functions by their bodies",
          .stages = {{.dialect = "onnx",
                      .rules = {{"InlineFunction", rule.pattern(), rule.callback()}}},
                     {.dialect = "onnx", .function = DropUnusedFunctions}},
          .gives_way = true};
}

Stage ConstantStage() { return {.dialect = "onnx", .function = PreferInitializers}; }

}  // namespace graft::patterns::ox
