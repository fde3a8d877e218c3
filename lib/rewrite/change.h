#ifndef GRAFT_LIB_REWRITE_CHANGE_H_
#define GRAFT_LIB_REWRITE_CHANGE_H_

#include "lib/rewrite/draft.h"

namespace graft::internal {

bool DiffersInFull(Draft& draft);

// False for an empty draft, and for one that only replaces unused values, or rebuilds the same
// operators with the same operands, attributes and types. A new constant rebuilds an equal one that
// has no other use.
inline bool ChangesAnything(Draft& draft) { return draft.is_change || DiffersInFull(draft); }

}  // namespace graft::internal

#endif  // GRAFT_LIB_REWRITE_CHANGE_H_
