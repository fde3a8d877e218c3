// The random choices behind one generated graph.
//
// Each has a key that comes from its place in the pattern. So changing one leaves the others as
// they were, which lets a search walk from a graph to its neighbours, and shrink it.

#ifndef GRAFT_LIB_CHECK_CHOICES_H_
#define GRAFT_LIB_CHECK_CHOICES_H_

#include <cstdint>
#include <iterator>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace graft::internal {

inline uint64_t Mix(uint64_t a, uint64_t b) {
  uint64_t x = (a ^ (b * 0x9E3779B97F4A7C15)) + 0x632BE59BD9B4E019;
  x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27U)) * 0x94D049BB133111EB;
  return x ^ (x >> 31U);
}

struct Choices {
  struct Made {
    uint64_t key;
    int64_t value;
  };

  // From 0, the simplest, to before `count`.
  int64_t Choose(uint64_t key, int64_t count) {
    if (count <= 1) return 0;
    const auto found = fixed.find(key);
    const uint64_t bits = found != fixed.end() ? found->second : Mix(seed, key);
    return made.emplace_back(Made{key, static_cast<int64_t>(bits % count)}).value;
  }

  uint64_t seed = 0;
  absl::flat_hash_map<uint64_t, uint64_t> fixed = {};
  // By the latest graph, in order.
  std::vector<Made> made = {};
};

// The choices of one place.
class Dice {
 public:
  Dice(Choices& choices, uint64_t key) : choices_(&choices), key_(key) {}

  int64_t Choose(int64_t count) { return choices_->Choose(Mix(key_, ++thrown_), count); }
  bool OneIn(int64_t count) { return Choose(count) == count - 1; }
  auto Pick(const auto& any) { return std::data(any)[Choose(std::ssize(any))]; }
  Dice Below(int64_t place) const { return {*choices_, Mix(~key_, place)}; }

 private:
  Choices* choices_;
  uint64_t key_;
  uint64_t thrown_ = 0;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_CHECK_CHOICES_H_
