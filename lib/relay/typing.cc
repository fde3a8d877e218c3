#include "lib/relay/typing.h"

#include <utility>
#include <vector>

#include "graft/ir/limits.h"
#include "lib/relay/nesting.h"
#include "lib/relay/op_tools.h"
#include "lib/relay/spelling.h"
#include "lib/support/strings.h"

namespace graft::relay {
namespace {

// People write `epsilon=1` and `keepdims=1`.
void ConvertToKindsOf(const Attrs& defaults, Attrs& attrs) {
  for (const auto& [key, usual] : defaults) {
    const Attr& given = attrs[key];
    if (given.kind() != Attr::Kind::kInt) continue;
    if (usual.kind() == Attr::Kind::kFloat) attrs.Set(key, given.as_float());
    if (usual.kind() == Attr::Kind::kBool) attrs.Set(key, given.as_bool());
  }
}

absl::StatusOr<NestedType> Infer(const OpDef& op, ValueSpan values, const Attrs& attrs) {
  if (!op.infer) return Unimplemented("there is no type rule");
  std::vector<OpCall::Operand> operands;
  operands.reserve(values.size());
  for (const Value value : values) operands.push_back({&value.type(), value.constant()});
  Types types;
  GRAFT_RETURN_IF_ERROR(op.infer({.op = &op, .attrs = &attrs, .operands = operands}, types));
  return NestedType{UsualResults(op.name, types.size()), {types.begin(), types.end()}};
}

bool Contradicts(const absl::StatusOr<NestedType>& inferred,
                 const std::optional<NestedType>& stated) {
  if (!inferred.ok()) return true;
  return stated && stated->nesting == kLeaf && !Unify(inferred->leaves[0], stated->leaves[0]);
}

// Without a type, only the projections tell that the result is a tuple. The last field then stands
// for any that nothing takes, so that the whole is not mistaken for a tuple of the others.
absl::StatusOr<NestedType> Guess(const Expr& call) {
  if (call.type) return *call.type;
  if (call.fields_used >= kMaxResults) return Invalid("it has more results than the limit");
  const size_t count = call.fields_used + 1;
  return NestedType{LeafOrTuple(count), std::vector<Type>(count)};
}

}  // namespace

NestedType Completed(NestedType inferred, const std::optional<NestedType>& stated) {
  if (!stated || stated->nesting != inferred.nesting) return inferred;
  for (size_t i = 0; i < inferred.leaves.size(); ++i) {
    Type& leaf = inferred.leaves[i];
    if (!IsSpellable(leaf)) leaf = Unify(leaf, stated->leaves[i]).value_or(leaf);
  }
  return inferred;
}

absl::StatusOr<NestedType> TypeOfCall(const OpDef* op, const Expr& call, ValueSpan operands,
                                      Attrs& attrs) {
  if (op == nullptr) return Guess(call);
  if (std::ssize(operands) < op->min_operands || std::ssize(operands) > op->max_operands) {
    return Invalid("it cannot take ", operands.size(), " operands");
  }
  ConvertToKindsOf(op->defaults, attrs);
  absl::StatusOr<NestedType> type = Infer(*op, operands, attrs);
  // Before TVM 0.8 this operator always transposed, and did not say so. Only the shapes can tell.
  if (op->name == "nn.batch_matmul" && !attrs.Find("transpose_a") && !attrs.Find("transpose_b") &&
      Contradicts(type, call.type)) {
    const Attrs transposed = attrs.With({{"transpose_b", true}});
    if (auto other = Infer(*op, operands, transposed); !Contradicts(other, call.type)) {
      attrs = transposed;
      type = std::move(other);
    }
  }
  if (type.ok()) return Completed(*std::move(type), call.type);
  // A comment shows that TVM took the call.
  return call.type || absl::IsUnimplemented(type.status()) ? Guess(call) : type;
}

}  // namespace graft::relay
