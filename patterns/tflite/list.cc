#include "lists.h"

namespace graft::patterns {

std::vector<Pass> TflitePasses() { return {}; }

}  // namespace graft::patterns
