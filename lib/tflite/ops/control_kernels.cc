// Kernels that run graphs or keep state. A resource is a tensor whose bytes are its key in the
// runtime's state.

#include <array>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "graft/eval/evaluator.h"
#include "lib/eval/movement.h"
#include "lib/tflite/ops/kernels.h"
#include "lib/tflite/ops/operands.h"

namespace graft::tflite {
namespace {

absl::StatusOr<Tensors> RunGraph(const OpCall& call, std::string_view key, const Tensors& inputs) {
  return call.runtime->Call(call, call.attr(key).as_graph(), inputs);
}

absl::StatusOr<bool> IsTrue(std::span<const Tensor> flag) {
  if (flag.size() != 1 || flag[0].dtype() != DType::kBool || flag[0].num_elements() != 1) {
    return Invalid("a condition must be one bool");
  }
  return eval::Ints(flag[0])[0] != 0;
}

absl::StatusOr<Tensors> Call(const OpCall& call) {
  return RunGraph(call, call.op->graph_attrs[0], AllStored(call));
}

absl::StatusOr<Tensors> If(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const bool holds, IsTrue({call.value(0), 1}));
  return RunGraph(call, holds ? "then_subgraph_index" : "else_subgraph_index", AllStored(call, 1));
}

// An index out of range chooses the last branch.
absl::StatusOr<Tensors> Case(const OpCall& call) {
  const std::vector<GraphRef> branches = GraphsIn(*call.attrs);
  if (call.value(0)->num_elements() != 1) return Invalid("the index must be one number");
  const size_t chosen = std::min<size_t>(IntsOf(call, 0)[0], branches.size() - 1);
  return call.runtime->Call(call, branches[chosen], AllStored(call, 1));
}

absl::StatusOr<Tensors> While(const OpCall& call) {
  Tensors carried = AllStored(call);
  while (true) {
    GRAFT_ASSIGN_OR_RETURN(const Tensors flag, RunGraph(call, "cond_subgraph_index", carried));
    GRAFT_ASSIGN_OR_RETURN(const bool holds, IsTrue(flag));
    if (!holds) return carried;
    GRAFT_ASSIGN_OR_RETURN(carried, RunGraph(call, "body_subgraph_index", carried));
  }
}

absl::StatusOr<Tensors> CallOnce(const OpCall& call) {
  const std::string key = Cat("tfl.call_once ", call.attr("init_subgraph_index").as_graph().index);
  if (call.runtime->state(key) != nullptr) return Tensors();
  GRAFT_RETURN_IF_ERROR(RunGraph(call, "init_subgraph_index", {}).status());
  call.runtime->set_state(key, Tensor());
  return Tensors();
}

Tensor Handle(const std::string& key) {
  return Tensor::Copy(Type(DType::kResource, OfRank(0)), std::as_bytes(std::span(key)));
}

absl::StatusOr<Tensor> VarHandle(const OpCall& call) {
  const std::string_view container = call.attr("container").as_string();
  const std::string key = Cat("tfl.variable ", container.size(), " ", container, "/",
                              call.attr("shared_name").as_string());
  return Handle(key);
}

absl::StatusOr<std::string> KeyOf(const OpCall& call) {
  if (call.type(0).dtype() != DType::kResource) return NotCovered(call);
  const std::span<const std::byte> bytes = call.value(0)->bytes();
  return std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

absl::StatusOr<Tensor> ReadVariable(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const std::string key, KeyOf(call));
  if (const Tensor* value = call.runtime->state(key)) return *value;
  return absl::FailedPreconditionError("the variable is read before it is assigned");
}

absl::StatusOr<Tensors> AssignVariable(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(std::string key, KeyOf(call));
  call.runtime->set_state(std::move(key), Stored(call, 1));
  return Tensors();
}

absl::StatusOr<Tensor> Hashtable(const OpCall& call) {
  return Handle(Cat("tfl.hashtable ", call.attr("table_id").as_int()));
}

// A table is filled once, and ignores later imports.
absl::StatusOr<Tensors> HashtableImport(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const std::string key, KeyOf(call));
  if (call.type(1).shape() != call.type(2).shape())
    return Invalid("keys and values do not pair up");
  if (call.runtime->state(key + " keys") != nullptr) return Tensors();
  call.runtime->set_state(key + " keys", Stored(call, 1));
  call.runtime->set_state(key + " values", Stored(call, 2));
  return Tensors();
}

absl::StatusOr<Tensor> PartOfTable(const OpCall& call, std::string_view part) {
  GRAFT_ASSIGN_OR_RETURN(const std::string key, KeyOf(call));
  const Tensor* tensor = call.runtime->state(Cat(key, " ", part));
  if (tensor == nullptr) return absl::FailedPreconditionError("the table is not filled");
  return eval::Reshape(*tensor, {tensor->num_elements()});
}

// The bytes of each string or int64.
std::vector<std::string_view> KeysIn(const Tensor& keys) {
  std::vector<std::string_view> bytes = keys.ToStrings().value_or(std::vector<std::string_view>());
  for (const int64_t& key : keys.elements<int64_t>()) {
    bytes.emplace_back(reinterpret_cast<const char*>(&key), sizeof(key));
  }
  return bytes;
}

// Where each key first occurs.
absl::flat_hash_map<std::string_view, int64_t> PlacesOf(const Tensor& keys) {
  absl::flat_hash_map<std::string_view, int64_t> places;
  for (int64_t place = 0; const std::string_view key : KeysIn(keys))
    places.try_emplace(key, place++);
  return places;
}

absl::StatusOr<Tensor> HashtableFind(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Tensor keys, PartOfTable(call, "keys"));
  GRAFT_ASSIGN_OR_RETURN(const Tensor values, PartOfTable(call, "values"));
  GRAFT_RETURN_IF_ERROR(eval::CheckSameDType(keys, *call.value(1)));
  GRAFT_ASSIGN_OR_RETURN(const Tensor fallback, eval::Reshape(Stored(call, 2), {1}));
  GRAFT_ASSIGN_OR_RETURN(const Tensor choices, eval::Concatenate(Tensors{values, fallback}, 0));
  const auto places = PlacesOf(keys);
  std::vector<int64_t> sources;
  for (const std::string_view key : KeysIn(*call.value(1))) {
    const auto found = places.find(key);
    sources.push_back(found == places.end() ? values.num_elements() : found->second);
  }
  return eval::TakeRuns(choices, sources, 1, ResultShape(call));
}

absl::StatusOr<Tensor> HashtableSize(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Tensor keys, PartOfTable(call, "keys"));
  return Tensor::Of<int64_t>({1}, {std::ssize(PlacesOf(keys))});
}

constexpr auto kControlKernels = std::to_array<KernelEntry>({
    {"call stablehlo_composite", Call},
    {"if", If},
    {"stablehlo_case", Case},
    {"while", While},
    {"call_once", CallOnce},
    {"var_handle", VarHandle},
    {"read_variable", ReadVariable},
    {"assign_variable", AssignVariable},
    {"hashtable", Hashtable},
    {"hashtable_import", HashtableImport},
    {"hashtable_find", HashtableFind},
    {"hashtable_size", HashtableSize},
});

}  // namespace

std::span<const KernelEntry> ControlKernels() { return kControlKernels; }

}  // namespace graft::tflite
