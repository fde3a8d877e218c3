// The uses of a graph. A node's operands are one run of them.

#ifndef GRAFT_LIB_IR_USE_ARENA_H_
#define GRAFT_LIB_IR_USE_ARENA_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "lib/ir/arena.h"

namespace graft::internal {

using UseId = uint32_t;

struct UseRecord {
  uint32_t value = 0;
  uint32_t user = 0;  // 0 for an output of the graph.
  UseId prev = 0;
  UseId next = 0;
};

// A fusion frees short runs that lie side by side, and needs a longer one. So runs that are freed
// in a row are joined, and the next fusion takes its operands from there instead of new memory.
class UseArena {
 public:
  UseArena() { records_.Append({}); }

  UseRecord& operator[](UseId id) { return records_[id]; }
  const UseRecord& operator[](UseId id) const { return records_[id]; }

  void Reserve(size_t count) { records_.Reserve(count); }

  // The records may hold anything.
  [[gnu::always_inline]] UseId New(uint32_t count) {
    if (count > latest_.count) return shelved_ == 0 ? records_.Extend(count) : NewElsewhere(count);
    latest_.count -= count;
    return std::exchange(latest_.first, latest_.first + count);
  }

  [[gnu::always_inline]] void Free(UseId first, uint32_t count) {
    const bool precedes = first + count == latest_.first;
    if ((precedes || first == latest_.first + latest_.count) && latest_.count + count < kShort) {
      if (precedes) latest_.first = first;
      latest_.count += count;
    } else if (count > 0) {
      if (count < kShort) [[likely]] {
        std::swap(first, latest_.first);
        std::swap(count, latest_.count);
      }
      Shelve({first, count});
    }
  }

 private:
  static constexpr uint32_t kShort = 8;

  struct Run {
    UseId first = 0;
    uint32_t count = 0;
  };

  [[gnu::noinline]] UseId& LongShelf(uint32_t count) { return long_shelves_[count]; }
  UseId& Shelf(uint32_t count) { return count < kShort ? shelves_[count] : LongShelf(count); }

  void Shelve(Run run) {
    if (run.count == 0) return;
    records_[run.first].next = std::exchange(Shelf(run.count), run.first);
    ++shelved_;
  }

  [[gnu::noinline]] UseId NewElsewhere(uint32_t count) {
    for (uint32_t size = count; size == count || size < kShort; ++size) {
      UseId& shelf = Shelf(size);
      if (shelf == 0) continue;
      const UseId first = std::exchange(shelf, records_[shelf].next);
      --shelved_;
      Shelve({first + count, size - count});
      return first;
    }
    return records_.Extend(count);
  }

  Arena<UseRecord> records_;
  Run latest_;
  size_t shelved_ = 0;
  // Free runs by length, chained through `next`.
  std::array<UseId, kShort> shelves_ = {};
  absl::flat_hash_map<uint32_t, UseId> long_shelves_;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_IR_USE_ARENA_H_
