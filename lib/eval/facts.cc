#include "graft/eval/facts.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "graft/eval/evaluator.h"
#include "graft/ir/status.h"
#include "lib/eval/calls.h"
#include "lib/eval/partial.h"
#include "lib/support/strings.h"

namespace graft::eval {
namespace {

bool IsSmall(const Type& type) {
  const int64_t count = type.shape().num_elements();
  return count != kDynamic && count <= kMaxFactElements;
}

// A large operand would make a reduction of weights cost as much as folding it.
bool IsWorthRunning(const OpCall& call) {
  return std::ranges::all_of(call.operands, [](const OpCall::Operand& operand) {
    return operand.type == nullptr || (operand.value != nullptr && IsSmall(*operand.type));
  });
}

void SetPartlyKnown(Fact& fact, const Tensor& tensor) {
  const std::optional<std::vector<int64_t>> ints = tensor.ToInts();
  if (!ints || tensor.dtype() != fact.type.dtype() || tensor.shape() != fact.type.shape()) return;
  const int64_t unknown = std::ranges::count_if(*ints, IsMark);
  if (unknown == 0) {
    fact.value = tensor.WithType(fact.type);
  } else if (std::ranges::count(*ints, OpCall::kUnknownElement) < std::ssize(*ints)) {
    fact.partial_value = tensor.WithType(fact.type);
  }
}

}  // namespace

Fact Fact::Of(Value value) {
  if (!value) return {};
  if (const Tensor* data = value.constant()) return {.type = value.type(), .value = *data};
  return {.type = value.type()};
}

absl::StatusOr<std::vector<Fact>> InferFacts(Node node, std::span<const Fact> operands) {
  if (!node.is_alive() || node.op().infer == nullptr) {
    return Unimplemented(node.op().name, " has no type rule");
  }
  if (std::ssize(operands) != node.num_operands()) {
    return Invalid(Label(node), " has ", node.num_operands(), " operands, not ", operands.size());
  }
  absl::InlinedVector<OpCall::Operand, 4> bound(operands.size());
  for (int i = 0; i < node.num_operands(); ++i) {
    if (node.operand(i)) bound[i] = OperandOf(operands[i]);
  }
  return InferFacts(CallOf(node, bound, ResultTypes(node)));
}

OpCall::Operand OperandOf(const Fact& fact) {
  return {.type = fact.value ? &fact.value->type() : &fact.type,
          .value = fact.value ? &*fact.value : nullptr,
          .partial_value = fact.partial_value ? &*fact.partial_value : nullptr};
}

absl::StatusOr<std::vector<Fact>> InferFacts(OpCall call) {
  GRAFT_ASSIGN_OR_RETURN(const Types types, InferResults(call));
  std::vector<Fact> facts;
  for (const Type& type : types) facts.push_back({.type = type});
  if (!call.op->has(Trait::kPure) || !std::ranges::all_of(types, IsSmall)) return facts;

  call.results = types;
  if (IsWorthRunning(call)) {
    // A kernel that fails, as on a division by zero, leaves the values unknown.
    const absl::StatusOr<std::vector<Tensor>> values = Runtime().Run(call);
    for (size_t i = 0; values.ok() && i < facts.size(); ++i) facts[i].value = (*values)[i];
  } else if (call.op->infer_values != nullptr) {
    const std::vector<Tensor> values = call.op->infer_values(call);
    for (size_t i = 0; i < std::min(values.size(), facts.size()); ++i) {
      SetPartlyKnown(facts[i], values[i]);
    }
  }
  return facts;
}

}  // namespace graft::eval
