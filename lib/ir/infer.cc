#include "lib/ir/infer.h"

#include <cstdint>
#include <cstring>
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

absl::Status Inference::InferAnew(Storage& storage, Id node) {
  absl::Status status = Run(storage, node, {});
  if (!status.ok()) return status;
  SetResults(storage, node, results_);
  Remember(storage, node);
  return status;
}

absl::Status Inference::CheckAnew(const Storage& storage, Id node) {
  Types types = ResultTypes(storage, node);
  absl::Status status = Refine(storage, node, types);
  if (status.ok()) Remember(storage, node);
  return status;
}

TypeId Inference::LookUp(const Storage& storage, Id node, Question question, TypeId given) {
  const Record& record = storage[node];
  place_.reset();
  key_ = {record.op | (static_cast<uint32_t>(question) << 16U), record.num_operands, record.payload,
          given};
  size_t size = 4;
  for (uint32_t i = 0; i < record.num_operands; ++i) {
    const Id value = storage.use(record.operands + i).value;
    const Tensor* data = storage.DataOf(value);
    const std::span<const std::byte> bytes =
        data != nullptr ? data->bytes() : std::span<std::byte>();
    const size_t words = (bytes.size() + 3) / 4;
    if (size + 1 + words > key_.size()) return 0;
    // The lowest byte tells an absent operand, a value and the lengths of constants apart.
    const size_t kind = data != nullptr ? 2 + bytes.size() : size_t{value != 0};
    if (storage[value].type >= (1U << 24U)) return 0;
    key_[size++] = (storage[value].type << 8U) | kind;
    if (words > 0) std::memcpy(&key_[size], bytes.data(), bytes.size());
    size += words;
  }
  uint32_t hash = 0;
  for (size_t i = 0; i < size; ++i) hash = (hash + key_[i]) * 0x9E3779B1U;
  place_ = (hash >> 24U) % kAnswers;
  return !answers_.empty() && answers_[*place_].key == key_ ? answers_[*place_].type : 0;
}

void Inference::Remember(const Storage& storage, Id node) {
  if (!place_ || storage.NumResults(node) != 1) return;
  // The rule may have read another graph, which can change.
  if (!GraphsIn(storage.AttrsOf(node)).empty()) return;
  if (storage.op(storage[node].op).has(Trait::kRunsGraphs)) return;
  answers_.resize(kAnswers);
  answers_[*place_] = {key_, storage[node].type};
}

Types ResultTypes(const Storage& storage, Id node) {
  Types types;
  for (uint32_t i = 0; i < storage.NumResults(node); ++i) {
    types.push_back(storage.TypeOf(storage.Result(node, i)));
  }
  return types;
}

}  // namespace graft::internal
