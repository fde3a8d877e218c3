#ifndef GRAFT_BENCH_HEAP_H_
#define GRAFT_BENCH_HEAP_H_

#include <malloc.h>

namespace graft::bench {

// What the allocator has handed out, its own overhead and unused capacity included.
inline double HeapBytes() {
  const struct mallinfo2 info = mallinfo2();
  return static_cast<double>(info.uordblks + info.hblkhd);
}

}  // namespace graft::bench

#endif  // GRAFT_BENCH_HEAP_H_
