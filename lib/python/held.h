// The library's handles as Python holds them. In C++ one must not outlive its graph; these notice.

#ifndef GRAFT_LIB_PYTHON_HELD_H_
#define GRAFT_LIB_PYTHON_HELD_H_

#include <memory>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "graft/ir/graph.h"
#include "graft/pattern/match.h"
#include "graft/rewrite/edit.h"
#include "lib/python/run.h"

namespace graft::python {

// Keeps the module alive, but a pass may remove the graph.
class Place {
 public:
  Place(HomePtr home, const Graph* graph);

  const HomePtr& home() const { return home_; }
  bool is_gone() const { return has_graph_ && life_.expired(); }
  // Raises unless the graph is there, and this thread may read it.
  void CheckReadable() const;

 private:
  HomePtr home_;
  std::weak_ptr<const void> life_;
  bool has_graph_;
};

template <typename T>
class Held : public Place {
 public:
  Held(Place place, T item) : Place(std::move(place)), item_(std::move(item)) {}

  const T& operator*() const { return CheckReadable(), item_; }
  const T* operator->() const { return &**this; }
  // For comparing and hashing, which never look into the graph.
  const T& unchecked() const { return item_; }

 private:
  T item_;
};

using HeldValue = Held<Value>;
using HeldNode = Held<Node>;
using HeldGraph = Held<const Graph*>;
using HeldMatch = Held<Match>;

struct HeldModule {
  HomePtr home;
  Module& operator*() const { return home->CheckThread(), *home->module; }
  Module* operator->() const { return &**this; }
};

// The edit is null once its callback has returned.
struct HeldEdit : Place {
  Edit* edit;
  Edit& operator*() const;
  Edit* operator->() const { return &**this; }
};

template <typename Handle>
Held<Handle> Hold(const HomePtr& home, Handle handle) {
  return {Place(home, handle ? &handle.graph() : nullptr), handle};
}
inline HeldGraph HoldGraph(const HomePtr& home, const Graph& graph) {
  return {Place(home, &graph), &graph};
}
// None for a null handle.
template <typename Handle>
std::optional<Held<Handle>> HoldIfAny(const HomePtr& home, Handle handle) {
  return handle ? std::optional(Hold(home, handle)) : std::nullopt;
}
template <typename Handle, typename Range>
std::vector<Held<Handle>> HoldAll(const HomePtr& home, const Range& handles) {
  std::vector<Held<Handle>> all;
  all.reserve(handles.size());
  for (const Handle handle : handles) all.push_back(Hold(home, handle));
  return all;
}

// As in C++, a node stands for its first result.
using AnyValue = std::variant<HeldValue, HeldNode>;
using Operands = std::vector<std::optional<AnyValue>>;
Value ValueOf(const AnyValue& any);
Values ValuesOf(const Operands& operands);

// The graph, for a run that has write access to its home.
inline Graph& Mutable(const HeldGraph& graph) {
  return const_cast<Graph&>(**graph);  // NOLINT(*-const-cast): no module is const itself.
}

// A module stands for its main graph.
using AnyGraph = std::variant<HeldModule, HeldGraph>;
HeldGraph GraphOf(const AnyGraph& any);

}  // namespace graft::python

#endif  // GRAFT_LIB_PYTHON_HELD_H_
