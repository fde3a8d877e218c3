// The checks that every method of `Edit` makes on its arguments.

#ifndef GRAFT_LIB_REWRITE_EDIT_CHECKS_H_
#define GRAFT_LIB_REWRITE_EDIT_CHECKS_H_

#include "absl/status/status.h"
#include "graft/ir/node.h"
#include "lib/rewrite/draft.h"
#include "lib/support/strings.h"

namespace graft::internal {

// Keeps the first error for the commit, and says whether `status` is OK.
inline bool Check(Draft& draft, const absl::Status& status) {
  if (status.ok()) [[likely]]
    return true;
  draft.status.Update(status);
  draft.has_rest = true;
  return false;
}

template <typename... Pieces>
[[gnu::cold, gnu::noinline]] void Refuse(Draft& draft, const Pieces&... pieces) {
  Check(draft, Invalid(pieces...));
}

[[gnu::cold, gnu::noinline]] inline void RefuseHandle(Draft& draft, const Handle& handle,
                                                      const char* role) {
  if (handle == Storage::Mistaken<Value>()) {
    Refuse(draft, role, " comes from a handle that was not part of the pattern");
  } else if (!handle) {
    Refuse(draft, role, " is null");
  } else {
    Refuse(draft, role, ", %", handle.id(), ", is ",
           handle.is_alive() ? "of another graph" : "stale: its node was erased");
  }
}

// The handle's id, or 0 after refusing it.
inline Id Resolve(Draft& draft, const Handle& handle, const char* role) {
  const Id id = draft.storage.IdOf(handle);
  if (id == 0) [[unlikely]]
    RefuseHandle(draft, handle, role);
  return id;
}

}  // namespace graft::internal

#endif  // GRAFT_LIB_REWRITE_EDIT_CHECKS_H_
