// A module: graphs that may name each other in attributes, and what their file said around them.
//
// The first graph is the main one. It and every graph whose attribute `kExportedAttr` is true can
// be called from outside; the others exist for their callers.

#ifndef GRAFT_IR_MODULE_H_
#define GRAFT_IR_MODULE_H_

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "graft/ir/attr.h"
#include "graft/ir/graph.h"
#include "graft/ir/op.h"

#pragma GCC visibility push(default)
namespace graft {

inline constexpr std::string_view kExportedAttr = "exported";

class Module {
 public:
  // `dialect` tells passes whose operators to expect: a built-in dialect's `kDialect`, or your own.
  explicit Module(const Registry& registry, std::string dialect = {});
  explicit Module(const Registry&& registry, std::string dialect = {}) = delete;
  // Moving keeps graphs and handles valid.
  Module(Module&& other) noexcept;
  Module& operator=(Module&& other) noexcept;
  ~Module();

  // A copy that shares the data of constants.
  Module Clone() const;

  const Registry& registry() const { return *registry_; }
  const std::string& dialect() const { return dialect_; }
  const Attrs& attrs() const { return attrs_; }
  Attrs& attrs() { return attrs_; }

  int num_graphs() const { return static_cast<int>(graphs_.size()); }
  // The index must be below `num_graphs`.
  Graph& graph(int index) { return *graphs_[index]; }
  const Graph& graph(int index) const { return *graphs_[index]; }
  // Null if there is no such graph.
  const Graph* Find(GraphRef ref) const;
  // The index is -1 if the graph is not in this module.
  GraphRef RefOf(const Graph& graph) const;
  bool is_exported(const Graph& graph) const;

  Graph& AddGraph(std::string name = {});
  GraphRef AddGraph(std::unique_ptr<Graph> graph);
  // Renumbers the rest, in attributes too. Refuses if a graph that stays names one that goes.
  absl::Status RemoveGraphs(std::span<const GraphRef> graphs);

 private:
  void AdoptGraphs();

  const Registry* registry_;
  std::string dialect_;
  Attrs attrs_;
  std::vector<std::unique_ptr<Graph>> graphs_;
};

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_IR_MODULE_H_
