// What every built-in rule assumes, checked in one place, and what rules ask about their run.

#ifndef GRAFT_MEANING_STAGE_H_
#define GRAFT_MEANING_STAGE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "graft/pass/pass.h"

#pragma GCC visibility push(default)
namespace graft::kit {

inline constexpr RuleOptions kLocal = {.is_local = true};
inline constexpr RuleOptions kRounding = {.exactness = Exactness::kRounding};
inline constexpr RuleOptions kLocalRounding = {.exactness = Exactness::kRounding, .is_local = true};
inline constexpr RuleOptions kLossy = {.exactness = Exactness::kLossy};
inline constexpr RuleOptions kInterface = {.exactness = Exactness::kInterface};

// What one rewrite may add to the file without being asked to. An operator costs bytes too.
inline constexpr int64_t kHarmlessBytes = 4096;

// Whether a rule of class kRounding may act upstream of an operator that quantizes floats. There,
// a change in the last bit can become a whole step, and more steps in each layer that follows.
enum class BeforeQuantizers : uint8_t { kDecline, kAllow, kCountAsLossy };

// Whether a result of `node` may reach such an operator.
bool FeedsQuantizer(const Edit& edit, Node node);

// A stage that runs `rules` until they settle. Each of them also declines a match that reads a
// variable, a pinned node, a sealed graph, a use that a helper does not support, and an edit that
// would bloat the file. A wrong edit is an error, unless the file states types that contradict each
// other.
Stage Guarded(const std::vector<Rule>& rules,
              BeforeQuantizers before_quantizers = BeforeQuantizers::kDecline);
// The same for one dialect. In a pass that it extends, the rules join those of the last stage.
Stage GuardedFor(std::string dialect, const std::vector<Rule>& rules);
// A stage of lowerings with the same guards, for the pass Legalize. They may enlarge the file.
Stage Lowerings(const std::vector<Rule>& rules, std::string dialect = {});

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

// Whether the operator is the application's own; see `Dialect::custom_prefix`.
bool IsCustom(Node node);
// See `Dialect::is_pinned`.
bool IsPinned(Node node);

}  // namespace graft::kit
#pragma GCC visibility pop

#endif  // GRAFT_MEANING_STAGE_H_
