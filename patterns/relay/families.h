// What only Relay has. Where TVM has a pass for the same job, these bear its name.

#ifndef GRAFT_PATTERNS_RELAY_FAMILIES_H_
#define GRAFT_PATTERNS_RELAY_FAMILIES_H_

#include <string>
#include <vector>

#include "graft/graft.h"
#include "graft/meaning/kit.h"

namespace graft::patterns::relay {

// Runs `rules` until they settle, on operators whose attributes are understood.
Pass RelayPass(std::string name, int index, std::string description,
               const std::vector<Rule>& rules);

// A constant whose data is at hand.
inline ConstantPattern known_constant() {
  return is_constant().where("at hand", [](Value value) { return value.constant() != nullptr; });
}

Pass DynamicToStatic();
Pass RemoveDropout();
Pass SimplifyQnn();

}  // namespace graft::patterns::relay

#endif  // GRAFT_PATTERNS_RELAY_FAMILIES_H_
