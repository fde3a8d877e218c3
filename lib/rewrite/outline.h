#ifndef GRAFT_LIB_REWRITE_OUTLINE_H_
#define GRAFT_LIB_REWRITE_OUTLINE_H_

#include <span>
#include <string_view>

#include "graft/rewrite/partition.h"

namespace graft::internal {

inline constexpr std::string_view kPartitionAttr = "PartitionedFromPattern";

// `OutlineNodes`, where the call has all results of `root`, whoever uses them.
Outcome OutlineAt(Node root, Edit& edit, std::span<const Node> nodes,
                  const PartitionOptions& options);

}  // namespace graft::internal

#endif  // GRAFT_LIB_REWRITE_OUTLINE_H_
