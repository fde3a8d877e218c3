#include <string>
#include <utility>

#include "generic/passes.h"
#include "graft/graft.h"

namespace graft::patterns {
namespace {

// A caller has no way to read a handle.
bool HoldsData(Value value) {
  return value.dtype() != DType::kResource && value.dtype() != DType::kVariant;
}

Rule AppendToOutputs(std::string name, const Pattern& pattern) {
  const auto append = [](const Match& match, Edit& edit) -> Outcome {
    if (!IsEntryPoint(edit)) return Decline("the graph's callers fix its outputs");
    for (const Value result : match.root().results()) {
      if (HoldsData(result) && !result.is_output()) {
        edit.AddOutput({result, std::string(result.name())});
      }
    }
    return Accept();
  };
  return Rule(std::move(name), pattern, append, {.exactness = Exactness::kInterface});
}

}  // namespace

Pass KeepConstantTensors() {
  return {.name = "KeepConstantTensors",
          .index = 5,
          .description = "Appends every constant tensor to the outputs, for debugging",
          .stages = {{.rules = {AppendToOutputs("KeepConstant", is_constant())}}}};
}

Pass KeepVariableTensors() {
  const auto varies = [](Node node) {
    return !node.has(Trait::kStorage) || node.has(Trait::kMutableResult);
  };
  return {
      .name = "KeepVariableTensors",
      .index = 6,
      .description = "Appends every intermediate result to the outputs, for debugging",
      .stages = {{.rules = {AppendToOutputs("KeepResult", is_op().where("variable", varies))}}}};
}

}  // namespace graft::patterns
