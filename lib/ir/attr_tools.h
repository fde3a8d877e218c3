#ifndef GRAFT_LIB_IR_ATTR_TOOLS_H_
#define GRAFT_LIB_IR_ATTR_TOOLS_H_

#include <functional>

#include "graft/ir/attr.h"

namespace graft::internal {

// A copy in which every graph that is named goes through `map`.
Attrs MapGraphs(const Attrs& attrs, const std::function<GraphRef(GraphRef)>& map);

}  // namespace graft::internal

#endif  // GRAFT_LIB_IR_ATTR_TOOLS_H_
