// What observers are told about a commit.

#include <algorithm>
#include <utility>

#include "graft/ir/graph.h"
#include "lib/rewrite/commit.h"

namespace graft::internal {

void Committer::Describe(Commit& commit) {
  is_followed_ = true;
  if (aftermath_ == nullptr) aftermath_ = std::make_unique<Aftermath>();
  *aftermath_ = {.num_outputs_before = storage_.graph->num_outputs()};
  draft_.MarkNeeded();
  for (const Draft::NewNode& node : draft_.nodes) {
    if (!storage_[node.id].has(Record::kNeeded)) continue;
    if (storage_[node.id].op == kInputOp) {
      aftermath_->changed.push_back(storage_.Make<Node>(node.id));
      continue;
    }
    commit.created.push_back(storage_.Make<Node>(node.id));
    commit.origins.push_back(node.original != 0 ? storage_.Make<Node>(node.original) : commit.root);
  }
  for (const Action& action : draft_.actions) {
    if (!draft_.IsStaged(action.target)) ListChange(action, commit);
  }
}

void Committer::ListChange(const Action& action, Commit& commit) {
  using enum Action::Kind;
  const auto add = [&](Id before, Id after) {
    const Commit::Change change = {storage_.Make<Value>(before), storage_.Make<Value>(after)};
    if (commit.changes.empty() || commit.changes.back().before != change.before) {
      commit.changes.push_back(change);
    }
  };
  const Id target = action.target;
  if (action.kind >= kSetOperand && action.kind <= kSetAnnotations) {
    aftermath_->changed.push_back(storage_.Make<Node>(storage_.NodeOf(target)));
  }
  switch (action.kind) {
    case kReplace:
      add(target, action.value);
      for (const auto [user, index] : storage_.Make<Value>(target).uses()) {
        user ? aftermath_->changed.push_back(user) : aftermath_->outputs.push_back(index);
      }
      break;
    case kSetOperand:
    case kSetAttr:
      for (uint32_t i = 0; i < storage_.NumResults(target); ++i) {
        add(storage_.Result(target, i), storage_.Result(target, i));
      }
      break;
    case kSetType:
      add(target, target);
      break;
    case kSetOutput:
      add(storage_.use(storage_.outputs[action.index].use).value, action.value);
      aftermath_->outputs.push_back(static_cast<int>(action.index));
      break;
    case kRemoveOutput:
      aftermath_->shifts_outputs = true;
      break;
    default:
      break;
  }
}

void Committer::ListErased() {
  for (const Erased& node : erased_) {
    if (!draft_.IsStaged(node.id)) aftermath_->erased.push_back(storage_.Make<Node>(node.id));
  }
}

void Committer::Conclude(Commit& commit) {
  auto& [changed, erased, outputs, num_outputs_before, shifts_outputs] = *aftermath_;
  // A new operator may have been moved too.
  if (!commit.created.empty() && !changed.empty()) {
    std::vector<Node> created = commit.created;
    std::ranges::sort(created, {}, &Node::id);
    std::erase_if(changed, [&](Node node) {
      return std::ranges::binary_search(created, node.id(), {}, &Node::id);
    });
  }
  std::erase_if(changed, [](Node node) { return !node.is_alive(); });
  std::ranges::sort(changed, {}, &Node::id);
  changed.erase(std::unique(changed.begin(), changed.end()), changed.end());

  if (shifts_outputs) outputs.clear();
  for (int i = shifts_outputs ? 0 : num_outputs_before; i < storage_.graph->num_outputs(); ++i) {
    outputs.push_back(i);
  }
  std::ranges::sort(outputs);
  outputs.erase(std::unique(outputs.begin(), outputs.end()), outputs.end());
  commit.changed = std::move(changed);
  commit.erased = std::move(erased);
  commit.outputs = std::move(outputs);
}

}  // namespace graft::internal
