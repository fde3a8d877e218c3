// A dataflow graph: inputs, constants, operators in the order in which they run, and outputs.
//
// The methods here build a graph, producers first. Changing one is the job of an `Edit`
// (rewrite/edit.h). A graph captures nothing: every operand is one of its own values.
// Different graphs, even of one module, can be built on different threads.

#ifndef GRAFT_IR_GRAPH_H_
#define GRAFT_IR_GRAPH_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "graft/ir/attr.h"
#include "graft/ir/node.h"
#include "graft/ir/op.h"
#include "graft/ir/tensor.h"
#include "graft/ir/type.h"

#pragma GCC visibility push(default)
namespace graft {

namespace internal {
class Inference;
}  // namespace internal

// The name and annotations belong to the output, so they stay when its value is replaced.
struct Output {
  Value value;
  std::string name = {};
  Attrs annotations = {};
};

// An operator with its attributes and result types, looked up once for all the nodes that have
// them. It is for the graph that made it.
class Prototype {
 private:
  friend class Graph;
  std::shared_ptr<const void> owner_;
  uint16_t op_ = 0;
  uint32_t attrs_ = 0;
  absl::InlinedVector<uint32_t, 2> results_;
};

class Graph {
 public:
  explicit Graph(const Registry& registry, std::string name = {});
  explicit Graph(const Registry&& registry, std::string name = {}) = delete;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  // A copy that shares the data of constants, and belongs to no module.
  std::unique_ptr<Graph> Clone() const;

  const Registry& registry() const;
  // Null if the graph stands alone.
  const Module* module() const;
  const std::string& name() const { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }
  const Attrs& attrs() const { return attrs_; }
  Attrs& attrs() { return attrs_; }

  // These lists are copies, so the graph may change while one is walked.
  std::vector<Value> inputs() const;
  std::vector<ConstantValue> constants() const;
  std::vector<Node> operators() const;
  std::vector<Output> outputs() const;

  int num_inputs() const;
  int num_outputs() const;
  int64_t num_operators() const;
  // Null, or an output without a value, if there is no such index.
  Value input(int index) const;
  Output output(int index) const;
  // The value, or else the output, of that name. It is an error if several values have the name, or
  // none, and that error suggests a close one. Takes time in proportion to the graph.
  absl::StatusOr<Value> Find(std::string_view name) const;
  // One more than the largest id, for tables indexed by it.
  uint32_t id_limit() const;

  // Makes room for this many more nodes, constants included, and for the operands of them all.
  void Reserve(int64_t nodes, int64_t operands);
  Value AddInput(const Type& type, std::string_view name = {});
  ConstantValue AddConstant(Tensor tensor, std::string_view name = {});
  // Appends an operator and infers the types of its results.
  absl::StatusOr<Node> AddNode(std::string_view op, ValueSpan operands, const Attrs& attrs = {});
  // Appends an operator with the given results, and leaves all checks to `Verify`.
  // An operator that the registry lacks is opaque.
  Node AddNode(std::string_view op, ValueSpan operands, const Attrs& attrs,
               std::span<const Type> results);
  // The same in two steps, for a host that copies many like nodes.
  Prototype MakePrototype(std::string_view op, const Attrs& attrs, std::span<const Type> results);
  Node AddNode(const Prototype& prototype, ValueSpan operands);
  void AddOutput(const Output& output);
  // The output takes the value's name.
  void AddOutput(Value value);

  // These describe a node without changing what it computes. They ignore a stale handle.
  void SetName(Value value, std::string_view name);
  void SetAnnotations(Value value, const Attrs& annotations);
  void SetSpan(Node node, const Span& span);
  void SetHostId(Node node, uint64_t host_id);

  // Internal.
  internal::Storage& storage() { return *storage_; }
  const internal::Storage& storage() const { return *storage_; }

 private:
  std::string name_;
  Attrs attrs_;
  std::unique_ptr<internal::Storage> storage_;
  std::unique_ptr<internal::Inference> inference_;
};

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_IR_GRAPH_H_
