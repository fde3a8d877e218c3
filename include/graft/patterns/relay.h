// What only Relay has: graft::relay_patterns.

#ifndef GRAFT_PATTERNS_RELAY_H_
#define GRAFT_PATTERNS_RELAY_H_

#include "absl/status/status.h"
#include "graft/pass/pass.h"
#include "graft/patterns/generic.h"

#pragma GCC visibility push(default)
namespace graft::patterns {

// Adds passes, and rules to the generic passes, which must be registered already.
absl::Status RegisterRelayPasses(PassRegistry& registry);

}  // namespace graft::patterns
#pragma GCC visibility pop

#endif  // GRAFT_PATTERNS_RELAY_H_
