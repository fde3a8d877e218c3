// The part of a commit that changes nodes in place, and the graph's inputs and outputs.

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "graft/ir/graph.h"
#include "graft/ir/status.h"
#include "lib/rewrite/commit.h"
#include "lib/support/strings.h"

namespace graft::internal {

using Kind = Action::Kind;

void Committer::NoteEditedNodes() {
  to_check_.clear();
  for (const Action& action : draft_.actions) {
    if (action.kind < Kind::kSetOperand || action.kind > Kind::kSetType) continue;
    const Id node = storage_.NodeOf(action.target);
    Record& record = storage_[node];
    if (record.has(Record::kEdited)) continue;
    if (record.has(Record::kStaged) && !record.has(Record::kNeeded)) continue;
    record.set(Record::kEdited);
    edited_.push(node);
    // A file may state types that the rule disagrees with, which is no fault of this edit.
    if (record.has(Record::kStaged) || CheckNode(node).ok()) to_check_.push(node);
  }
}

void Committer::ChangeInPlace() {
  for (const Action& action : draft_.actions) {
    if (draft_.IsStaged(action.target)) continue;
    Record& target = storage_[action.target];
    if (action.kind == Kind::kSetAttr || action.kind == Kind::kSetType) {
      saved_.push({action.target, target.payload, target.type});
    }
    switch (action.kind) {
      case Kind::kSetOperand:
        Point(target.operands + action.index, action.value);
        break;
      case Kind::kSetAttr:
        target.payload = storage_.InternAttrs(
            target.op, storage_.AttrsOf(action.target).With(draft_.entries[action.index].attrs));
        break;
      case Kind::kSetType:
        target.type = action.index;
        break;
      case Kind::kAddOutput: {
        const Draft::Entry& entry = draft_.entries[action.index];
        const UseId use = storage_.NewUses(1);
        storage_.use(use) = {};
        new_outputs_.push_back({use, entry.name, entry.attrs});
        restated_outputs_.push_back(use);
        Point(use, action.value);
        break;
      }
      case Kind::kSetOutput:
      case Kind::kRemoveOutput:
        restated_outputs_.push_back(storage_.outputs[action.index].use);
        Point(restated_outputs_.back(), action.value);
        break;
      default:
        break;
    }
  }
  std::ranges::sort(restated_outputs_);
}

absl::Status Committer::CheckNode(Id node) {
  if (!storage_[node].is_operator()) return absl::OkStatus();
  GRAFT_RETURN_IF_ERROR(CheckArity(storage_, node));
  Types types = ResultTypes(storage_, node);
  return draft_.inference.Refine(storage_, node, types);
}

absl::Status Committer::CheckRetyped(const Saved& saved) const {
  const Type& was = storage_.type(saved.type);
  const Type& is = storage_.TypeOf(saved.id);
  const bool keeps_elements = SameElements(was, is) || was.dtype() == DType::kUnknown;
  if (keeps_elements && Unify(was.shape(), is.shape())) return absl::OkStatus();
  for (UseId use = storage_[saved.id].first_use; use != 0; use = storage_.use(use).next) {
    const Id user = storage_.use(use).user;
    if (user == 0 ? std::ranges::binary_search(restated_outputs_, use)
                  : storage_[user].has(Record::kEdited | Record::kStaged)) {
      continue;
    }
    return Invalid(LabelOf(storage_, saved.id), " changes from ", ToString(was), " to ",
                   ToString(is), ", but the edit leaves alone ",
                   user == 0 ? Cat("output ", storage_.OutputIndex(use))
                             : "its user " + LabelOf(storage_, user));
  }
  return absl::OkStatus();
}

absl::Status Committer::CheckUnused(Id node) const {
  Id user = 0;
  const auto stop = [&](UseId use) {
    user = storage_.use(use).user;
    return false;
  };
  if (storage_.AllUses(node, stop)) return absl::OkStatus();
  return Invalid(LabelOf(storage_, node), " cannot be erased, as it is still ",
                 user == 0 ? "an output of the graph" : "used by " + LabelOf(storage_, user));
}

absl::Status Committer::CheckInPlace() {
  for (const Action& action : draft_.actions) {
    if (action.kind != Kind::kErase && action.kind != Kind::kRemoveInput) continue;
    GRAFT_RETURN_IF_ERROR(CheckUnused(action.target));
    if (action.kind == Kind::kErase) continue;
    if (storage_[action.target].has(Record::kDying)) {
      return Invalid("the input ", LabelOf(storage_, action.target), " is removed twice");
    }
    Kill(action.target);
  }
  for (const Saved& saved : saved_) GRAFT_RETURN_IF_ERROR(CheckRetyped(saved));
  for (const Id node : edited_) {
    if (!storage_[node].has(Record::kDying)) GRAFT_RETURN_IF_ERROR(CheckArity(storage_, node));
  }
  for (const Id node : to_check_) {
    if (storage_[node].has(Record::kDying)) continue;
    if (const absl::Status status = CheckNode(node); !status.ok()) {
      return Within(status, LabelOf(storage_, node), ", a ", storage_.op(storage_[node].op).name,
                    ", no longer fits its types");
    }
  }
  return absl::OkStatus();
}

void Committer::SettleInPlace() {
  absl::flat_hash_map<Id, Id> input_successors;
  bool removes_outputs = false;
  for (const Action& action : draft_.actions) {
    if (action.kind == Kind::kSetName) {
      storage_.EditDetails(action.target).name = std::move(draft_.entries[action.index].name);
    } else if (action.kind == Kind::kSetAnnotations) {
      storage_.SetAnnotations(action.target, draft_.entries[action.index].attrs);
    } else if (action.kind == Kind::kAddInput) {
      storage_.inputs.push_back(action.value);
    } else if (action.kind == Kind::kRemoveInput) {
      input_successors[action.target] = action.value;
    } else if (action.kind == Kind::kRemoveOutput) {
      removes_outputs = true;
    }
  }
  if (!input_successors.empty()) {
    for (Id& input : storage_.inputs) {
      if (storage_[input].has(Record::kDying)) input = input_successors[input];
    }
    std::erase(storage_.inputs, 0);
  }
  if (removes_outputs) {
    const auto is_removed = [&](const OutputRecord& output) {
      return storage_.use(output.use).value == 0;
    };
    for (OutputRecord& output : std::exchange(storage_.outputs, {})) {
      if (is_removed(output)) {
        storage_.FreeUses(output.use, 1);
      } else {
        storage_.AppendOutput(std::move(output));
      }
    }
  }
  for (OutputRecord& output : new_outputs_) storage_.AppendOutput(std::move(output));
  new_outputs_.clear();
  saved_.clear();
  UndoInPlace();
}

void Committer::UndoInPlace() {
  while (!saved_.empty()) {
    const Saved saved = saved_.pop();
    storage_[saved.id].payload = saved.payload;
    storage_[saved.id].type = saved.type;
  }
  for (const OutputRecord& output : new_outputs_) storage_.FreeUses(output.use, 1);
  for (const Id node : edited_) storage_[node].clear(Record::kEdited);
  new_outputs_.clear();
  restated_outputs_.clear();
}

}  // namespace graft::internal
