// Who runs a graph.

#ifndef GRAFT_PATTERNS_GENERIC_CALLERS_H_
#define GRAFT_PATTERNS_GENERIC_CALLERS_H_

#include "graft/rewrite/edit.h"

namespace graft::patterns {

// Whether `callee` goes away with the one operator that names it. A rule that copies a graph adds
// operators otherwise. The answer is for the module as it was when the run first asked.
bool HasOneCaller(const Edit& edit, GraphRef callee);

}  // namespace graft::patterns

#endif  // GRAFT_PATTERNS_GENERIC_CALLERS_H_
