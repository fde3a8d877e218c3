// Tuples, which graphs lack, as a flat list of leaves and a string that says how they nest.
//
// "_" is a tensor, "(__)" a pair, and "(_(__))" a tensor and a pair. Lists of operands and of
// parameters are written like tuples.

#ifndef GRAFT_LIB_RELAY_NESTING_H_
#define GRAFT_LIB_RELAY_NESTING_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "graft/ir/graph.h"
#include "graft/ir/node.h"

namespace graft::relay {

inline constexpr std::string_view kLeaf = "_";

// The attributes that hold a nesting which differs from the usual one. Of nodes:
inline constexpr std::string_view kOperandNesting = "graft.operands";
inline constexpr std::string_view kResultNesting = "graft.results";
// Of graphs:
inline constexpr std::string_view kInputNesting = "graft.inputs";
inline constexpr std::string_view kOutputNesting = "graft.outputs";

struct Field {
  std::string_view nesting;
  size_t first_leaf = 0;
  size_t num_leaves = 0;
};

// None for a leaf.
std::vector<Field> FieldsOf(std::string_view nesting);
// The fields to project, one after the other, to reach a leaf.
std::vector<size_t> PathTo(std::string_view nesting, size_t leaf);
// Whether `nesting` is well formed, within kMaxNesting, and has that many leaves.
bool Fits(std::string_view nesting, size_t leaves);

std::string FlatTuple(size_t leaves);
std::string LeafOrTuple(size_t leaves);
std::string UsualOperands(std::string_view op, size_t count);
std::string UsualResults(std::string_view op, size_t count);

// The stated nesting, or the usual one if a rewrite has changed the number of leaves.
std::string OperandNesting(Node node);
std::string ResultNesting(Node node);
std::string InputNesting(const Graph& graph);
std::string OutputNesting(const Graph& graph);

}  // namespace graft::relay

#endif  // GRAFT_LIB_RELAY_NESTING_H_
