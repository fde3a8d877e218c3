// What several generic passes share.

#ifndef GRAFT_PATTERNS_GENERIC_SUPPORT_H_
#define GRAFT_PATTERNS_GENERIC_SUPPORT_H_

#include <cstdint>
#include <string>

#include "graft/ir/graph.h"
#include "graft/ir/module.h"
#include "graft/ir/node.h"
#include "graft/rewrite/edit.h"

namespace graft::patterns {

// The most that one run of a pass may add to the constants of a module.
inline constexpr int64_t kMaxAddedBytes = int64_t{2} << 30;

// What one rewrite may add to the file without being asked to. An operator costs bytes too.
inline constexpr int64_t kHarmlessBytes = 4096;

// Like `Context::state`, but it starts afresh in each graph.
template <typename T>
T& StateOfGraph(const Edit& edit) {
  struct Slot {
    const Graph* graph = nullptr;
    T state;
  };
  Slot& slot = edit.context().state<Slot>();
  if (slot.graph != &edit.graph()) slot = {&edit.graph(), T()};
  return slot.state;
}

// Whether only the outside calls the edit's graph, so that its interface may change on its own.
bool IsEntryPoint(const Edit& edit);

// `HasEffects`, which looks into each graph only once in a run.
bool HasEffects(const Edit& edit, Node node);

bool IsCustom(Node node);

// "tfl.add at %sum"
std::string NameAndPlace(Node node);

}  // namespace graft::patterns

#endif  // GRAFT_PATTERNS_GENERIC_SUPPORT_H_
