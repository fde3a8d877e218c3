#include "graft/ir/op.h"

#include <utility>

#include "lib/ir/empty.h"
#include "lib/ir/op_table.h"
#include "lib/ir/record.h"
#include "lib/support/strings.h"

namespace graft {

const Type& OpCall::type(int i) const {
  return has_operand(i) ? *operands[i].type : internal::Empty<Type>();
}

const Attr& OpCall::attr(std::string_view key) const {
  const Attr* value = attrs != nullptr ? attrs->Find(key) : nullptr;
  if (value != nullptr) return *value;
  return op != nullptr ? op->defaults[key] : internal::Empty<Attr>();
}

absl::Status SameTypeAsOperand(const OpCall& call, Types& results) {
  results.push_back(call.type(0));
  return absl::OkStatus();
}

internal::OpEntry::OpEntry(size_t id, OpDef def)
    : OpDef(std::move(def)), id(static_cast<OpId>(id)) {
  if (!has(Trait::kPure)) record_flags |= Record::kImpure;
  if (has(Trait::kMutableResult)) record_flags |= Record::kMutable;
#if __cpp_rtti
  const auto* const function = infer.target<decltype(&SameTypeAsOperand)>();
  if (function != nullptr && *function == &SameTypeAsOperand) record_flags |= Record::kKeepsType;
#endif
}

Registry::Registry() : table_(std::make_unique<Table>()) {
  // In the order of their ids. The first two are not operators, and cannot be found by name.
  for (const char* name : {"", "", "input", "constant"}) {
    if (*name != '\0') table_->ids.emplace(name, table_->ops.size());
    table_->ops.push_back(std::make_unique<internal::OpEntry>(
        table_->ops.size(), OpDef{.name = name, .max_operands = 0, .traits = Trait::kPure}));
  }
}

Registry::Registry(Registry&&) noexcept = default;
Registry& Registry::operator=(Registry&&) noexcept = default;
Registry::~Registry() = default;

absl::Status Registry::Register(OpDef op) {
  if (op.name.empty()) return Invalid("an operator needs a name");
  if (op.min_operands < 0 || op.min_operands > op.max_operands) {
    return Invalid(op.name, " cannot take ", op.min_operands, " to ", op.max_operands, " operands");
  }
  if (table_->ops.size() == internal::kFirstOpaqueOp) {
    return Invalid("a registry holds at most ", internal::kFirstOpaqueOp, " operators");
  }
  const auto [known, is_new] = table_->ids.emplace(op.name, table_->ops.size());
  const internal::OpId id = known->second;
  if (!is_new && !table_->ops[id]->gives_way) {
    return absl::AlreadyExistsError(Cat("the operator ", op.name, " is already registered"));
  }
  table_->has_checks |= op.check != nullptr;
  if (is_new) {
    table_->ops.push_back(std::make_unique<internal::OpEntry>(id, std::move(op)));
  } else {
    *table_->ops[id] = {id, std::move(op)};
  }
  return absl::OkStatus();
}

const OpDef* Registry::Find(std::string_view name) const {
  const internal::OpId id = table_->Find(name);
  return id == internal::kNoOp ? nullptr : table_->ops[id].get();
}

std::vector<const OpDef*> Registry::ops() const {
  std::vector<const OpDef*> ops;
  for (size_t id = internal::kFirstOperator; id < table_->ops.size(); ++id) {
    ops.push_back(table_->ops[id].get());
  }
  return ops;
}

}  // namespace graft
