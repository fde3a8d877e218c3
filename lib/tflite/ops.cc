// The definitions of the dialect's operators.

#include <string>
#include <utility>
#include <vector>

#include "graft/ir/status.h"
#include "graft/tflite/calls.h"
#include "graft/tflite/targets.h"
#include "graft/tflite/tflite.h"
#include "lib/support/strings.h"
#include "lib/tflite/builtins.h"
#include "lib/tflite/checks.h"
#include "lib/tflite/keys.h"
#include "lib/tflite/meanings/meanings.h"
#include "lib/tflite/micro/micro.h"
#include "lib/tflite/ops/semantics.h"
#include "lib/tflite/options.h"
#include "lib/tflite/signatures.h"
#include "lib/tflite/sparse.h"

namespace graft::tflite {
namespace {

OpDef Define(const Builtin& builtin) {
  OptionTable options(builtin.options);
  OpDef op = {.name = Cat(kPrefix, builtin.name),
              .min_operands = builtin.min_operands,
              .max_operands = builtin.max_operands,
              .traits = builtin.traits,
              .defaults = options.Defaults(),
              .symbol = builtin.symbol};
  if (builtin.name == "if") op.graph_attrs = {"then_subgraph_index", "else_subgraph_index"};
  if (op.has(Trait::kLoop)) op.graph_attrs = {"cond_subgraph_index", "body_subgraph_index"};
  if (builtin.name == "call") op.graph_attrs = {"subgraph"};
  if (builtin.name == "stablehlo_composite") {
    op.graph_attrs = {"decomposition_subgraph_index"};
    op.composite_attr = "name";
  }
  AddChecks(std::move(options), op);
  return op;
}

}  // namespace

absl::Status RegisterOps(Registry& registry) {
  std::vector<std::string> names;
  const auto add = [&](OpDef op) {
    names.push_back(op.name);
    AddSemantics(op);
    return registry.Register(std::move(op));
  };
  for (const Builtin& builtin : Builtins()) {
    if (builtin.name != "custom") GRAFT_RETURN_IF_ERROR(add(Define(builtin)));
  }
  // The one custom operator that the stock runtime and TFLite Micro both know.
  GRAFT_RETURN_IF_ERROR(add({.name = Cat(kCustomPrefix, "TFLite_Detection_PostProcess")}));
  // Applications register this one too.
  GRAFT_RETURN_IF_ERROR(
      add({.name = Cat(kCustomPrefix, "Convolution2DTransposeBias"), .gives_way = true}));

  // The first two are not pure, so that two of them are never taken for one.
  GRAFT_RETURN_IF_ERROR(add({.name = std::string(kVariableOp),
                             .max_operands = 0,
                             .traits = Trait::kStorage | Trait::kMutableResult}));
  GRAFT_RETURN_IF_ERROR(
      add({.name = std::string(kUninitializedOp), .max_operands = 0, .traits = Trait::kStorage}));
  constexpr Trait kWeights = Trait::kStorage | Trait::kPure | Trait::kDecompresses;
  GRAFT_RETURN_IF_ERROR(add({.name = std::string(kSparseOp),
                             .min_operands = 1,
                             .max_operands = 1,
                             .traits = kWeights,
                             .kernel = Densify}));
  GRAFT_RETURN_IF_ERROR(
      add({.name = std::string(kEncodedOp), .max_operands = 3, .traits = kWeights}));

  internal::Definitions meanings(registry, kDialect, kPrefix);
  for (const auto define : {DefineMoves, DefineArithmetic, DefineLayers, DefineLayouts})
    define(meanings);
  GRAFT_RETURN_IF_ERROR(meanings.status());
  return graft::Define(registry, {.name = std::string(kDialect),
                                  .stores_shapes = true,
                                  .custom_prefix = std::string(kCustomPrefix),
                                  .targets = {LiteRtTarget, MicroTarget},
                                  .call = CompositeCall(),
                                  .restate_interface = RestateSignatures,
                                  .memory = MicroRuntime,
                                  .ops = std::move(names),
                                  .has_quantized_types = true,
                                  .sketch = SketchUse});
}

}  // namespace graft::tflite
