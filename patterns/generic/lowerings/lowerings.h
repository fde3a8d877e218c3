// Lowerings that serve every dialect. None knows the target: one that splits something goes half
// way, and is tried again on the halves if those are refused too.

#ifndef GRAFT_PATTERNS_GENERIC_LOWERINGS_LOWERINGS_H_
#define GRAFT_PATTERNS_GENERIC_LOWERINGS_LOWERINGS_H_

#include <cstdint>
#include <vector>

#include "generic/passes.h"

namespace graft::patterns {

// The most operators of one kind that a lowering makes out of one.
inline constexpr int64_t kMostPieces = 1024;

std::vector<Rule> FormulaLowerings();
std::vector<Rule> LayerLowerings();
std::vector<Rule> MoveLowerings();
std::vector<Rule> RankLowerings();

}  // namespace graft::patterns

#endif  // GRAFT_PATTERNS_GENERIC_LOWERINGS_LOWERINGS_H_
