// Running a type rule on a node's record.

#ifndef GRAFT_LIB_IR_INFER_H_
#define GRAFT_LIB_IR_INFER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "graft/ir/op.h"
#include "graft/ir/type.h"
#include "lib/ir/storage.h"

namespace graft::internal {

// Checks the number of operands, and that the required ones are present.
absl::Status CheckArity(const Storage& storage, Id node);

// Runs type rules for one graph. It keeps its buffers, so that repeated use does not allocate, and
// the latest answers, so that a rule does not run again on what it has just seen.
class Inference {
 public:
  enum class Question : uint8_t { kInfer, kCheck, kRefine, kClone };

  // The operator must have a type rule. `current` is what the results are so far, if anything.
  absl::Status Run(const Storage& storage, Id node, std::span<const Type> current);
  // Checks `types` against the type rule, if there is one, and adds what that knows to them.
  absl::Status Refine(const Storage& storage, Id node, Types& types);
  Types& results() { return results_; }

  // Gives a new node, whose operator has a type rule, its results.
  [[gnu::always_inline]] absl::Status Infer(Storage& storage, Id node) {
    storage[node].type = Recall(storage, node, Question::kInfer, 0);
    return storage[node].type != 0 ? absl::OkStatus() : InferAnew(storage, node);
  }
  // The same after `Recall` has had no answer.
  absl::Status InferAnew(Storage& storage, Id node);

  // Whether the type rule, if there is one, agrees with the node's results.
  absl::Status Check(const Storage& storage, Id node) {
    return IsKnownToAgree(storage, node) ? absl::OkStatus() : CheckAnew(storage, node);
  }
  [[gnu::always_inline]] bool IsKnownToAgree(const Storage& storage, Id node) {
    return storage.NumResults(node) == 1 &&
           Recall(storage, node, Question::kCheck, storage[node].type) != 0;
  }

  // The type of the one result that came of this question about a like node, or 0. `given` is the
  // type that was stated, or that of a clone's original.
  [[gnu::always_inline]] TypeId Recall(const Storage& storage, Id node, Question question,
                                       TypeId given) {
    if (const Record& record = storage[node];
        record.has(Record::kKeepsType) && record.num_operands > 0) {
      const TypeId operand = storage[storage.use(record.operands).value].type;
      if (operand != 0 && (given == 0 || given == operand)) return operand;
    }
    return LookUp(storage, node, question, given);
  }
  // Keeps the node's result as the answer to the latest question that `Recall` could not answer.
  void Remember(const Storage& storage, Id node);

 private:
  // The operator, the attributes, and each operand's type, with its bytes if it is a constant.
  using Key = std::array<uint32_t, 24>;
  struct Answer {
    Key key = {};
    TypeId type = 0;
  };
  static constexpr size_t kAnswers = 32;

  absl::Status CheckAnew(const Storage& storage, Id node);
  TypeId LookUp(const Storage& storage, Id node, Question question, TypeId given);

  std::vector<OpCall::Operand> operands_;
  Types results_;
  std::vector<Answer> answers_;
  Key key_ = {};
  std::optional<size_t> place_;  // Of `key_`, unless the question did not fit in it.
};

// The types that the node's results have now.
[[gnu::visibility("default")]] Types ResultTypes(const Storage& storage, Id node);

// Gives a new node its results.
[[gnu::always_inline]] inline void SetResults(Storage& storage, Id node,
                                              std::span<const Type> types) {
  if (types.size() == 1) [[likely]] {
    storage[node].type = storage.InternType(types[0]);
    return;
  }
  storage.SetNumResults(node, static_cast<uint32_t>(types.size()));
  for (uint32_t i = 0; i < types.size(); ++i) {
    storage[storage.Result(node, i)].type = storage.InternType(types[i]);
  }
}

}  // namespace graft::internal

#endif  // GRAFT_LIB_IR_INFER_H_
