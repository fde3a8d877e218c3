#ifndef GRAFT_LIB_REWRITE_CHANGE_H_
#define GRAFT_LIB_REWRITE_CHANGE_H_

#include "lib/rewrite/draft.h"

namespace graft::internal {

bool DiffersInFull(Draft& draft);

// False for an empty draft, and for one that only rebuilds the same operators with the same
// operands, attributes and types. A new constant rebuilds an equal one that has no other use.
inline bool ChangesAnything(Draft& draft) {
  // Most edits show at a glance that they do.
  if (!draft.actions.empty() && draft.actions[0].kind == Action::Kind::kReplace) {
    const Action& first = draft.actions[0];
    if (draft.storage[first.target].op != draft.storage[first.value].op) return true;
    if (!draft.IsStaged(first.value)) return true;
  }
  return DiffersInFull(draft);
}

}  // namespace graft::internal

#endif  // GRAFT_LIB_REWRITE_CHANGE_H_
