#include "lib/rewrite/draft.h"

#include "graft/ir/module.h"

namespace graft::internal {

void Draft::Discard() {
  // In reverse, which leaves the free slots in the order they had.
  while (!nodes.empty()) storage.Free(nodes.pop().id);
  // This cannot fail, since only staged nodes named these graphs.
  if (!graphs.empty()) storage.module->RemoveGraphs(graphs).IgnoreError();
  Clear();
}

void Draft::ClearRest() {
  status = absl::OkStatus();
  is_plain = true;
  entries.clear();
  graphs.clear();
}

}  // namespace graft::internal
