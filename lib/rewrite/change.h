#ifndef GRAFT_LIB_REWRITE_CHANGE_H_
#define GRAFT_LIB_REWRITE_CHANGE_H_

#include "lib/rewrite/draft.h"

namespace graft::internal {

bool DiffersInFull(Draft& draft);

// False for an empty draft, and for one that only rebuilds the same operators with the same
// operands, attributes and types. A new constant rebuilds an equal one that has no other use.
[[gnu::always_inline]] inline bool ChangesAnything(Draft& draft) {
  // Most edits show at a glance that they do.
  for (const Action& action : draft.actions) {
    if (action.kind != Action::Kind::kReplace) continue;
    if (draft.storage[action.target].op != draft.storage[action.value].op) return true;
    if (!draft.IsStaged(action.value)) return true;
  }
  return DiffersInFull(draft);
}

}  // namespace graft::internal

#endif  // GRAFT_LIB_REWRITE_CHANGE_H_
