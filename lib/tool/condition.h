// The conditions of a target file, such as "in0.shape[-1] <= 127". docs/targets.md has the grammar.

#ifndef GRAFT_LIB_TOOL_CONDITION_H_
#define GRAFT_LIB_TOOL_CONDITION_H_

#include <functional>
#include <string_view>

#include "absl/status/statusor.h"
#include "graft/ir/op.h"

namespace graft::tool {

// `op` vouches for the names of attributes, and may be null.
absl::StatusOr<std::function<bool(const OpCall&)>> ParseCondition(std::string_view text,
                                                                  const OpDef* op);

}  // namespace graft::tool

#endif  // GRAFT_LIB_TOOL_CONDITION_H_
