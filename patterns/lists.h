// The passes of each folder. A post hook comes before the passes that name it.

#ifndef GRAFT_PATTERNS_LISTS_H_
#define GRAFT_PATTERNS_LISTS_H_

#include <vector>

#include "graft/pass/pass.h"

namespace graft::patterns {

std::vector<Pass> GenericPasses();  // Indices below 110.
std::vector<Pass> TflitePasses();   // 110 to 159.
std::vector<Pass> RelayPasses();    // 160 to 179.

}  // namespace graft::patterns

#endif  // GRAFT_PATTERNS_LISTS_H_
