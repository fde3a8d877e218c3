// Telling people about a model's arena.

#ifndef GRAFT_LIB_TOOL_ARENA_H_
#define GRAFT_LIB_TOOL_ARENA_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "graft/ir/module.h"
#include "graft/memory/memory.h"

namespace graft::tool {

absl::StatusOr<memory::Arena> ArenaOf(const Module& module);
bool HasMemoryPlan(const Module& module);

// The best that was reached, and the tensors at its peak.
std::string WhyNotSmaller(const memory::Arena& arena, int64_t limit);
// The buffers over time, with those at the peak named.
std::string ToSvg(const memory::Arena& arena);

}  // namespace graft::tool

#endif  // GRAFT_LIB_TOOL_ARENA_H_
