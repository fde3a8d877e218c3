// What can be proved about the shapes and small values of a whole module, from its inputs alone.
//
// The shapes that a file states for results prove nothing: its runtime computes them anew, and old
// files have no way to say that a dimension varies. They count only where nothing else can tell.

#ifndef GRAFT_PATTERNS_GENERIC_SHAPE_ANALYSIS_H_
#define GRAFT_PATTERNS_GENERIC_SHAPE_ANALYSIS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "graft/eval/facts.h"
#include "graft/ir/graph.h"
#include "graft/ir/module.h"
#include "graft/ir/node.h"
#include "graft/ir/type.h"

namespace graft::patterns {

struct ShapeAssumptions {
  // The shape of an input of an exported graph.
  std::function<Shape(Value input)> input;
  // The shape of a result whose type rule is missing or failed, or else the error to end with.
  std::function<absl::StatusOr<Shape>(Value result, const absl::Status& why)> fallback;
  // If it is given, only the graph of this conditional is proved, as if it took the `first` branch.
  Node conditional = {};
  bool first = false;
};

class ShapeFacts {
 public:
  // Follows calls, conditionals and loops. A loop whose trips are known is stepped through.
  static absl::StatusOr<ShapeFacts> Prove(const Module& module,
                                          const ShapeAssumptions& assumptions);

  // What holds each time that an input or a result is computed. Null for a constant, for a value
  // that is newer than the proof, and in a graph that nothing reaches.
  const eval::Fact* Find(Value value) const;
  // Unranked if nothing is proved.
  Shape ShapeOf(Value value) const;

 private:
  class Prover;

  // One graph's facts. Values of which only the type is known share a fact if their types are
  // equal, so that equal numbers tell the prover when it has met a node's operands before.
  class Table {
   public:
    using Number = uint32_t;
    static constexpr Number kUnknown = 0;

    explicit Table(const Graph& graph) : facts_(kUnknown + 1), entries_(graph.id_limit()) {}

    Number Add(Value value, eval::Fact fact);
    void Share(Value value, Number fact) { entries_[value.id()] = {value, fact}; }
    Number Find(Value value) const;
    const eval::Fact& operator[](Number fact) const { return facts_[fact]; }
    // What holds in both of two walks of a graph.
    Table JoinedWith(const Table& other, const Graph& graph) const;

   private:
    struct HashType {
      size_t operator()(const Type& type) const { return type.Hash(); }
    };

    std::vector<eval::Fact> facts_;
    absl::flat_hash_map<Type, Number, HashType> by_type_;
    std::vector<std::pair<Value, Number>> entries_;  // By id.
  };

  absl::flat_hash_map<const Graph*, Table> tables_;
};

}  // namespace graft::patterns

#endif  // GRAFT_PATTERNS_GENERIC_SHAPE_ANALYSIS_H_
