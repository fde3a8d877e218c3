#include "lib/tflite/prepare.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "graft/tflite/tflite.h"
#include "lib/ir/storage.h"
#include "lib/tflite/keys.h"
#include "lib/tflite/overwrites.h"

namespace graft::tflite {
namespace {

// Gives the outputs whose tensor already has another name, and takes their names away.
std::vector<int> FindClashes(std::vector<Output>& outputs) {
  absl::flat_hash_map<Value, std::string_view> names;
  std::vector<int> clashes;
  for (int i = 0; i < std::ssize(outputs); ++i) {
    Output& output = outputs[i];
    if (output.name.empty()) continue;
    const std::string_view first = output.value.is_input() ? output.value.name() : output.name;
    if (names.emplace(output.value, first).first->second == output.name) continue;
    clashes.push_back(i);
    output.name.clear();
  }
  return clashes;
}

// IF and composites let the callee compute straight into their results, so of two results that are
// one tensor, only the last is written.
void FindRepeats(const Graph& callee, std::vector<int>& unsafe) {
  absl::flat_hash_set<Value> seen;
  for (int i = 0; i < callee.num_outputs(); ++i) {
    const Value value = callee.output(i).value;
    if (value.node().is_operator() && !seen.insert(value).second) unsafe.push_back(i);
  }
}

// WHILE copies its body's outputs to the inputs one by one, so an output that is an earlier input
// gets that input's next value.
void FindOverwritten(const Graph& body, std::vector<int>& unsafe) {
  absl::flat_hash_set<Value> overwritten;
  for (int i = 0; i < body.num_outputs(); ++i) {
    const Value value = body.output(i).value;
    if (overwritten.contains(value)) unsafe.push_back(i);
    if (value != body.input(i)) overwritten.insert(body.input(i));
  }
}

Value Append(Graph& graph, std::string_view op, ValueSpan operands, const Attrs& attrs,
             const Type& result) {
  return graph.AddNode(op, operands, attrs, std::span(&result, 1));
}

// TFLite has no identity operator. RESHAPE is the one that most firmware has anyway.
Value AppendIdentity(Graph& graph, Value value) {
  const Type type = value.type();
  const Dims& dims = type.shape().dims();
  const auto unknown = std::ranges::count(dims, kDynamic);
  const bool can_be_inferred = unknown == 0 || (unknown == 1 && std::ranges::count(dims, 0) == 0);
  if (type.shape().has_rank() && can_be_inferred) {
    const Value shape =
        graph.AddConstant(Tensor::FromInts(Type(DType::kInt32, {type.rank()}), dims));
    return Append(graph, "tfl.reshape", {value, shape}, {}, type);
  }
  const bool can_be_joined = type.dtype() == DType::kFloat32 || type.dtype() == DType::kInt32 ||
                             type.dtype() == DType::kInt8 || type.dtype() == DType::kUInt8;
  if (type.shape().has_rank() && can_be_joined) {
    return Append(graph, "tfl.concatenation", {value}, {}, type);
  }
  const Value shape = Append(graph, "tfl.shape", {value}, {{"out_type", "INT32"}},
                             Type(DType::kInt32, {type.rank()}));
  return Append(graph, "tfl.reshape", {value, shape}, {}, type);
}

Value AppendCopy(Graph& graph, Value value) {
  if (const Tensor* tensor = value.constant()) return graph.AddConstant(*tensor);
  const Value copy = AppendIdentity(graph, value);
  if (const Attr* shape = value.annotations().Find(kStoredShape)) {
    graph.SetAnnotations(copy, {{std::string(kStoredShape), *shape}});
  }
  return copy;
}

bool NeedsSecondReaders(const Graph& graph) {
  const bool is_as_read =
      graph.attrs()[key::kEarlyOverwrites].as_bool() && !graph.storage().is_edited;
  return !is_as_read && !EarlyOverwrites(graph).empty();
}

// Gives the operators, with an idle RESHAPE before each that would overwrite its operand too early.
std::vector<Node> AddSecondReaders(Graph& graph) {
  const std::vector<Use> early = EarlyOverwrites(graph);
  auto next = early.begin();
  std::vector<Node> operators;
  for (const Node node : graph.operators()) {
    for (; next != early.end() && next->user == node; ++next) {
      const Value operand = node.operand(next->index);
      const Shape& shape = operand.shape();
      const Type flat =
          operand.type().WithShape({shape.is_static() ? shape.num_elements() : kDynamic});
      const Value all = graph.AddConstant(Tensor::Of<int32_t>({1}, {-1}));
      operators.push_back(Append(graph, "tfl.reshape", {operand, all}, {}, flat).node());
    }
    operators.push_back(node);
  }
  return operators;
}

}  // namespace

std::vector<std::vector<int>> UnsafeOutputs(const Module& module) {
  std::vector<std::vector<int>> unsafe(module.num_graphs());
  absl::flat_hash_set<std::pair<int, bool>> examined;
  for (int g = 0; g < module.num_graphs() && module.num_graphs() > 1; ++g) {
    for (const Node node : module.graph(g).operators()) {
      const bool is_loop = node.is("tfl.while");
      if (!is_loop && !node.has(Trait::kCall) && !node.has(Trait::kConditional)) continue;
      for (const GraphRef ref : GraphsIn(node.attrs())) {
        const Graph* callee = module.Find(ref);
        if (callee == nullptr || !examined.emplace(ref.index, is_loop).second) continue;
        (is_loop ? FindOverwritten : FindRepeats)(*callee, unsafe[ref.index]);
      }
    }
  }
  return unsafe;
}

std::vector<PreparedGraph> Prepare(const Module& module, bool adds_readers) {
  const std::vector<std::vector<int>> unsafe = UnsafeOutputs(module);
  std::vector<PreparedGraph> graphs(module.num_graphs());
  for (int g = 0; g < module.num_graphs(); ++g) {
    PreparedGraph& prepared = graphs[g];
    const Graph& graph = module.graph(g);
    prepared.graph = &graph;
    prepared.outputs = graph.outputs();
    const std::vector<int> clashes = FindClashes(prepared.outputs);
    std::set<int> copied;
    // Other graphs are called by position, so their names do not matter.
    if (module.is_exported(graph)) copied.insert(clashes.begin(), clashes.end());
    if (!graph.attrs()[key::kUnsafeOutputs].as_bool()) {
      copied.insert(unsafe[g].begin(), unsafe[g].end());
    }
    const bool needs_readers = adds_readers && NeedsSecondReaders(graph);
    if (!copied.empty() || needs_readers) {
      prepared.owned = graph.Clone();
      prepared.graph = prepared.owned.get();
      prepared.outputs = prepared.owned->outputs();
      for (const int i : copied) {
        prepared.outputs[i].value = AppendCopy(*prepared.owned, prepared.outputs[i].value);
      }
      FindClashes(prepared.outputs);
    }
    prepared.operators =
        needs_readers ? AddSecondReaders(*prepared.owned) : prepared.graph->operators();
    std::erase_if(prepared.operators, [](Node node) { return node.has(Trait::kStorage); });
  }
  return graphs;
}

}  // namespace graft::tflite
