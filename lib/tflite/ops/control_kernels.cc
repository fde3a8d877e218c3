// Kernels that run graphs or keep state. A resource is a tensor whose bytes are its key in the
// runtime's state.

#include <array>
#include <string>

#include "graft/eval/evaluator.h"
#include "lib/tflite/ops/kernels.h"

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

absl::StatusOr<Tensor> VarHandle(const OpCall& call) {
  const std::string_view container = call.attr("container").as_string();
  const std::string key = Cat("tfl.variable ", container.size(), " ", container, "/",
                              call.attr("shared_name").as_string());
  return Tensor::Copy(Type(DType::kResource, {}), std::as_bytes(std::span(key)));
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

constexpr auto kKernels = std::to_array<KernelEntry>({
    {"call stablehlo_composite", Call},
    {"if", If},
    {"while", While},
    {"call_once", CallOnce},
    {"var_handle", VarHandle},
    {"read_variable", ReadVariable},
    {"assign_variable", AssignVariable},
});

}  // namespace

std::span<const KernelEntry> ControlKernels() { return kKernels; }

}  // namespace graft::tflite
