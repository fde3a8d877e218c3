// The shapes that a user gives for the inputs of a model.

#ifndef GRAFT_PATTERNS_GENERIC_INPUT_SHAPES_H_
#define GRAFT_PATTERNS_GENERIC_INPUT_SHAPES_H_

#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "graft/ir/module.h"
#include "graft/ir/node.h"
#include "graft/ir/type.h"

namespace graft::patterns {

// Reads `1,224,224,3;mask=[1, 10]`, in the spellings that docs/shapes.md lists. A shape without a
// name is for the main graph's input in its position; a name may be that of any exported graph's.
absl::StatusOr<absl::flat_hash_map<Value, Shape>> ParseInputShapes(const Module& module,
                                                                   std::string_view text);

}  // namespace graft::patterns

#endif  // GRAFT_PATTERNS_GENERIC_INPUT_SHAPES_H_
