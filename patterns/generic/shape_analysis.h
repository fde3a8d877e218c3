// What can be proved about the shapes and small values of a whole module, from its inputs alone.
//
// The shapes that a file states for results prove nothing: its runtime computes them anew, and old
// files have no way to say that a dimension varies. They count only where nothing else can tell.

#ifndef GRAFT_PATTERNS_GENERIC_SHAPE_ANALYSIS_H_
#define GRAFT_PATTERNS_GENERIC_SHAPE_ANALYSIS_H_

#include <cstdint>
#include <functional>
#include <optional>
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

  struct Entry {
    Value value;
    eval::Fact fact;
  };
  // One graph's entries, and by a value's id the position of its entry, plus one.
  struct Table {
    std::vector<Entry> entries;
    std::vector<uint32_t> positions;

    explicit Table(const Graph& graph);
    void Add(Value value, eval::Fact fact);
    const eval::Fact* Find(Value value) const;
  };

  absl::flat_hash_map<const Graph*, Table> tables_;
};

}  // namespace graft::patterns

#endif  // GRAFT_PATTERNS_GENERIC_SHAPE_ANALYSIS_H_
