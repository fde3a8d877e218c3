#include "graft/ir/analysis.h"

#include <algorithm>
#include <utility>

#include "graft/ir/status.h"
#include "lib/ir/infer.h"
#include "lib/ir/storage.h"
#include "lib/support/strings.h"

namespace graft {
namespace {

using internal::Id;
using internal::Storage;

std::vector<GraphRef> Callees(const Graph& graph) {
  std::vector<GraphRef> callees = GraphsIn(graph.attrs());
  const Storage& storage = graph.storage();
  for (Id id = storage.operators.first; id != 0; id = storage[id].next) {
    for (const GraphRef ref : GraphsIn(storage.AttrsOf(id))) callees.push_back(ref);
  }
  return callees;
}

// The graphs that `roots` reach, each after its callees.
std::vector<GraphRef> PostOrder(const Module& module, std::vector<GraphRef> roots) {
  struct Frame {
    GraphRef graph;
    std::vector<GraphRef> callees;
    size_t next = 0;
  };
  std::vector<GraphRef> order;
  std::vector<bool> seen(module.num_graphs());
  std::vector<Frame> stack = {{.callees = std::move(roots)}};
  while (!stack.empty()) {
    Frame& frame = stack.back();
    if (frame.next == frame.callees.size()) {
      if (stack.size() > 1) order.push_back(frame.graph);
      stack.pop_back();
      continue;
    }
    const GraphRef callee = frame.callees[frame.next++];
    if (module.Find(callee) == nullptr || seen[callee.index]) continue;
    seen[callee.index] = true;
    stack.push_back({callee, Callees(module.graph(callee.index))});
  }
  return order;
}

int64_t ActivationBytes(const Type& type) {
  Dims dims = type.shape().dims();
  std::ranges::replace(dims, kDynamic, 1);
  // The cap keeps sums of absurd sizes from overflowing.
  return std::clamp<int64_t>(Type(type.dtype(), dims).byte_size(), 0, int64_t{1} << 40);
}

// Whether the value is a weight, or is computed once from weights when the model is loaded.
bool IsStored(const Storage& storage, Id value) {
  Id node = storage.NodeOf(value);
  for (int step = 0; step < 2 && storage.op(storage[node].op).has(Trait::kDecompresses); ++step) {
    node = storage.NodeOf(storage.Operand(node, 0));
  }
  return storage[node].op == internal::kConstantOp ||
         storage.op(storage[node].op).has(Trait::kStorage);
}

// For a node that has effects: whether they are more than those of the graphs that it runs.
bool HasOwnEffects(Node node) {
  const auto is_mutable = [](Value value) { return value.node().has(Trait::kMutableResult); };
  return !node.has(Trait::kRunsGraphs) || std::ranges::any_of(node.operands(), is_mutable);
}

}  // namespace

absl::StatusOr<Types> InferTypes(Node node) {
  if (!node.is_alive()) return Invalid("the node is null or stale");
  const Storage& storage = node.graph().storage();
  Types current = ResultTypes(storage, node.id());
  if (!node.is_operator()) return current;
  if (!node.op().infer) return Unimplemented(node.op().name, " has no type rule");
  GRAFT_RETURN_IF_ERROR(CheckArity(storage, node.id()));
  internal::Inference inference;
  GRAFT_RETURN_IF_ERROR(inference.Run(storage, node.id(), current));
  return std::move(inference.results());
}

bool HasEffects(Node node) {
  if (!node.has_effects()) return false;
  const Module* module = node.graph().module();
  return module == nullptr || HasOwnEffects(node) || HasEffects(node, GraphsWithEffects(*module));
}

bool HasEffects(Node node, const std::vector<bool>& graphs) {
  if (!node.has_effects()) return false;
  return HasOwnEffects(node) || std::ranges::any_of(GraphsIn(node.attrs()), [&](GraphRef ref) {
           return ref.index < 0 || ref.index >= std::ssize(graphs) || graphs[ref.index];
         });
}

std::vector<bool> GraphsWithEffects(const Module& module) {
  std::vector<bool> effects(module.num_graphs());
  std::vector<std::vector<int>> callers(effects.size());
  std::vector<int> pending;
  for (int i = 0; i < module.num_graphs(); ++i) {
    for (const Node node : module.graph(i).operators()) {
      if (HasEffects(node, effects)) {
        pending.push_back(i);
      } else if (node.has_effects()) {
        for (const GraphRef ref : GraphsIn(node.attrs())) callers[ref.index].push_back(i);
      }
    }
  }
  while (!pending.empty()) {
    const int graph = pending.back();
    pending.pop_back();
    if (!effects[graph])
      pending.insert(pending.end(), callers[graph].begin(), callers[graph].end());
    effects[graph] = true;
  }
  return effects;
}

std::vector<GraphRef> CalleesFirst(const Module& module) {
  if (module.num_graphs() == 1) return {GraphRef{0}};
  std::vector<GraphRef> all;
  all.reserve(module.num_graphs());
  for (int i = 0; i < module.num_graphs(); ++i) all.push_back({i});
  return PostOrder(module, std::move(all));
}

std::vector<GraphRef> UnreachableGraphs(const Module& module) {
  std::vector<GraphRef> roots = GraphsIn(module.attrs());
  for (int i = 0; i < module.num_graphs(); ++i) {
    if (module.is_exported(module.graph(i))) roots.push_back({i});
  }
  std::vector<bool> reached(module.num_graphs());
  for (const GraphRef ref : PostOrder(module, std::move(roots))) reached[ref.index] = true;
  std::vector<GraphRef> unreachable;
  for (int i = 0; i < module.num_graphs(); ++i) {
    if (!reached[i]) unreachable.push_back({i});
  }
  return unreachable;
}

int64_t CountOperators(const Module& module) {
  int64_t count = 0;
  for (int i = 0; i < module.num_graphs(); ++i) {
    const Storage& storage = module.graph(i).storage();
    for (Id id = storage.operators.first; id != 0; id = storage[id].next) {
      count += storage.op(storage[id].op).has(Trait::kStorage) ? 0 : 1;
    }
  }
  return count;
}

int64_t PeakActivationBytes(const Graph& graph) {
  const Storage& storage = graph.storage();
  // Backwards, a value comes alive at its last use and dies where it is made.
  constexpr int64_t kNone = -1;
  std::vector<int64_t> held(storage.id_limit(), kNone);  // By value.
  std::vector<int64_t> sizes;                            // By type.
  int64_t bytes = 0;
  const auto hold = [&](Id value) {
    if (held[value] != kNone) return;
    const internal::TypeId type = storage[value].type;
    if (type >= sizes.size()) sizes.resize(type + 1, kNone);
    if (sizes[type] == kNone) sizes[type] = ActivationBytes(storage.type(type));
    bytes += held[value] = value == 0 || IsStored(storage, value) ? 0 : sizes[type];
  };
  for (const internal::OutputRecord& output : storage.outputs) {
    hold(storage.use(output.use).value);
  }
  int64_t peak = bytes;
  for (Id id = storage.operators.last; id != 0; id = storage[id].prev) {
    const uint32_t results = storage.NumResults(id);
    for (uint32_t i = 0; i < results; ++i) hold(storage.Result(id, i));
    for (const internal::UseRecord& use : storage.OperandsOf(id)) hold(use.value);
    peak = std::max(peak, bytes);
    for (uint32_t i = 0; i < results; ++i) bytes -= held[storage.Result(id, i)];
  }
  return peak;
}

}  // namespace graft
