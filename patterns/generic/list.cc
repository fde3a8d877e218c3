#include "lists.h"

namespace graft::patterns {

std::vector<Pass> GenericPasses() { return {}; }

}  // namespace graft::patterns
