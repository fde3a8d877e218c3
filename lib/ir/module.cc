#include "graft/ir/module.h"

#include <utility>

#include "lib/ir/attr_tools.h"
#include "lib/ir/storage.h"
#include "lib/support/strings.h"

namespace graft {
namespace {

void Renumber(Graph& graph, const std::function<GraphRef(GraphRef)>& map) {
  internal::Storage& storage = graph.storage();
  for (internal::Id id = storage.operators.first; id != 0; id = storage[id].next) {
    const Attrs& attrs = storage.AttrsOf(id);
    if (GraphsIn(attrs).empty()) continue;
    ++storage.version;
    storage[id].payload = storage.InternAttrs(storage[id].op, internal::MapGraphs(attrs, map));
  }
  graph.attrs() = internal::MapGraphs(graph.attrs(), map);
}

}  // namespace

Module::Module(const Registry& registry, std::string dialect)
    : registry_(&registry), dialect_(std::move(dialect)) {}

Module::Module(Module&& other) noexcept : registry_(other.registry_) { *this = std::move(other); }

Module& Module::operator=(Module&& other) noexcept {
  registry_ = other.registry_;
  dialect_ = std::move(other.dialect_);
  attrs_ = std::move(other.attrs_);
  graphs_ = std::move(other.graphs_);
  AdoptGraphs();
  return *this;
}

Module::~Module() = default;

void Module::AdoptGraphs() {
  for (const std::unique_ptr<Graph>& graph : graphs_) graph->storage().module = this;
}

Module Module::Clone() const {
  Module copy(*registry_, dialect_);
  copy.attrs_ = attrs_;
  for (const std::unique_ptr<Graph>& graph : graphs_) copy.AddGraph(graph->Clone());
  return copy;
}

const Graph* Module::Find(GraphRef ref) const {
  return ref.index >= 0 && ref.index < num_graphs() ? graphs_[ref.index].get() : nullptr;
}

GraphRef Module::RefOf(const Graph& graph) const {
  for (int i = 0; i < num_graphs(); ++i) {
    if (graphs_[i].get() == &graph) return {i};
  }
  return {};
}

bool Module::is_exported(const Graph& graph) const {
  return Find({0}) == &graph || graph.attrs()[kExportedAttr].as_bool();
}

Graph& Module::AddGraph(std::string name) {
  return graph(AddGraph(std::make_unique<Graph>(*registry_, std::move(name))).index);
}

GraphRef Module::AddGraph(std::unique_ptr<Graph> graph) {
  if (graph == nullptr) return {};
  graph->storage().module = this;
  graphs_.push_back(std::move(graph));
  return {num_graphs() - 1};
}

absl::Status Module::RemoveGraphs(std::span<const GraphRef> graphs) {
  if (graphs.empty()) return absl::OkStatus();
  constexpr int kRemoved = -1;
  std::vector<int> new_index(graphs_.size());
  for (const GraphRef ref : graphs) {
    if (Find(ref) == nullptr) return Invalid("there is no graph ", ref.index);
    new_index[ref.index] = kRemoved;
  }
  int count = 0;
  for (int& index : new_index) index = index == kRemoved ? kRemoved : count++;

  std::vector<GraphRef> named = GraphsIn(attrs_);
  for (int i = 0; i < num_graphs(); ++i) {
    if (new_index[i] == kRemoved) continue;
    for (const GraphRef ref : GraphsIn(graph(i).attrs())) named.push_back(ref);
    for (const Node node : graph(i).operators()) {
      for (const GraphRef ref : GraphsIn(node.attrs())) named.push_back(ref);
    }
  }
  for (const GraphRef ref : named) {
    if (Find(ref) != nullptr && new_index[ref.index] == kRemoved) {
      return Invalid("graph ", ref.index, " is still in use");
    }
  }

  const auto map = [&](GraphRef ref) {
    return Find(ref) == nullptr ? ref : GraphRef{new_index[ref.index]};
  };
  attrs_ = internal::MapGraphs(attrs_, map);
  for (int i = 0; i < num_graphs(); ++i) {
    if (new_index[i] != kRemoved) Renumber(graph(i), map);
  }
  for (const GraphRef ref : graphs) graphs_[ref.index] = nullptr;
  std::erase(graphs_, nullptr);
  return absl::OkStatus();
}

}  // namespace graft
