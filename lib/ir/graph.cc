#include "graft/ir/graph.h"

#include <utility>

#include "lib/ir/infer.h"
#include "lib/ir/storage.h"
#include "lib/support/strings.h"

namespace graft {
namespace {

using internal::Id;
using internal::Storage;

template <typename H>
std::vector<H> Collect(const Storage& storage, const internal::NodeList& list) {
  std::vector<H> handles;
  handles.reserve(list.size);
  for (Id id = list.first; id != 0; id = storage[id].next) handles.push_back(storage.Make<H>(id));
  return handles;
}

// Makes a node that is not yet part of the graph, and records a wrong operand in `status`.
[[gnu::always_inline]] inline Id Prepare(Storage& storage, const internal::OpEntry& op,
                                         ValueSpan operands, internal::AttrsId attrs,
                                         absl::Status& status) {
  const Id node = storage.NewNode(op, static_cast<uint32_t>(operands.size()));
  storage[node].payload = attrs;
  internal::UseRecord* const uses = &storage.use(storage[node].operands);
  for (size_t i = 0; i < operands.size(); ++i) {
    uses[i] = {.value = storage.IdOf(operands[i]), .user = node};
    if (uses[i].value == 0 && operands[i] != Value()) [[unlikely]] {
      status.Update(
          Invalid("operand ", size_t{i}, " of ", op.name, " is stale or of another graph"));
    }
  }
  return node;
}

[[gnu::always_inline]] inline Node AppendNode(Storage& storage, Id node) {
  const internal::UseId first = storage[node].operands;
  for (uint32_t i = 0, count = storage[node].num_operands; i < count; ++i)
    storage.LinkUse(first + i);
  storage.InsertOperator(node, 0);
  ++storage.version;
  return storage.Make<Node>(node);
}

// Null after recording why there is no such operator.
[[gnu::always_inline]] inline const internal::OpEntry* FindOperator(Storage& storage,
                                                                    std::string_view name) {
  const internal::OpEntry& op = storage.InternOp(name);
  if (op.id >= internal::kFirstOperator) [[likely]]
    return &op;
  storage.misuse.Update(op.id == internal::kNoOp && !name.empty()
                            ? Invalid("a graph holds at most 32768 kinds of unknown operator")
                            : Invalid("an operator cannot be named \"", name, "\""));
  return nullptr;
}

}  // namespace

Graph::Graph(const Registry& registry, std::string name)
    : name_(std::move(name)), storage_(std::make_unique<Storage>(registry, *this)) {}

Graph::~Graph() = default;

std::unique_ptr<Graph> Graph::Clone() const {
  auto copy = std::make_unique<Graph>(registry(), name_);
  copy->attrs_ = attrs_;
  copy->storage_ = std::make_unique<Storage>(*storage_);
  copy->storage_->graph = copy.get();
  copy->storage_->module = nullptr;
  copy->storage_->identity = nullptr;
  copy->storage_->LeaveRun();
  return copy;
}

const Registry& Graph::registry() const { return *storage_->registry; }
const Module* Graph::module() const { return storage_->module; }

std::vector<Value> Graph::inputs() const {
  std::vector<Value> values;
  values.reserve(storage_->inputs.size());
  for (const Id id : storage_->inputs) values.push_back(storage_->Make<Value>(id));
  return values;
}

std::vector<ConstantValue> Graph::constants() const {
  return Collect<ConstantValue>(*storage_, storage_->constants);
}

std::vector<Node> Graph::operators() const { return Collect<Node>(*storage_, storage_->operators); }

std::vector<Output> Graph::outputs() const {
  std::vector<Output> outputs;
  outputs.reserve(storage_->outputs.size());
  for (int i = 0; i < num_outputs(); ++i) outputs.push_back(output(i));
  return outputs;
}

int Graph::num_inputs() const { return static_cast<int>(storage_->inputs.size()); }
int Graph::num_outputs() const { return static_cast<int>(storage_->outputs.size()); }
int64_t Graph::num_operators() const { return storage_->operators.size; }
uint32_t Graph::id_limit() const { return storage_->id_limit(); }

Value Graph::input(int index) const {
  if (index < 0 || index >= num_inputs()) return {};
  return storage_->Make<Value>(storage_->inputs[index]);
}

Output Graph::output(int index) const {
  if (index < 0 || index >= num_outputs()) return {};
  const internal::OutputRecord& output = storage_->outputs[index];
  return {storage_->Make<Value>(storage_->use(output.use).value), output.name, output.annotations};
}

void Graph::Reserve(int64_t nodes, int64_t operands) {
  // It is a hint, so a figure that no graph can reach is passed over.
  constexpr int64_t kMost = int64_t{1} << 28U;
  if (nodes >= 0 && nodes <= kMost && operands >= 0 && operands <= kMost) {
    storage_->Reserve(nodes, operands);
  }
}

Value Graph::AddInput(const Type& type, std::string_view name) {
  const Id id = storage_->NewNode(storage_->op(internal::kInputOp), 0);
  (*storage_)[id].type = storage_->InternType(type);
  storage_->inputs.push_back(id);
  ++storage_->version;
  SetName(storage_->Make<Value>(id), name);
  return storage_->Make<Value>(id);
}

[[gnu::flatten]] ConstantValue Graph::AddConstant(Tensor tensor, std::string_view name) {
  const Id id = storage_->NewConstant(std::move(tensor));
  storage_->AppendConstant(id);
  ++storage_->version;
  const auto constant = storage_->Make<ConstantValue>(id);
  if (!name.empty()) SetName(constant, name);
  return constant;
}

absl::StatusOr<Node> Graph::AddNode(std::string_view op, ValueSpan operands, const Attrs& attrs) {
  Storage& storage = *storage_;
  const internal::OpId id = storage.table().Find(op);
  if (id < internal::kFirstOperator) return Invalid("the operator ", op, " is not registered");
  if (!storage.op(id).infer) return Invalid(op, " has no type rule, so its results must be given");
  absl::Status status;
  const Id node =
      Prepare(storage, storage.op(id), operands, storage.InternAttrs(id, attrs), status);
  if (status.ok()) status = CheckArity(storage, node);
  if (status.ok()) {
    if (inference_ == nullptr) inference_ = std::make_unique<internal::Inference>();
    status = inference_->Infer(storage, node);
    if (status.ok()) return AppendNode(storage, node);
    status = Within(status, op);
  }
  storage.Free(node);
  return status;
}

Node Graph::AddNode(std::string_view op, ValueSpan operands, const Attrs& attrs,
                    std::span<const Type> results) {
  Storage& storage = *storage_;
  const internal::OpEntry* entry = FindOperator(storage, op);
  if (entry == nullptr) return {};
  const Id node =
      Prepare(storage, *entry, operands, storage.InternAttrs(entry->id, attrs), storage.misuse);
  SetResults(storage, node, results);
  return AppendNode(storage, node);
}

Prototype Graph::MakePrototype(std::string_view op, const Attrs& attrs,
                               std::span<const Type> results) {
  Prototype prototype;
  const internal::OpEntry* entry = FindOperator(*storage_, op);
  if (entry == nullptr) return prototype;
  prototype.op_ = entry->id;
  prototype.owner_ = storage_->Identity();
  prototype.attrs_ = storage_->InternAttrs(prototype.op_, attrs);
  for (const Type& type : results) prototype.results_.push_back(storage_->InternType(type));
  return prototype;
}

Node Graph::AddNode(const Prototype& prototype, ValueSpan operands) {
  Storage& storage = *storage_;
  if (prototype.owner_ != storage.identity || storage.identity == nullptr) [[unlikely]] {
    storage.misuse.Update(Invalid("a prototype is empty or of another graph"));
    return {};
  }
  const Id node =
      Prepare(storage, storage.op(prototype.op_), operands, prototype.attrs_, storage.misuse);
  const std::span<const internal::TypeId> types = prototype.results_;
  if (types.size() != 1) storage.SetNumResults(node, static_cast<uint32_t>(types.size()));
  for (uint32_t i = 0; i < types.size(); ++i) storage[storage.Result(node, i)].type = types[i];
  return AppendNode(storage, node);
}

void Graph::AddOutput(const Output& output) {
  const Id value = storage_->IdOf(output.value);
  if (value == 0) {
    storage_->misuse.Update(Invalid("output ", num_outputs(), " is not a value of this graph"));
    return;
  }
  const internal::UseId use = storage_->NewUses(1);
  storage_->use(use) = {.value = value};
  storage_->LinkUse(use);
  ++storage_->version;
  storage_->AppendOutput({use, output.name, output.annotations});
}

void Graph::AddOutput(Value value) { AddOutput({value, std::string(value.name())}); }

[[gnu::noinline]] void Graph::SetName(Value value, std::string_view name) {
  const Id id = storage_->IdOf(value);
  if (id != 0 && name != value.name()) storage_->EditDetails(id).name = std::string(name);
}

void Graph::SetAnnotations(Value value, const Attrs& annotations) {
  if (const Id id = storage_->IdOf(value); id != 0) storage_->SetAnnotations(id, annotations);
}

[[gnu::flatten]] void Graph::SetSpan(Node node, const Span& span) {
  if (const Id id = storage_->IdOf(node); id != 0)
    (*storage_)[id].span = storage_->InternSpan(span);
}

void Graph::SetHostId(Node node, uint64_t host_id) {
  if (const Id id = storage_->IdOf(node); id != 0) storage_->SetHostId(id, host_id);
}

}  // namespace graft
