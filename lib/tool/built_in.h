// The one place where the tool names the dialects that come with it.

#ifndef GRAFT_LIB_TOOL_BUILT_IN_H_
#define GRAFT_LIB_TOOL_BUILT_IN_H_

#include <map>
#include <string>

#include "absl/status/status.h"
#include "graft/tool/tool.h"
#include "lib/support/system.h"

namespace graft::tool {

absl::Status AddBuiltIns(Setup& setup);

// Each operator's version, for a format that has such.
std::map<std::string, int> OperatorVersions(const Module& module);

// Writes the module as the runtimes of runtimes.h take it. Null if they run no such model.
ByteSource FileForRuntimes(const Module& module);
bool IsFileForRuntimes(Format::Bytes file);

// Null for a dialect that TFLite Micro does not run.
const Target* MicroTargetFor(const Module& module);
// Makes the file smaller and slower to write, where the format can.
void ShareVectors(Module& module);

}  // namespace graft::tool

#endif  // GRAFT_LIB_TOOL_BUILT_IN_H_
