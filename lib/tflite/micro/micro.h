// How TFLite Micro uses its arena.

#ifndef GRAFT_LIB_TFLITE_MICRO_MICRO_H_
#define GRAFT_LIB_TFLITE_MICRO_MICRO_H_

#include "graft/memory/memory.h"

namespace graft::tflite {

inline constexpr int64_t kArenaAlignment = 16;

// All but the shares, which only planning needs.
memory::Usage MicroNeeds(const Graph& graph);
memory::Usage MicroUsage(const Graph& graph);

const memory::Runtime& MicroRuntime();

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_MICRO_MICRO_H_
