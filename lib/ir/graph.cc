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
Id Prepare(Storage& storage, internal::OpId op, ValueSpan operands, const Attrs& attrs,
           absl::Status& status) {
  const Id node = storage.NewNode(op, static_cast<uint32_t>(operands.size()));
  storage[node].payload = storage.InternAttrs(op, attrs);
  for (uint32_t i = 0; i < operands.size(); ++i) {
    const Id value = storage.IdOf(operands[i]);
    storage.use(storage[node].operands + i).value = value;
    if (value == 0 && operands[i]) {
      status.Update(
          Invalid("operand ", i, " of ", storage.op(op).name, " is stale or of another graph"));
    }
  }
  return node;
}

Node AppendNode(Storage& storage, Id node, std::span<const Type> results) {
  SetResults(storage, node, results);
  for (uint32_t i = 0; i < storage[node].num_operands; ++i) {
    storage.LinkUse(storage[node].operands + i);
  }
  storage.InsertOperator(node, 0);
  return storage.Make<Node>(node);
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

Value Graph::AddInput(const Type& type, std::string_view name) {
  const Id id = storage_->NewNode(internal::kInputOp, 0);
  (*storage_)[id].type = storage_->InternType(type);
  storage_->inputs.push_back(id);
  SetName(storage_->Make<Value>(id), name);
  return storage_->Make<Value>(id);
}

ConstantValue Graph::AddConstant(Tensor tensor, std::string_view name) {
  const Id id = storage_->NewConstant(std::move(tensor));
  storage_->AppendConstant(id);
  SetName(storage_->Make<Value>(id), name);
  return storage_->Make<ConstantValue>(id);
}

absl::StatusOr<Node> Graph::AddNode(std::string_view op, ValueSpan operands, const Attrs& attrs) {
  const internal::OpId id = storage_->table().Find(op);
  if (id < internal::kFirstOperator) return Invalid("the operator ", op, " is not registered");
  if (!storage_->op(id).infer)
    return Invalid(op, " has no type rule, so its results must be given");
  absl::Status status;
  const Id node = Prepare(*storage_, id, operands, attrs, status);
  if (status.ok()) status = CheckArity(*storage_, node);
  if (status.ok()) {
    internal::Inference inference;
    status = inference.Run(*storage_, node, {});
    if (status.ok()) return AppendNode(*storage_, node, inference.results());
    status = Within(status, op);
  }
  storage_->Free(node);
  return status;
}

Node Graph::AddNode(std::string_view op, ValueSpan operands, const Attrs& attrs,
                    std::span<const Type> results) {
  const internal::OpId id = storage_->InternOp(op);
  if (id < internal::kFirstOperator) {
    storage_->misuse.Update(id == internal::kNoOp
                                ? Invalid("a graph holds at most 32768 kinds of unknown operator")
                                : Invalid("an operator cannot be named \"", op, "\""));
    return {};
  }
  return AppendNode(*storage_, Prepare(*storage_, id, operands, attrs, storage_->misuse), results);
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
  storage_->AppendOutput({use, output.name, output.annotations});
}

void Graph::AddOutput(Value value) { AddOutput({value, std::string(value.name())}); }

void Graph::SetName(Value value, std::string_view name) {
  const Id id = storage_->IdOf(value);
  if (id != 0 && name != value.name()) storage_->EditDetails(id).name = name;
}

void Graph::SetAnnotations(Value value, const Attrs& annotations) {
  if (const Id id = storage_->IdOf(value); id != 0) storage_->SetAnnotations(id, annotations);
}

void Graph::SetSpan(Node node, const Span& span) {
  if (const Id id = storage_->IdOf(node); id != 0)
    (*storage_)[id].span = storage_->InternSpan(span);
}

void Graph::SetHostId(Node node, uint64_t host_id) {
  if (const Id id = storage_->IdOf(node); id != 0) storage_->EditDetails(id).host_id = host_id;
}

}  // namespace graft
