// Buffers that share memory, and so move as one when they are placed.

#ifndef GRAFT_LIB_MEMORY_BLOCKS_H_
#define GRAFT_LIB_MEMORY_BLOCKS_H_

#include <cstdint>
#include <vector>

#include "graft/memory/memory.h"

namespace graft::memory {

inline int64_t Aligned(int64_t bytes, int64_t alignment) {
  return (bytes + alignment - 1) / alignment * alignment;
}

struct Blocks {
  // Each offset is within the buffer's block.
  std::vector<Buffer> buffers;
  // The positions of each block's buffers.
  std::vector<std::vector<int>> members;
  int64_t alignment = 1;
};

// Makes every share of these kinds that is safe, those of an earlier kind first.
Blocks FindBlocks(const Graph& graph, const Usage& usage, const std::vector<Share::Kind>& kinds);
std::vector<int64_t> ProfileOf(const Blocks& blocks);

}  // namespace graft::memory

#endif  // GRAFT_LIB_MEMORY_BLOCKS_H_
