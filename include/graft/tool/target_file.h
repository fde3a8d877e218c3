// A target from JSON, as `--target` reads it. docs/targets.md has the format.

#ifndef GRAFT_TOOL_TARGET_FILE_H_
#define GRAFT_TOOL_TARGET_FILE_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "graft/ir/op.h"
#include "graft/rewrite/target.h"

#pragma GCC visibility push(default)
namespace graft::tool {

// `name` stands in for one that the text does not give.
absl::StatusOr<Target> ParseTarget(std::string_view json, std::string name, const Registry& ops);

}  // namespace graft::tool
#pragma GCC visibility pop

#endif  // GRAFT_TOOL_TARGET_FILE_H_
