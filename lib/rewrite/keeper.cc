#include "lib/rewrite/keeper.h"

#include <algorithm>

#include "graft/ir/module.h"
#include "lib/support/strings.h"

namespace graft::internal {
namespace {

// Users of one constant share its bytes. Counting stops where the share no longer matters.
int64_t ShareOf(const Storage& storage, Id constant) {
  const int64_t bytes = std::ssize(storage.TensorOf(constant).bytes());
  int64_t users = 0;
  const bool is_counted =
      storage.AllUses(constant, [&](UseId) { return ++users, users * users <= bytes; });
  return is_counted && users > 0 ? bytes / users : 0;
}

}  // namespace

Keeper::Edited& Keeper::Touch(Id node) {
  return edited_.try_emplace(node, Edited{storage_[node].payload}).first->second;
}

void Keeper::TouchUsers(Id value, Id successor) {
  for (UseId use = storage_[value].first_use; use != 0; use = storage_.use(use).next) {
    const Id user = storage_.use(use).user;
    if (user != 0) Touch(user).operands.emplace_back(use - storage_[user].operands, successor);
  }
}

// A shape that merely becomes better known changes nothing for a runtime, and is passed over.
void Keeper::Survey(const Bindings* match) {
  using Kind = Action::Kind;
  match_ = match;
  draft_.MarkNeeded();
  edited_.clear();
  retyped_.clear();
  replaced_.clear();
  for (const Action& action : draft_.actions) {
    const Id target = action.target;
    if (draft_.IsStaged(target)) continue;
    if (action.kind == Kind::kReplace) {
      if (storage_[target].op == kConstantOp || storage_[action.value].op == kConstantOp) {
        TouchUsers(target, action.value);
      }
    } else if (action.kind == Kind::kSetOperand) {
      Touch(target).operands.emplace_back(action.index, action.value);
    } else if (action.kind == Kind::kSetAttr) {
      AttrsId& attrs = Touch(target).attrs;
      attrs = draft_.WithSetting(storage_[target].op, attrs, action.index);
    } else if (action.kind == Kind::kSetType &&
               !SameElements(storage_.TypeOf(target), storage_.type(action.index))) {
      retyped_[target] = action.index;
      TouchUsers(target, target);
      if (storage_.NodeOf(storage_[target]).is_operator()) Touch(storage_.NodeOf(target));
    }
  }
  for (const Action& action : draft_.actions) {
    if (action.retires()) edited_.erase(action.target);
  }
}

const OpCall& Keeper::After(Id node, const Edited* edited) {
  OpCall& call = view_.Of(node);
  std::vector<Id> operands;
  if (!retyped_.empty()) {
    for (const UseRecord& use : storage_.OperandsOf(node)) operands.push_back(use.value);
  }
  if (edited != nullptr) {
    call.attrs = &storage_.attrs(edited->attrs);
    for (const auto& [index, value] : edited->operands) {
      view_.SetOperand(index, value);
      if (index < operands.size()) operands[index] = value;
    }
  }
  if (retyped_.empty()) return call;
  for (size_t i = 0; i < operands.size(); ++i) {
    const auto type = retyped_.find(operands[i]);
    if (type != retyped_.end()) view_.SetOperandType(i, storage_.type(type->second));
  }
  for (uint32_t i = 0; i < storage_.NumResults(node); ++i) {
    const auto type = retyped_.find(storage_.Result(node, i));
    if (type != retyped_.end()) view_.SetResultType(i, storage_.type(type->second));
  }
  return call;
}

// The operators that the new ones stand in for.
const std::vector<Id>& Keeper::Replaced() {
  if (!replaced_.empty()) return replaced_;
  if (match_ != nullptr) match_->ForEachCovered([&](StepId, Id id) { replaced_.push_back(id); });
  for (const Draft::NewNode& node : draft_.nodes) replaced_.push_back(node.original);
  for (const Action& action : draft_.actions) {
    if (action.kind <= Action::Kind::kErase) replaced_.push_back(storage_.NodeOf(action.target));
  }
  std::erase_if(replaced_,
                [&](Id id) { return !storage_[id].is_operator() || draft_.IsStaged(id); });
  std::ranges::sort(replaced_);
  replaced_.erase(std::unique(replaced_.begin(), replaced_.end()), replaced_.end());
  return replaced_;
}

// `judge` gives an `Outcome` for a call. Each replaced operator that it declines excuses a new one.
std::optional<std::string> Keeper::FindBreach(auto judge) {
  const auto was_declined = [&](Id node) { return judge(view_.Of(node)).declined(); };
  const auto breach = [&](Id node, const Outcome& verdict) {
    return Cat(storage_.op(storage_[node].op).name, ": ", verdict.reason());
  };
  for (const auto& [node, edited] : edited_) {
    const Outcome verdict = judge(After(node, &edited));
    if (verdict.declined() && !was_declined(node)) return breach(node, verdict);
  }
  std::optional<int64_t> excuses;
  for (const Draft::NewNode& node : draft_.nodes) {
    const Record& record = storage_[node.id];
    if (!record.is_operator() || !record.has(Record::kNeeded)) continue;
    const Outcome verdict = judge(After(node.id, nullptr));
    if (!verdict.declined()) continue;
    if (!excuses) excuses = std::ranges::count_if(Replaced(), was_declined);
    if (--*excuses < 0) return breach(node.id, verdict);
  }
  return std::nullopt;
}

absl::Status Keeper::FindFault() {
  // Inlining copies nodes as they are, with whatever faults their graph had.
  if (draft_.has_inlined) return absl::OkStatus();
  const std::optional<std::string> fault = FindBreach([](const OpCall& call) {
    const absl::Status status = call.op->check ? call.op->check(call) : absl::OkStatus();
    return status.ok() ? Accept() : Decline(ToStd(status.message()));
  });
  return fault ? Invalid("the edit leaves a wrong ", *fault) : absl::OkStatus();
}

std::optional<std::string> Keeper::FindRefusal(const Target& target) {
  return FindBreach([&](const OpCall& call) { return target.Judge(call); });
}

int64_t Keeper::Growth() {
  int64_t bytes = 0;
  for (const Draft::NewNode& node : draft_.nodes) {
    if (storage_[node.id].has(Record::kNeeded))
      bytes += std::ssize(storage_.TensorOf(node.id).bytes());
  }
  if (bytes == 0) return 0;
  for (const Id node : Replaced()) {
    for (const UseRecord& use : storage_.OperandsOf(node)) {
      const bool is_packed = storage_.op(storage_[use.value].op).has(Trait::kDecompresses) &&
                             storage_.HasOneUse(use.value);
      bytes -= ShareOf(storage_, is_packed ? storage_.Operand(use.value, 0) : use.value);
    }
  }
  return bytes;
}

}  // namespace graft::internal
