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

namespace {

bool EditsNode(const Action& action) {
  return action.kind >= Kind::kSetOperand && action.kind <= Kind::kSetType;
}

// Whether the draft does more than replace values and edit nodes.
bool HasRareActions(const Draft& draft) {
  return draft.Has(Kind::kErase) || draft.kinds >= Action::Bit(Kind::kSetName);
}

}  // namespace

void Committer::Point(UseId use, Id value) {
  UseRecord& record = storage_.use(use);
  rewired_.push({use, record.value, record.prev});
  storage_.UnlinkUse(record);
  record.value = value;
  storage_.LinkUse(use);
  if (order_.Watch(use)) agenda_.ProtectAll();
}

bool Committer::FindExcuses() {
  for (const Action& action : draft_.actions) {
    const Id node = storage_.NodeOf(action.target);
    if (!EditsNode(action) || draft_.IsStaged(node) || !storage_[node].is_operator()) continue;
    if (!CheckArity(storage_, node).ok() || !draft_.inference.Check(storage_, node).ok()) {
      excused_.push_back(node);
    }
  }
  std::ranges::sort(excused_);
  return !excused_.empty();
}

void Committer::ChangeOutputs(const Action& action) {
  agenda_.ProtectAll();
  if (action.kind == Kind::kAddOutput) {
    const Draft::Entry& entry = draft_.entries[action.index];
    new_outputs_.push_back({storage_.NewUses(1), entry.name, entry.attrs});
    storage_.use(new_outputs_.back().use) = {};
  }
  const OutputRecord& output =
      action.kind == Kind::kAddOutput ? new_outputs_.back() : storage_.outputs[action.index];
  restated_outputs_.push_back(output.use);
  // Even a local rule may have declined because this was an output.
  NoteChange(storage_.NodeOf(storage_.use(output.use).value));
  Point(output.use, action.value);
}

void Committer::ChangeInPlace() {
  for (const Action& action : draft_.actions) {
    if (action.kind >= Kind::kAddOutput) ChangeOutputs(action);
    if (!EditsNode(action)) continue;
    const Id node = storage_.NodeOf(action.target);
    const bool is_staged = storage_[node].has(Record::kStaged);
    if (!storage_[node].has(Record::kEdited) &&
        (!is_staged || storage_[node].has(Record::kNeeded))) {
      storage_[node].set(Record::kEdited);
      edited_.push(node);
      NoteChange(node);
    }
    if (is_staged) continue;
    Record& target = storage_[action.target];
    if (action.kind == Kind::kSetOperand) {
      Point(target.operands + action.index, action.value);
      continue;
    }
    saved_.push({action.target, target.payload, target.type});
    if (action.kind == Kind::kSetType) {
      target.type = action.index;
    } else {
      target.payload = draft_.WithSetting(node, action.index);
    }
  }
  if (!restated_outputs_.empty()) std::ranges::sort(restated_outputs_);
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

absl::Status Committer::CheckRemovals() {
  for (const Action& action : draft_.actions) {
    if (action.kind != Kind::kErase && action.kind != Kind::kRemoveInput) continue;
    GRAFT_RETURN_IF_ERROR(CheckUnused(action.target));
    if (action.kind == Kind::kErase) continue;
    if (storage_[action.target].has(Record::kDying)) {
      return Invalid("the input ", LabelOf(storage_, action.target), " is removed twice");
    }
    Keep(action.target, storage_[action.target]);
  }
  return absl::OkStatus();
}

absl::Status Committer::CheckEdited(Id node) {
  if (storage_[node].has(Record::kDying) || !storage_[node].is_operator()) return absl::OkStatus();
  GRAFT_RETURN_IF_ERROR(CheckArity(storage_, node));
  if (std::ranges::binary_search(excused_, node)) return absl::OkStatus();
  const absl::Status status = draft_.inference.Check(storage_, node);
  return status.ok() ? status
                     : Within(status, LabelOf(storage_, node), ", a ",
                              storage_.op(storage_[node].op).name, ", no longer fits its types");
}

// Whether `CheckInPlace` is known to pass, whatever is erased.
bool Committer::IsSureInPlace() {
  if (HasRareActions(draft_) || draft_.Has(Kind::kSetType, Kind::kSetOperand)) return false;
  return std::ranges::all_of(
      edited_, [&](Id node) { return draft_.inference.IsKnownToAgree(storage_, node); });
}

absl::Status Committer::CheckInPlace() {
  if (HasRareActions(draft_)) GRAFT_RETURN_IF_ERROR(CheckRemovals());
  for (const Saved& saved : saved_) {
    if (saved.type != storage_[saved.id].type) GRAFT_RETURN_IF_ERROR(CheckRetyped(saved));
  }
  for (const Id node : edited_) GRAFT_RETURN_IF_ERROR(CheckEdited(node));
  return absl::OkStatus();
}

void Committer::SettleInPlace() {
  if (HasRareActions(draft_)) SettleInterface();
  for (const Id node : edited_) storage_[node].clear(Record::kEdited);
  edited_.clear();
  rewired_.clear();
  saved_.clear();
}

void Committer::SettleInterface() {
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
  restated_outputs_.clear();
}

void Committer::UndoInPlace() {
  while (!rewired_.empty()) {
    const Rewire rewire = rewired_.pop();
    storage_.UnlinkUse(storage_.use(rewire.use));
    storage_.use(rewire.use).value = rewire.value;
    storage_.LinkUse(rewire.use, rewire.prev);
  }
  while (!saved_.empty()) {
    const Saved saved = saved_.pop();
    storage_[saved.id].payload = saved.payload;
    storage_[saved.id].type = saved.type;
  }
  for (const OutputRecord& output : new_outputs_) storage_.FreeUses(output.use, 1);
  for (const Id node : edited_) storage_[node].clear(Record::kEdited);
  edited_.clear();
  new_outputs_.clear();
  restated_outputs_.clear();
}

}  // namespace graft::internal
