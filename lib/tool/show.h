// The list of passes that --show prints.

#ifndef GRAFT_LIB_TOOL_SHOW_H_
#define GRAFT_LIB_TOOL_SHOW_H_

#include <string>

#include "graft/pass/pass.h"

namespace graft::tool {

std::string ShowPasses(const PassRegistry& passes);

// The option's description, and its default unless that is false or empty.
std::string Describe(const PassOption& option);

}  // namespace graft::tool

#endif  // GRAFT_LIB_TOOL_SHOW_H_
