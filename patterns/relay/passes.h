// The passes for Relay. Where TVM has a pass for the same job, they bear its name.

#ifndef GRAFT_PATTERNS_RELAY_PASSES_H_
#define GRAFT_PATTERNS_RELAY_PASSES_H_

#include "graft/pass/pass.h"

namespace graft::patterns::relay {

Pass StripDebugInfo();  // For every dialect.
Pass RemoveDropout();
Pass FoldScaleAxis();
Pass FoldExplicitPadding();
Pass SimplifyExpr();
Pass SimplifyQnn();
Pass DynamicToStatic();

}  // namespace graft::patterns::relay

#endif  // GRAFT_PATTERNS_RELAY_PASSES_H_
