// What an edit has staged.
//
// New nodes are real records, so that handles can read them, but are in no list and among no
// value's uses. Everything else is a list of actions, which only the commit carries out.

#ifndef GRAFT_LIB_REWRITE_DRAFT_H_
#define GRAFT_LIB_REWRITE_DRAFT_H_

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "graft/ir/attr.h"
#include "graft/rewrite/context.h"
#include "lib/ir/infer.h"
#include "lib/ir/storage.h"
#include "lib/support/stack.h"

namespace graft::internal {

struct Action {
  enum class Kind : uint8_t {
    kReplace,  // `target` by `value`, and retires its node if `index` says so.
    kRetire,   // Erases `target` if nothing uses it.
    kErase,
    kSetOperand,      // `index` of `target` to `value`.
    kSetAttr,         // Of `target`, from entry `index`.
    kSetType,         // Of `target`, to type `index`.
    kSetName,         // Of `target`, from entry `index`.
    kSetAnnotations,  // Likewise.
    kAddInput,        // `value`.
    kRemoveInput,     // `target`, with `value` in its place if there is one.
    kAddOutput,       // `value`, described by entry `index`.
    kSetOutput,       // `index` to `value`.
    kRemoveOutput,    // `index`.
  };

  static constexpr uint32_t kAndRetire = 1;

  Kind kind = Kind::kReplace;
  Id target = 0;
  Id value = 0;
  uint32_t index = 0;
};

struct Draft {
  struct NewNode {
    Id id = 0;
    // The node that it is a clone of, or else the first that it replaces.
    Id original = 0;
    bool is_clone = false;
  };
  // The parts of an action that are not ids.
  struct Entry {
    std::string name = {};
    Attrs attrs = {};
  };

  Draft(Storage& storage, Context& context) : storage(storage), context(context) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { Discard(); }

  bool IsStaged(Id value) const { return storage[storage.NodeOf(value)].has(Record::kStaged); }
  // Until it is committed, a node keeps its position in `nodes` where its order will be.
  NewNode& NewNodeOf(Id node) { return nodes[storage[node].order]; }
  void Stage(Id node) {
    storage[node].set(Record::kStaged);
    storage[node].order = nodes.size();
    nodes.push({.id = node});
  }

  // Callbacks name the same few operators again and again, with the same literals.
  OpId FindOp(std::string_view name) {
    OpId& recent = recent_ops_[reinterpret_cast<uintptr_t>(name.data()) % recent_ops_.size()];
    if (storage.op(recent).name != name) recent = storage.InternOp(name);
    return recent;
  }

  // Frees what was staged.
  void Discard();
  // Forgets it, because it has been committed.
  void Clear() {
    nodes.clear();
    actions.clear();
    if (!is_plain) ClearRest();
  }

  Storage& storage;
  Context& context;
  absl::Status status;
  Stack<NewNode> nodes;
  Stack<Action> actions;
  // Whether the edit only creates, replaces and retires, as most do.
  bool is_plain = true;
  std::vector<Entry> entries;
  // These are in the module already, so that type rules find them.
  std::vector<GraphRef> graphs;
  Inference inference;

 private:
  void ClearRest();

  std::array<OpId, 32> recent_ops_ = {};
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_REWRITE_DRAFT_H_
