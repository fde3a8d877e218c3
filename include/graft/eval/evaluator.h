// Runs graphs and single nodes on tensors, with the kernels of their operators' definitions.
//
// Shapes come from the type rules, so an input may have another size than the graph states.
// Quantization comes from the graph. Nothing is guessed and nothing traps; the status tells why:
//   kUnimplemented      an operator, or this use of it, has no kernel, or a constant is opaque
//   kResourceExhausted  a limit was reached
//   any other           the operands do not fit, as in a division by zero or a bad index

#ifndef GRAFT_EVAL_EVALUATOR_H_
#define GRAFT_EVAL_EVALUATOR_H_

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "graft/ir/attr.h"
#include "graft/ir/graph.h"
#include "graft/ir/node.h"
#include "graft/ir/op.h"
#include "graft/ir/tensor.h"
#include "graft/ir/type.h"

#pragma GCC visibility push(default)
namespace graft::eval {

struct Limits {
  // Of one operator's results, checked before they are computed. Scratch memory is in proportion.
  int64_t max_result_bytes = int64_t{1} << 30;
  // How often operators may run a graph during one run from outside. This ends endless loops.
  int64_t max_graph_calls = 1'000'000;
  // Elements and multiplications over all operators of one run from outside. Counted, not timed.
  double max_work = std::numeric_limits<double>::infinity();
  // Asked before each operator. An error ends the run, so that a user can interrupt it.
  absl::Status (*poll)() = nullptr;
};

// Keeps state, such as resource variables, from one run to the next. It serves one thread.
class Runtime {
 public:
  explicit Runtime(Limits limits = {}) : limits_(limits) {}

  // The outputs of `graph`. Each input must have the element type that the graph states.
  absl::StatusOr<std::vector<Tensor>> Run(const Graph& graph, std::span<const Tensor> inputs);
  // The results of `node`, given a tensor per operand. Those of absent operands are ignored.
  absl::StatusOr<std::vector<Tensor>> Run(Node node, std::span<const Tensor> operands);
  // The same for an operator that is in no graph. `call.results` are the types that a graph would
  // state, and every operand that is present needs a value.
  absl::StatusOr<std::vector<Tensor>> Run(const OpCall& call);

  // For kernels: runs a graph that an attribute of `call` names.
  absl::StatusOr<std::vector<Tensor>> Call(const OpCall& call, GraphRef callee,
                                           std::span<const Tensor> inputs);
  // For kernels: state under keys of their choice. Null until it is set.
  const Tensor* state(std::string_view key) const;
  void set_state(std::string key, Tensor value);
  // For kernels: changes an operand that is the result of an operator with Trait::kMutableResult.
  // Its later users see `value`, in later runs of the graph too.
  void Update(int operand, Tensor value);

 private:
  class Frame;

  Limits limits_;
  std::map<std::string, Tensor, std::less<>> state_;
  std::map<int, Tensor> updates_;  // Of the latest kernel.
  int depth_ = 0;
  int64_t graph_calls_ = 0;
  double work_ = 0;
};

// One run from a fresh state.
absl::StatusOr<std::vector<Tensor>> Evaluate(const Graph& graph, std::span<const Tensor> inputs,
                                             Limits limits = {});
absl::StatusOr<std::vector<Tensor>> Evaluate(Node node, std::span<const Tensor> operands,
                                             Limits limits = {});

}  // namespace graft::eval
#pragma GCC visibility pop

#endif  // GRAFT_EVAL_EVALUATOR_H_
