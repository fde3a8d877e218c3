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
#include <utility>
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
    kSetAttr,         // Of `target`, from the attributes with id `index`.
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
  static constexpr uint32_t Bit(auto... kinds) {
    return ((1U << static_cast<unsigned>(kinds)) | ...);
  }

  bool replaces_node() const { return kind == Kind::kReplace && index == kAndRetire; }
  bool retires() const {
    return kind == Kind::kReplace ? index == kAndRetire : kind <= Kind::kErase;
  }

  Kind kind = Kind::kReplace;
  Id target = 0;
  Id value = 0;
  uint32_t index = 0;
  // For kReplace, set by the commit: the run of uses that it moved.
  UseId first_use = 0;
  UseId last_use = 0;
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

  Draft(Storage& storage, Context& context)
      : storage(storage),
        context(context),
        outer_mistakes_(std::exchange(storage.mistakes, &mistake)) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    Discard();
    storage.mistakes = outer_mistakes_;
  }

  [[gnu::always_inline]] void Add(const Action& action) {
    actions.push(action);
    kinds |= Action::Bit(action.kind);
  }
  bool Has(auto... any_kind) const { return (kinds & Action::Bit(any_kind...)) != 0; }
  bool is_abandoned() const { return absl::IsCancelled(status); }
  // Whether the edit only creates, replaces and retires, as most do.
  bool is_plain() const {
    return (kinds & ~Action::Bit(Action::Kind::kReplace, Action::Kind::kRetire)) == 0;
  }

  [[gnu::always_inline]] bool IsStaged(Id value) const {
    return storage[storage.NodeOf(value)].has(Record::kStaged);
  }
  // Until it is committed, a node keeps its position in `nodes` where its order will be.
  NewNode& NewNodeOf(Id node) { return nodes[storage[node].order]; }
  [[gnu::always_inline]] void Stage(Id node) {
    storage[node].set(Record::kStaged);
    storage[node].order = nodes.size();
    nodes.push({.id = node});
  }

  // Rules set the same few attributes again and again, so both of these remember recent answers.
  // The id of the attributes that hold just this entry.
  template <typename T>
  AttrsId InternSetting(std::string_view key, T&& value) {
    for (const Setting& setting : recent_settings_) {
      if (setting.id != 0 && setting.Holds(value) && SameText(setting.key, key)) return setting.id;
    }
    return InternNewSetting(key, std::forward<T>(value));
  }
  // The id of the node's attributes with that setting applied.
  AttrsId WithSetting(Id node, AttrsId setting) {
    return WithSetting(storage[node].op, storage[node].payload, setting);
  }
  [[gnu::always_inline]] AttrsId WithSetting(OpId op, AttrsId before, AttrsId setting) {
    Applied& known = applied_[(op + (3 * before) + (5 * setting)) % applied_.size()];
    if (known.op != op || known.before != before || known.setting != setting) [[unlikely]]
      known = {op, before, setting, Apply(op, before, setting)};
    return known.after;
  }

  // Sets `kNeeded` on just the new nodes that a commit would keep.
  void MarkNeeded();
  // Frees what was staged.
  void Discard();
  // Forgets it, because it has been committed.
  [[gnu::always_inline]] void Clear() {
    nodes.clear();
    actions.clear();
    kinds = 0;
    is_change = false;
    if (has_rest) [[unlikely]]
      ClearRest();
  }

  Storage& storage;
  Context& context;
  Stack<NewNode> nodes;
  Stack<Action> actions;
  uint32_t kinds = 0;  // Of the actions, a bit for each.
  // Set if it shows at a glance that the actions change the graph.
  bool is_change = false;
  // Set once a callback asks for the graph or the context. The driver clears it.
  bool has_looked_far = false;
  // Whether any of the next four is in use.
  bool has_rest = false;
  bool has_inlined = false;
  absl::Status status;
  std::vector<Entry> entries;
  // These are in the module already, so that type rules find them.
  std::vector<GraphRef> graphs;
  // A misuse of a match. Unlike `status`, declining does not clear it.
  absl::Status mistake;
  Inference inference;
  TypeId verified_type = 0;  // That of the latest constant.

 private:
  struct Applied {
    OpId op = kNoOp;
    AttrsId before = 0;
    AttrsId setting = 0;
    AttrsId after = 0;
  };

  // It views the storage's attributes.
  struct Setting {
    AttrsId id = 0;
    std::string_view key;
    const Attr* value = nullptr;
    std::string_view text;

    bool Holds(const Attr& other) const { return *value == other; }
    [[gnu::always_inline]] bool Holds(std::string_view other) const {
      return SameText(text, other) && value->kind() == Attr::Kind::kString;
    }
  };

  AttrsId InternNewSetting(std::string_view key, Attr value);
  AttrsId Apply(OpId op, AttrsId before, AttrsId setting);
  void ClearRest();

  absl::Status* outer_mistakes_;
  std::array<Setting, 4> recent_settings_ = {};
  size_t settings_seen_ = 0;
  std::array<Applied, 16> applied_ = {};
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_REWRITE_DRAFT_H_
