// The one place where the tool names the dialects that come with it.

#ifndef GRAFT_LIB_TOOL_BUILT_IN_H_
#define GRAFT_LIB_TOOL_BUILT_IN_H_

#include <map>
#include <string>

#include "absl/status/status.h"
#include "graft/tool/tool.h"
#include "lib/support/system.h"
#include "lib/tool/flags.h"

namespace graft::tool {

absl::Status AddFormatsAndPasses(Setup& setup);
// Those of all dialects, or those that a model of this built-in format can have.
absl::Status AddOperators(Registry& registry, const Format* only = nullptr);

// Each operator's version, for a format that has such.
std::map<std::string, int> OperatorVersions(const Module& module);

// The real runtimes that run the module, the usual one first.
std::vector<Interpreter> RuntimesFor(const Module& module);
// Writes the module as they take it.
absl::Status SaveForRuntimes(const Module& module, const std::string& path);

// Writes the module as a file that can be the input itself. Null for other formats.
ByteSource TfliteFileOf(const Module& module);
bool IsTfliteFile(Format::Bytes file);

// Null for a dialect that TFLite Micro does not run.
const Target* MicroTargetFor(const Module& module);
// Makes the file smaller and slower to write, where the format can.
void ShareVectors(Module& module);

}  // namespace graft::tool

#endif  // GRAFT_LIB_TOOL_BUILT_IN_H_
