#include "graft/eval/evaluator.h"

#include <algorithm>
#include <utility>

#include "graft/ir/limits.h"
#include "graft/ir/module.h"
#include "graft/ir/status.h"
#include "lib/eval/calls.h"
#include "lib/eval/numbers.h"
#include "lib/support/strings.h"

namespace graft::eval {
namespace {

using Tensors = std::vector<Tensor>;

absl::Status CheckOperands(const OpCall& call) {
  for (int i = 0; i < call.num_operands(); ++i) {
    if (!call.has_operand(i)) continue;
    if (call.value(i) == nullptr) return Invalid("operand ", i, " has no value");
    absl::Status status = CheckData(*call.value(i));
    status.Update(CheckQuantization(call.type(i)));
    if (!status.ok()) return Within(status, "operand ", i);
  }
  return absl::OkStatus();
}

absl::Status CheckResults(const Types& types, int64_t max_bytes) {
  int64_t bytes = 0;
  for (const Type& type : types) {
    GRAFT_RETURN_IF_ERROR(CheckQuantization(type));
    if (!type.shape().is_static()) continue;
    GRAFT_RETURN_IF_ERROR(CheckShape(type.shape()));
    // A string takes at least its offset.
    bytes += type.dtype() == DType::kString ? 4 * type.shape().num_elements()
                                            : std::max<int64_t>(type.byte_size(), 0);
    if (bytes > max_bytes) {
      return absl::ResourceExhaustedError(Cat("a result of ", ToString(type.shape()),
                                              " passes the limit of ", max_bytes, " bytes"));
    }
  }
  return absl::OkStatus();
}

// Empty results need no kernel, which spares kernels loops over the other axes.
bool IsEmpty(const Type& type) { return type.byte_size() == 0; }

// Where the state keeps a mutable result.
std::string KeyOf(Value value) {
  return Cat("value ", value.id(), " of ", reinterpret_cast<uintptr_t>(&value.graph()));
}

// `tensor` with the quantization of `stated`.
absl::StatusOr<Tensor> As(const Type& stated, const Tensor& tensor) {
  if (stated.dtype() == DType::kUnknown || SameElements(stated, tensor.type())) return tensor;
  if (stated.dtype() == tensor.dtype()) return tensor.WithType(stated.WithShape(tensor.shape()));
  return Invalid("it is ", DTypeName(tensor.dtype()), ", not ", DTypeName(stated.dtype()));
}

}  // namespace

// Counts how deeply runs are nested. One from outside gets a new budget of calls.
class Runtime::Frame {
 public:
  explicit Frame(Runtime& runtime) : runtime_(runtime) {
    if (runtime_.depth_++ == 0) runtime_.graph_calls_ = 0, runtime_.work_ = 0;
  }
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame() { --runtime_.depth_; }

 private:
  Runtime& runtime_;
};

absl::StatusOr<Tensors> Runtime::Run(const OpCall& call) {
  if (call.op == nullptr || call.op->kernel == nullptr) return Unimplemented("there is no kernel");
  GRAFT_RETURN_IF_ERROR(CheckOperands(call));
  Types types(call.results.begin(), call.results.end());
  if (call.op->infer != nullptr) {
    GRAFT_ASSIGN_OR_RETURN(types, InferResults(call));
  }
  GRAFT_RETURN_IF_ERROR(CheckResults(types, limits_.max_result_bytes));

  Tensors results;
  if (call.op->has(Trait::kPure) && std::ranges::all_of(types, IsEmpty)) {
    for (const Type& type : types) results.push_back(Tensor::Copy(type, {}));
    return results;
  }
  OpCall typed = call;
  typed.results = types;
  typed.runtime = this;
  const Frame frame(*this);
  for (const Type& type : types) work_ += static_cast<double>(type.shape().num_elements());
  if (call.op->work != nullptr) work_ += call.op->work(typed);
  if (limits_.poll != nullptr) GRAFT_RETURN_IF_ERROR(limits_.poll());
  if (work_ > limits_.max_work) {
    return absl::ResourceExhaustedError(Cat("it takes more than ", limits_.max_work, " steps"));
  }
  GRAFT_ASSIGN_OR_RETURN(results, call.op->kernel(typed));
  if (results.size() != types.size()) {
    return Invalid("there are ", results.size(), " results, not ", types.size());
  }
  for (size_t i = 0; i < results.size(); ++i) {
    absl::StatusOr<Tensor> result = As(types[i], results[i]);
    if (!result.ok()) return Within(result.status(), "result ", i);
    results[i] = *std::move(result);
  }
  return results;
}

absl::StatusOr<Tensors> Runtime::Run(Node node, std::span<const Tensor> operands) {
  if (!node.is_alive() || !node.is_operator()) return Invalid("the node is not an operator");
  if (std::ssize(operands) != node.num_operands()) {
    return Invalid(Label(node), " has ", node.num_operands(), " operands, not ", operands.size());
  }
  Tensors values(operands.size());
  std::vector<OpCall::Operand> bound(operands.size());
  for (int i = 0; i < node.num_operands(); ++i) {
    if (!node.operand(i)) continue;
    absl::StatusOr<Tensor> value = As(node.operand(i).type(), operands[i]);
    if (!value.ok()) return Within(value.status(), "operand ", i, " of ", Label(node));
    values[i] = *std::move(value);
    bound[i] = {.type = &values[i].type(), .value = &values[i]};
  }
  absl::StatusOr<Tensors> results = Run(CallOf(node, bound, ResultTypes(node)));
  if (results.ok()) return results;
  return Within(results.status(), node.op().name, " ", Label(node));
}

absl::StatusOr<Tensors> Runtime::Run(const Graph& graph, std::span<const Tensor> inputs) {
  if (std::ssize(inputs) != graph.num_inputs()) {
    return Invalid("the graph takes ", graph.num_inputs(), " inputs, not ", inputs.size());
  }
  const Frame frame(*this);
  Tensors values(graph.id_limit());
  for (int i = 0; i < graph.num_inputs(); ++i) {
    const Value input = graph.input(i);
    absl::StatusOr<Tensor> value = As(input.type(), inputs[i]);
    if (!value.ok()) return Within(value.status(), "input ", Label(input));
    values[input.id()] = *std::move(value);
  }
  for (const ConstantValue& constant : graph.constants()) values[constant.id()] = constant.tensor();

  // A tensor is let go after its last use.
  const std::vector<Node> operators = graph.operators();
  std::vector<int> uses(values.size());
  for (const Output& output : graph.outputs()) ++uses[output.value.id()];
  for (const Node node : operators) {
    for (const Value operand : node.operands()) ++uses[operand.id()];
  }
  for (const Node node : operators) {
    Tensors operands;
    for (const Value operand : node.operands()) {
      operands.push_back(values[operand.id()]);
      if (--uses[operand.id()] == 0) values[operand.id()] = Tensor();
    }
    updates_.clear();
    GRAFT_ASSIGN_OR_RETURN(Tensors results, Run(node, operands));
    for (const auto& [index, tensor] : std::exchange(updates_, {})) {
      const Value operand = node.operand(index);
      if (!operand) continue;
      if (!operand.node().has(Trait::kMutableResult)) {
        return Unimplemented(Label(node), " changes ", Label(operand), ", which is no variable");
      }
      set_state(KeyOf(operand), values[operand.id()] = tensor);
    }
    for (int i = 0; node.has(Trait::kMutableResult) && i < node.num_results(); ++i) {
      if (const Tensor* kept = state(KeyOf(node.result(i)))) results[i] = *kept;
    }
    for (int i = 0; i < node.num_results(); ++i)
      values[node.result(i).id()] = std::move(results[i]);
  }

  Tensors outputs;
  for (const Output& output : graph.outputs()) {
    outputs.push_back(values[output.value.id()]);
    const absl::Status status = CheckData(outputs.back());
    if (!status.ok()) return Within(status, "output ", Label(output.value));
  }
  return outputs;
}

absl::StatusOr<Tensors> Runtime::Call(const OpCall& call, GraphRef callee,
                                      std::span<const Tensor> inputs) {
  const Graph* graph = call.module != nullptr ? call.module->Find(callee) : nullptr;
  if (graph == nullptr) return Invalid("there is no graph ", callee.index);
  // A call takes two frames: the operator's and the graph's.
  if (depth_ > 2 * kMaxNesting) {
    return absl::ResourceExhaustedError(Cat("calls are nested more than ", kMaxNesting, " deep"));
  }
  if (++graph_calls_ > limits_.max_graph_calls) {
    return absl::ResourceExhaustedError(
        Cat("graphs were called more than ", limits_.max_graph_calls, " times"));
  }
  return Run(*graph, inputs);
}

const Tensor* Runtime::state(std::string_view key) const {
  const auto found = state_.find(key);
  return found == state_.end() ? nullptr : &found->second;
}

void Runtime::set_state(std::string key, Tensor value) {
  state_.insert_or_assign(std::move(key), std::move(value));
}

void Runtime::Update(int operand, Tensor value) { updates_[operand] = std::move(value); }

absl::StatusOr<Tensors> Evaluate(const Graph& graph, std::span<const Tensor> inputs,
                                 Limits limits) {
  return Runtime(limits).Run(graph, inputs);
}

absl::StatusOr<Tensors> Evaluate(Node node, std::span<const Tensor> operands, Limits limits) {
  return Runtime(limits).Run(node, operands);
}

}  // namespace graft::eval
