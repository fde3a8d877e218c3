#ifndef GRAFT_LIB_IR_CALL_VIEW_H_
#define GRAFT_LIB_IR_CALL_VIEW_H_

#include <span>
#include <vector>

#include "graft/ir/op.h"
#include "lib/ir/infer.h"
#include "lib/ir/storage.h"

namespace graft::internal {

// Shows nodes as calls, one at a time. Unlike for a type rule, an opaque constant has a value.
// Whether two uses of one operator would give equal calls.
inline bool LookAlike(const Storage& storage, Id a, Id b) {
  const Record &first = storage[a], &second = storage[b];
  if (first.type != second.type || first.payload != second.payload ||
      first.num_operands != second.num_operands ||
      ((first.flags | second.flags) & (Record::kManyResults | Record::kNoResults)) != 0) {
    return false;
  }
  const UseRecord* other = storage.OperandsOf(b).data();
  for (const UseRecord& use : storage.OperandsOf(a)) {
    const Id value = (other++)->value;
    if (value == use.value) continue;
    const Record &x = storage[use.value], &y = storage[value];
    if (x.type != y.type || x.op == kConstantOp || y.op == kConstantOp || x.op == kNoOp ||
        y.op == kNoOp)
      return false;
  }
  return true;
}

class CallView {
 public:
  explicit CallView(const Storage& storage) : storage_(storage) {}

  OpCall& Of(Id node) {
    const Record& record = storage_[node];
    if (operands_.size() < record.num_operands) operands_.resize(record.num_operands);
    OpCall::Operand* operand = operands_.data();
    for (const UseRecord& use : storage_.OperandsOf(node)) *operand++ = OperandOf(use.value);
    call_ = {.op = &storage_.op(record.op),
             .attrs = &storage_.attrs(record.payload),
             .operands = {operands_.data(), record.num_operands},
             .results = {&storage_.type(record.type), 1},
             .module = storage_.module,
             .graph = storage_.graph};
    if (storage_.NumResults(node) != 1) call_.results = results_ = ResultTypes(storage_, node);
    return call_;
  }

  // These change the latest call.
  void SetOperand(size_t index, Id value) { operands_[index] = OperandOf(value); }
  void SetOperandType(size_t index, const Type& type) { operands_[index].type = &type; }
  void SetResultType(size_t index, const Type& type) {
    call_.results = results_ = Types(call_.results.begin(), call_.results.end());
    results_[index] = type;
  }

 private:
  OpCall::Operand OperandOf(Id value) const {
    if (value == 0) return {};
    const bool is_constant = storage_[value].op == kConstantOp;
    return {&storage_.TypeOf(value), is_constant ? &storage_.TensorOf(value) : nullptr};
  }

  const Storage& storage_;
  std::vector<OpCall::Operand> operands_;
  Types results_;
  OpCall call_;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_IR_CALL_VIEW_H_
