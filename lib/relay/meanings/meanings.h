// What the operators of Relay mean. Text often lacks types and data, so a reader sees only nodes
// whose type rule understands their attributes and agrees with their operands.

#ifndef GRAFT_LIB_RELAY_MEANINGS_MEANINGS_H_
#define GRAFT_LIB_RELAY_MEANINGS_MEANINGS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "graft/ir/op.h"

namespace graft::relay {

absl::Status DefineMeanings(Registry& registry, std::vector<std::string> ops);

}  // namespace graft::relay

#endif  // GRAFT_LIB_RELAY_MEANINGS_MEANINGS_H_
