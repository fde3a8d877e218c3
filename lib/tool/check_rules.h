// --check-rules.

#ifndef GRAFT_LIB_TOOL_CHECK_RULES_H_
#define GRAFT_LIB_TOOL_CHECK_RULES_H_

#include "absl/status/status.h"
#include "graft/tool/tool.h"
#include "lib/tool/console.h"
#include "lib/tool/flags.h"

namespace graft::tool {

// Checks the rules of the passes that the flags name, or of all. It writes a line for each rule,
// and each counterexample, to standard output.
absl::Status CheckRules(const Setup& setup, const Flags& flags, Console& console);

}  // namespace graft::tool

#endif  // GRAFT_LIB_TOOL_CHECK_RULES_H_
