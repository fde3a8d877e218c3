// The regions that --partition made, for the summary and the picture.

#ifndef GRAFT_LIB_TOOL_REGIONS_H_
#define GRAFT_LIB_TOOL_REGIONS_H_

#include <vector>

#include "graft/ir/module.h"
#include "graft/ir/text.h"
#include "graft/rewrite/target.h"

namespace graft::tool {

// For each graph from `first_region` on: its operators, and last its call.
std::vector<std::vector<Node>> FindRegions(const Module& module, int first_region);

// Colours the regions, and labels what a target refuses besides their calls.
DotOptions MarksOf(const Module& module, std::vector<std::vector<Node>> regions,
                   const std::vector<const Target*>& targets);

}  // namespace graft::tool

#endif  // GRAFT_LIB_TOOL_REGIONS_H_
