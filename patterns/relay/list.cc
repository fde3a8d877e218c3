#include "lists.h"

namespace graft::patterns {

std::vector<Pass> RelayPasses() { return {}; }

}  // namespace graft::patterns
