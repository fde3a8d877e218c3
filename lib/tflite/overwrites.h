// Where LiteRT's memory planner lets an operator overwrite data that a later one still reads.
//
// A reshape shares its operand's buffer, and an ADD may write into that of an operand. The planner
// allows the latter if the operand and the buffer's first tensor have one reader each, and
// overlooks the readers of the tensors between them.

#ifndef GRAFT_LIB_TFLITE_OVERWRITES_H_
#define GRAFT_LIB_TFLITE_OVERWRITES_H_

#include <vector>

#include "graft/ir/graph.h"

namespace graft::tflite {

// The operands that would be overwritten too early, in order. A second reader of each prevents it.
std::vector<Use> EarlyOverwrites(const Graph& graph);

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_OVERWRITES_H_
