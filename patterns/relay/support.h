// What the rules for Relay share. Text often lacks types and data, so their guards ask for both.

#ifndef GRAFT_PATTERNS_RELAY_SUPPORT_H_
#define GRAFT_PATTERNS_RELAY_SUPPORT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graft/graft.h"

namespace graft::patterns::relay {

using Ints = std::vector<int64_t>;

// A pass that runs `rules` until they settle. It leaves alone the functions that were partitioned
// for a back end, which expects to find them as they are.
Pass RelayPass(std::string name, int index, std::string description,
               const std::vector<Rule>& rules);

// A constant whose data is at hand.
ConstantPattern known_constant();
// Whether the node's type rule understands its attributes, and agrees with its operands.
bool IsUnderstood(Node node);
// The number that fills a constant, if one does.
std::optional<double> Splat(Value value);

// The lowest and the highest value of bool, or of an integer type up to 32 bits.
std::optional<std::pair<double, double>> RangeOf(DType dtype);

}  // namespace graft::patterns::relay

#endif  // GRAFT_PATTERNS_RELAY_SUPPORT_H_
