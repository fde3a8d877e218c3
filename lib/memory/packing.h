// Fitting buffers into a given height, by a search that is complete but for its budget.

#ifndef GRAFT_LIB_MEMORY_PACKING_H_
#define GRAFT_LIB_MEMORY_PACKING_H_

#include <cstdint>
#include <vector>

#include "graft/memory/memory.h"

namespace graft::memory {

// Sets the offsets and gives true, or leaves them undefined. `budget` counts steps of buffers.
bool Pack(std::vector<Buffer>& buffers, int64_t height, int64_t budget);

}  // namespace graft::memory

#endif  // GRAFT_LIB_MEMORY_PACKING_H_
