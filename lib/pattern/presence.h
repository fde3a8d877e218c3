// Whether a pattern has any chance in a graph, judging by the kinds of operator there.

#ifndef GRAFT_LIB_PATTERN_PRESENCE_H_
#define GRAFT_LIB_PATTERN_PRESENCE_H_

#include <span>

#include "lib/ir/op_table.h"
#include "lib/pattern/term.h"

namespace graft::internal {

// True also for a pattern that names an unknown operator, so that compiling it says so.
bool CanMatchAmong(const Term& term, const Registry::Table& table, std::span<const OpId> present);

}  // namespace graft::internal

#endif  // GRAFT_LIB_PATTERN_PRESENCE_H_
