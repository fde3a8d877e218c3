// --plugin.

#ifndef GRAFT_LIB_TOOL_PLUGINS_H_
#define GRAFT_LIB_TOOL_PLUGINS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "graft/tool/tool.h"

namespace graft::tool {

// Those that the command line names, in order and each once.
absl::Status LoadPlugins(const std::vector<std::string>& arguments, Setup& setup);

}  // namespace graft::tool

#endif  // GRAFT_LIB_TOOL_PLUGINS_H_
