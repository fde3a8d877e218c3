// The arenas of a graph, and the unchecked steps from which building and committing are made.

#ifndef GRAFT_LIB_IR_STORAGE_H_
#define GRAFT_LIB_IR_STORAGE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "graft/ir/attr.h"
#include "graft/ir/node.h"
#include "graft/ir/op.h"
#include "graft/ir/tensor.h"
#include "graft/ir/type.h"
#include "lib/ir/arena.h"
#include "lib/ir/op_table.h"
#include "lib/ir/record.h"
#include "lib/ir/use_arena.h"
#include "lib/support/strings.h"

namespace graft::internal {

struct Supervisor;

class Storage {
 public:
  Storage(const Registry& registry, Graph& graph);

  // Handles.

  template <typename H>
  [[gnu::always_inline]] H Make(Id id) const {
    H handle;
    handle.storage_ = id != 0 ? this : nullptr;
    handle.id_ = id;
    handle.generation_ = records_[id].generation;
    return handle;
  }
  // False if the handle is null, stale or of another graph.
  [[gnu::always_inline]] bool Owns(const Handle& handle) const {
    return handle.storage_ == this && records_[handle.id_].generation == handle.generation_;
  }
  // Null if the handle is null or stale.
  static const Storage* Of(const Handle& handle) {
    return handle.storage_ != nullptr && handle.storage_->Owns(handle) ? handle.storage_ : nullptr;
  }
  [[gnu::always_inline]] Id IdOf(const Handle& handle) const {
    return Owns(handle) ? handle.id_ : 0;
  }

  template <typename H>
  static H As(const Handle& other) {
    H handle;
    static_cast<Handle&>(handle) = other;
    return handle;
  }
  // What a wrong lookup gives: it is null, but does not pass for an absent operand.
  template <typename H>
  static H Mistaken() {
    H handle;
    handle.generation_ = 1;
    return handle;
  }
  Stamp StampOf(Id id) const { return {id, records_[id].generation}; }
  bool IsAlive(Stamp stamp) const { return records_[stamp.id].generation == stamp.generation; }

  // The same node here, for one of a clone of this graph. Null if only the clone has it.
  Node Counterpart(Node node) const {
    const bool exists = node.id_ < id_limit() && records_[node.id_].op != kNoOp &&
                        records_[node.id_].generation == node.generation_;
    return Make<Node>(exists ? node.id_ : 0);
  }

  // Tells this graph from one that had the same address, and a weak pointer whether it still lives.
  const std::shared_ptr<const void>& Identity() const {
    if (identity == nullptr) identity = std::make_shared<char>();
    return identity;
  }

  // Reading.

  Record& operator[](Id id) { return records_[id]; }
  const Record& operator[](Id id) const { return records_[id]; }
  uint32_t id_limit() const { return records_.size(); }
  UseRecord& use(UseId id) { return uses_[id]; }
  const UseRecord& use(UseId id) const { return uses_[id]; }

  const OpEntry& op(OpId id) const {
    return id < kFirstOpaqueOp ? *table_->ops[id] : *opaque_ops_[id - kFirstOpaqueOp];
  }
  const Registry::Table& table() const { return *table_; }
  const Type& type(TypeId id) const { return types_[id]; }
  const Type& TypeOf(Id value) const { return types_[records_[value].type]; }
  const Attrs& attrs(AttrsId id) const { return attrs_[id]; }
  const Attrs& AttrsOf(Id node) const {
    return attrs_[records_[node].is_operator() ? records_[node].payload : 0];
  }
  const Tensor& TensorOf(Id value) const {
    return tensors_[records_[value].op == kConstantOp ? records_[value].payload : 0];
  }
  // Null unless the value is a constant with data.
  const Tensor* DataOf(Id value) const {
    return records_[value].has(Record::kHasData) ? &tensors_[records_[value].payload] : nullptr;
  }
  const Details& DetailsOf(Id id) const { return details_[records_[id].details]; }
  Span SpanOf(Id node) const;
  uint64_t HostIdOf(Id node) const {
    return records_[node].has(Record::kHasHostId) ? host_ids_[node] : 0;
  }

  Id NodeOf(Id value) const {
    return records_[value].op == kResultOp ? records_[value].prev : value;
  }
  [[gnu::always_inline]] const Record& NodeOf(const Record& value) const {
    if (value.op == kResultOp) [[unlikely]]
      return records_[value.prev];
    return value;  // NOLINT(bugprone-return-const-ref-from-parameter): records are never temporary.
  }
  uint32_t ResultIndex(Id value) const {
    return records_[value].op == kResultOp ? records_[value].payload : 0;
  }
  Id Operand(Id node, uint32_t index) const {
    const Record& record = records_[node];
    return index < record.num_operands ? uses_[record.operands + index].value : 0;
  }
  std::span<const UseRecord> OperandsOf(Id node) const {
    return {&uses_[records_[node].operands], records_[node].num_operands};
  }
  bool AreAbsentFrom(Id node, uint32_t index) const {
    while (index < records_[node].num_operands && Operand(node, index) == 0) ++index;
    return index >= records_[node].num_operands;
  }
  [[gnu::always_inline]] uint32_t NumResults(Id node) const {
    if (!records_[node].has(Record::kNoResults | Record::kManyResults)) return 1;
    if (records_[node].has(Record::kNoResults)) return 0;
    return 1 + static_cast<uint32_t>(DetailsOf(node).further_results.size());
  }
  // The index must be below `NumResults`.
  Id Result(Id node, uint32_t index) const {
    return index == 0 ? node : DetailsOf(node).further_results[index - 1];
  }
  bool HasOneUse(Id value) const {
    const UseId first = records_[value].first_use;
    return first != 0 && uses_[first].next == 0;
  }
  bool IsUnused(Id node) const {
    if (records_[node].first_use != 0) return false;
    return !records_[node].has(Record::kManyResults) || AreFurtherResultsUnused(node);
  }
  bool has_mutable_values() const { return has_mutable_values_; }
  bool HasEffects(Id node) const {
    return (records_[node].has(Record::kImpure) && !IsStatedPure(node)) ||
           (has_mutable_values_ && UsesMutableValue(node));
  }
  // The use must be that of an output.
  int OutputIndex(UseId use) const { return output_indices_.find(use)->second; }

  // Calls `visit(UseId)` for each use of each result until it returns false, and says if none did.
  template <typename Visit>
  bool AllUses(Id node, Visit visit) const {
    for (uint32_t i = 0, count = NumResults(node); i < count; ++i) {
      for (UseId at = records_[Result(node, i)].first_use; at != 0; at = uses_[at].next) {
        if (!visit(at)) return false;
      }
    }
    return true;
  }

  // Interning.

  // Numbers an operator that the registry lacks. Its id is kNoOp if there are too many of those.
  [[gnu::always_inline]] const OpEntry& InternOp(std::string_view name) {
    // Callers name the same few operators again and again, with the same strings.
    const auto address = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(name.data()));
    const OpEntry*& recent = recent_ops_[(address * 0x9E3779B1U) >> (32U - kRecentOpBits)];
    if (!SameText(recent->name, name)) [[unlikely]]
      recent = &op(InternOpByHash(name));
    return *recent;
  }
  TypeId InternType(const Type& type) { return types_.Intern(type); }
  // Drops what equals the operator's defaults, so that equal settings have equal ids.
  AttrsId InternAttrs(OpId op, const Attrs& attrs) {
    return attrs.empty() ? 0 : InternParticular(op, attrs);
  }
  AttrsId InternVerbatim(const Attrs& attrs) { return attrs_.Intern(attrs); }
  SpanIds InternSpan(const Span& span);

  // Creating and freeing. A new node has one result of unknown type, and is in no list.

  void Reserve(size_t records, size_t uses);
  // The operands are left for the caller to fill in.
  Id NewNode(const OpEntry& op, uint32_t num_operands);
  Id NewConstant(Tensor&& tensor);
  void SetTensor(Id constant, Tensor&& tensor);
  void SetNumResults(Id node, uint32_t count);
  UseId NewUses(uint32_t count) { return uses_.New(count); }
  void FreeUses(UseId first, uint32_t count) { uses_.Free(first, count); }
  // The node must be in no list, and its operands unlinked.
  void Free(Id node);
  // The same for an operator without details.
  void FreeBare(Id node, Record& record);

  Details& EditDetails(Id id);
  void SetAnnotations(Id value, const Attrs& annotations);
  void SetHostId(Id node, uint64_t host_id);
  // Fails the edit or the run that is under way, if there is one.
  void ReportMistake(const absl::Status& mistake) const {
    if (mistakes != nullptr) mistakes->Update(mistake);
  }
  // Makes a copy forget the run and the edit that the original was in.
  void LeaveRun();

  // Use lists.

  // Puts the use in its value's list, behind `prev` or first.
  [[gnu::always_inline]] void LinkUse(UseId id, UseId prev = 0) {
    UseRecord& use = uses_[id];
    if (use.value == 0) return;
    UseId& link = prev == 0 ? records_[use.value].first_use : uses_[prev].next;
    const UseId next = std::exchange(link, id);
    use.prev = prev;
    use.next = next;
    uses_[next].prev = id;  // Use 0 absorbs the write at the end of a list.
  }
  // Says whether that was the value's last use. The use keeps its `prev`, so linking it there
  // undoes this.
  [[gnu::always_inline]] bool UnlinkUse(const UseRecord& use) {
    const auto [value, user, prev, next] = use;
    if (value == 0) return false;
    uses_[next].prev = prev;
    if (prev != 0) {
      uses_[prev].next = next;
      return false;
    }
    records_[value].first_use = next;
    return next == 0;
  }

  // Node lists.

  // Puts an operator before `next`, or last if that is 0.
  void InsertOperator(Id node, Id next);
  [[gnu::always_inline]] void RemoveOperator(const Record& node) { Remove(operators, node); }
  void AppendConstant(Id node) { Insert(constants, node, 0); }
  void RemoveConstant(const Record& node) { Remove(constants, node); }
  void AppendOutput(OutputRecord output);

  Graph* graph;
  const Registry* registry;
  Module* module = nullptr;
  NodeList operators;
  NodeList constants;
  std::vector<Id> inputs;
  std::vector<OutputRecord> outputs;
  // The first misuse of the building methods, kept for `Verify`.
  absl::Status misuse;
  absl::Status* mistakes = nullptr;
  // Rises with every change to what the graph computes.
  uint64_t version = 0;
  // Whether an edit has been committed since the graph was built.
  bool is_edited = false;
  std::shared_ptr<Journal> journal;
  Supervisor* supervisor = nullptr;
  mutable std::shared_ptr<const void> identity;  // Null until it is asked for.

 private:
  struct LocationRecord {
    uint32_t name = 0;
    int line = 0;
    int column = 0;
  };
  struct SameName {
    [[gnu::always_inline]] bool operator()(const std::string& a, const std::string& b) const {
      return SameText(a, b);
    }
  };
  struct HashMember {
    size_t operator()(const auto& item) const { return item.Hash(); }
  };

  [[gnu::always_inline]] void Insert(NodeList& list, Id node, Id next) {
    const Id prev = next == 0 ? list.last : records_[next].prev;
    records_[node].prev = prev;
    records_[node].next = next;
    Join(list, prev, node, next, node);
    ++list.size;
  }
  [[gnu::always_inline]] void Remove(NodeList& list, const Record& node) {
    Join(list, node.prev, node.next, node.next, node.prev);
    --list.size;
  }
  // Says what follows `prev`, and what precedes `next`.
  [[gnu::always_inline]] void Join(NodeList& list, Id prev, Id follower, Id next, Id leader) {
    records_[prev].next = follower;  // Record 0 absorbs the writes at the ends.
    records_[next].prev = leader;
    if (prev == 0) [[unlikely]]
      list.first = follower;
    if (next == 0) list.last = leader;
  }

  OpId InternOpByHash(std::string_view name);
  AttrsId InternParticular(OpId op, const Attrs& attrs);
  Id NewRecord();
  void SpreadOrderAround(Id node);
  bool AreFurtherResultsUnused(Id node) const;
  bool UsesMutableValue(Id node) const;
  [[gnu::pure]] bool IsStatedPure(Id node) const;

  const Registry::Table* table_;
  Arena<Record> records_;
  UseArena uses_;
  Id free_records_ = 0;
  bool has_mutable_values_ = false;
  absl::flat_hash_map<UseId, int> output_indices_;

  Pool<Type, HashMember> types_;
  Pool<Attrs, HashMember> attrs_;
  Slots<Tensor, 32> tensors_;
  Slots<Details, 8> details_;
  Arena<LocationRecord> locations_;
  Pool<std::string, StringHash, SameName> location_names_;
  std::vector<uint64_t> host_ids_;
  std::vector<std::shared_ptr<const OpEntry>> opaque_ops_;
  OpIds opaque_ids_;
  static constexpr unsigned kRecentOpBits = 6;
  std::array<const OpEntry*, 1U << kRecentOpBits> recent_ops_;
};

inline std::string LabelOf(const Storage& storage, Id id) { return Label(storage.Make<Value>(id)); }

// The steps of every commit are inline.

[[gnu::always_inline]] inline Id Storage::NewRecord() {
  if (free_records_ == 0) return records_.Append({});
  const Id id = free_records_;
  Record& record = records_[id];
  free_records_ = record.next;
  record = {.generation = record.generation};
  return id;
}

[[gnu::always_inline]] inline Id Storage::NewNode(const OpEntry& op, uint32_t num_operands) {
  const UseId operands = NewUses(num_operands);
  const Id id = NewRecord();
  Record& record = records_[id];
  record.op = op.id;
  record.flags = op.record_flags;
  record.operands = operands;
  record.num_operands = num_operands;
  if (record.has(Record::kMutable)) [[unlikely]]
    has_mutable_values_ = true;
  return id;
}

[[gnu::always_inline]] inline void Storage::FreeBare(Id node, Record& record) {
  record.op = kNoOp;
  record.flags = 0;
  ++record.generation;
  record.next = free_records_;
  free_records_ = node;
  FreeUses(record.operands, record.num_operands);
}

[[gnu::always_inline]] inline void Storage::InsertOperator(Id node, Id next) {
  constexpr uint64_t kGap = uint64_t{1} << 30U;
  Insert(operators, node, next);
  const uint64_t low = records_[records_[node].prev].order;
  const uint64_t room = next == 0 ? 2 * kGap : records_[next].order - low;
  records_[node].order = low + (room / 2);
  if (room < 2) [[unlikely]]
    SpreadOrderAround(node);
}

}  // namespace graft::internal

#endif  // GRAFT_LIB_IR_STORAGE_H_
