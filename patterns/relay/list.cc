#include "lists.h"
#include "relay/passes.h"

namespace graft::patterns {

std::vector<Pass> RelayPasses() {
  return {relay::StripDebugInfo(),      relay::RemoveDropout(), relay::FoldScaleAxis(),
          relay::FoldExplicitPadding(), relay::SimplifyExpr(),  relay::SimplifyQnn(),
          relay::DynamicToStatic()};
}

}  // namespace graft::patterns
