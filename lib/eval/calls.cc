#include "lib/eval/calls.h"

#include "graft/ir/graph.h"
#include "graft/ir/status.h"
#include "lib/support/strings.h"

namespace graft::eval {

Types ResultTypes(Node node) {
  Types types;
  for (int i = 0, count = node.num_results(); i < count; ++i)
    types.push_back(node.result(i).type());
  return types;
}

OpCall CallOf(Node node, std::span<const OpCall::Operand> operands, const Types& results) {
  return {.op = &node.op(),
          .attrs = &node.attrs(),
          .operands = operands,
          .results = results,
          .module = node.graph().module()};
}

absl::StatusOr<Types> InferResults(const OpCall& call) {
  if (call.num_operands() > call.op->max_operands) return Invalid("there are too many operands");
  for (int i = 0; i < call.op->min_operands; ++i) {
    if (!call.has_operand(i)) return Invalid("operand ", i, " is absent");
  }
  Types types;
  GRAFT_RETURN_IF_ERROR(call.op->infer(call, types));
  if (call.results.empty()) return types;
  if (call.results.size() != types.size()) {
    return Invalid("there are ", call.results.size(), " results, not ", types.size());
  }
  for (size_t i = 0; i < types.size(); ++i) {
    const Type& stated = call.results[i];
    if (stated.dtype() == DType::kUnknown) continue;
    if (types[i].dtype() != DType::kUnknown && types[i].dtype() != stated.dtype()) {
      return Invalid("result ", i, " is ", DTypeName(types[i].dtype()), ", but is stated to be ",
                     DTypeName(stated.dtype()));
    }
    types[i] = stated.WithShape(types[i].shape());
  }
  return types;
}

}  // namespace graft::eval
