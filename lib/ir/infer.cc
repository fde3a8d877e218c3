#include "lib/ir/infer.h"

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "lib/support/strings.h"

namespace graft::internal {
namespace {

[[gnu::cold]] absl::Status WrongCount(const OpDef& op, uint32_t count) {
  std::string wanted = Cat(op.min_operands);
  if (op.max_operands == OpDef::kAnyNumber) {
    wanted += " or more";
  } else if (op.max_operands != op.min_operands) {
    Append(wanted, " to ", op.max_operands);
  }
  return Invalid(op.name, " takes ", wanted, " operands, not ", count);
}

}  // namespace

absl::Status CheckArity(const Storage& storage, Id node) {
  const OpDef& op = storage.op(storage[node].op);
  const uint32_t count = storage[node].num_operands;
  if (std::cmp_less(count, op.min_operands) || std::cmp_greater(count, op.max_operands)) {
    return WrongCount(op, count);
  }
  for (int i = 0; i < op.min_operands; ++i) {
    if (storage.Operand(node, i) == 0) return Invalid(op.name, " needs operand ", i);
  }
  return absl::OkStatus();
}

absl::Status Inference::Run(const Storage& storage, Id node, std::span<const Type> current) {
  const Record& record = storage[node];
  if (operands_.size() < record.num_operands) operands_.resize(record.num_operands);
  const UseRecord* use = &storage.use(record.operands);
  const std::span<OpCall::Operand> operands(operands_.data(), record.num_operands);
  for (OpCall::Operand& operand : operands) {
    const Id value = (use++)->value;
    operand.type = value == 0 ? nullptr : &storage.TypeOf(value);
    operand.value = storage.DataOf(value);
  }
  const OpCall call = {.op = &storage.op(record.op),
                       .attrs = &storage.attrs(record.payload),
                       .operands = operands,
                       .results = current,
                       .module = storage.module};
  while (!results_.empty()) results_.pop_back();
  return call.op->infer(call, results_);
}

absl::Status Inference::Refine(const Storage& storage, Id node, Types& types) {
  if (!storage.op(storage[node].op).infer) return absl::OkStatus();
  if (absl::Status status = Run(storage, node, types); !status.ok()) {
    return absl::IsUnimplemented(status) ? absl::OkStatus() : status;
  }
  if (results_.size() != types.size()) {
    return Invalid("it has ", results_.size(), " results, not ", types.size());
  }
  for (size_t i = 0; i < types.size(); ++i) {
    std::optional<Type> both = Unify(types[i], results_[i]);
    if (!both) {
      return Invalid("result ", i, " is inferred as ", ToString(results_[i]), ", not ",
                     ToString(types[i]));
    }
    types[i] = *std::move(both);
  }
  return absl::OkStatus();
}

Types ResultTypes(const Storage& storage, Id node) {
  Types types;
  for (uint32_t i = 0; i < storage.NumResults(node); ++i) {
    types.push_back(storage.TypeOf(storage.Result(node, i)));
  }
  return types;
}

void SetResults(Storage& storage, Id node, std::span<const Type> types) {
  if (types.size() != 1) storage.SetNumResults(node, static_cast<uint32_t>(types.size()));
  // Most results are typed like the first operand, and comparing is cheaper than hashing.
  const TypeId likely = storage[storage.Operand(node, 0)].type;
  for (uint32_t i = 0; i < types.size(); ++i) {
    storage[storage.Result(node, i)].type =
        types[i] == storage.type(likely) ? likely : storage.InternType(types[i]);
  }
}

}  // namespace graft::internal
