#include "graft/patterns/passes.h"

namespace graft::patterns {

std::vector<std::string> OptimizePasses() { return {}; }

}  // namespace graft::patterns
