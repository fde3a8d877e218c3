// After Moffitt, "MiniMalloc" (ASPLOS 2023). Buffers are stacked from the bottom up, each on top of
// what lies below it, so every packing is met once. Those that are left fall into groups that share
// no step, and each group is solved on its own.

#include "lib/memory/packing.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <span>
#include <tuple>
#include <utility>

namespace graft::memory {
namespace {

// Bounds the depth of the search.
constexpr size_t kMostPacked = 1000;

class Packer {
 public:
  // Among buffers at one offset, a lower rank is placed first.
  Packer(std::vector<Buffer>& buffers, std::vector<int> ranks, int64_t height, int64_t budget,
         int64_t steps)
      : buffers_(buffers),
        ranks_(std::move(ranks)),
        height_(height),
        budget_(budget),
        skyline_(steps),
        floors_(steps),
        left_(steps) {}

  bool Run() {
    std::vector<int> all(buffers_.size());
    std::iota(all.begin(), all.end(), 0);
    std::ranges::stable_sort(all, {}, [&](int i) { return buffers_[i].first; });
    return PackGroups(all, {0, 0});
  }

 private:
  using Level = std::pair<int64_t, int>;  // An offset and a rank.

  static std::span<int64_t> During(const Buffer& buffer, std::vector<int64_t>& by_step) {
    return std::span(by_step).subspan(buffer.first, buffer.last - buffer.first + 1);
  }

  // NOLINTBEGIN(misc-no-recursion): bounded by kMostPacked.
  // `pending` is in order of the first step.
  bool PackGroups(std::span<const int> pending, Level level) {
    while (!pending.empty()) {
      size_t size = 0;
      int64_t last = buffers_[pending[0]].last;
      for (; size < pending.size() && buffers_[pending[size]].first <= last; ++size)
        last = std::max(last, buffers_[pending[size]].last);
      if (!PackGroup(pending.first(size), {.first = buffers_[pending[0]].first, .last = last},
                     level))
        return false;
      pending = pending.subspan(size);
    }
    return true;
  }

  bool PackGroup(std::span<const int> group, const Buffer& whole, Level level) {
    const std::span<int64_t> skyline = During(whole, skyline_);
    const std::vector<int64_t> before(skyline.begin(), skyline.end());
    for (const auto& [next, chosen] : Candidates(group, whole, level)) {
      Buffer& buffer = buffers_[chosen];
      buffer.offset = next.first;
      std::ranges::fill(During(buffer, skyline_), buffer.offset + buffer.bytes);
      std::vector<int> rest(group.begin(), group.end());
      std::erase(rest, chosen);
      if (PackGroups(rest, next)) return true;
      std::ranges::copy(before, skyline.begin());
      if (budget_ < 0) break;
    }
    return false;
  }
  // NOLINTEND(misc-no-recursion)

  // None if what is left cannot fit any more.
  std::vector<std::pair<Level, int>> Candidates(std::span<const int> group, const Buffer& whole,
                                                Level level) {
    std::ranges::fill(During(whole, floors_), height_), std::ranges::fill(During(whole, left_), 0);
    std::vector<std::pair<Level, int>> candidates;
    int64_t lowest_top = std::numeric_limits<int64_t>::max();
    for (const int i : group) {
      const Buffer& buffer = buffers_[i];
      const Level place = {std::ranges::max(During(buffer, skyline_)), ranks_[i]};
      if (place >= level) candidates.emplace_back(place, i);
      lowest_top = std::min(lowest_top, place.first + buffer.bytes);
      for (int64_t& floor : During(buffer, floors_))
        floor = std::min(floor, std::max(place.first, level.first));
      for (int64_t& bytes : During(buffer, left_)) bytes += buffer.bytes;
      budget_ -= buffer.last - buffer.first + 1;
    }
    int64_t highest_start = lowest_top - 1;  // Or else a whole buffer would fit below.
    for (int64_t step = whole.first; step <= whole.last; ++step) {
      if (floors_[step] + left_[step] > height_) return {};
      highest_start = std::min(highest_start, height_ - left_[step]);
    }
    std::erase_if(candidates,
                  [&](const auto& candidate) { return candidate.first.first > highest_start; });
    std::ranges::sort(candidates);
    return candidates;
  }

  std::vector<Buffer>& buffers_;
  const std::vector<int> ranks_;
  const int64_t height_;
  int64_t budget_;
  // By step.
  std::vector<int64_t> skyline_;
  std::vector<int64_t> floors_;
  std::vector<int64_t> left_;
};

}  // namespace

bool Pack(std::vector<Buffer>& buffers, int64_t height, int64_t budget) {
  if (buffers.size() > kMostPacked) return false;
  std::vector<int64_t> totals(std::ranges::max(buffers, {}, &Buffer::last).last + 1);
  for (const Buffer& buffer : buffers) {
    for (int64_t step = buffer.first; step <= buffer.last; ++step) totals[step] += buffer.bytes;
  }
  // No one preference suits all graphs: the longest, the largest in area, or at the fullest step.
  std::vector<std::array<int64_t, 3>> keys;
  for (const Buffer& buffer : buffers) {
    const int64_t length = buffer.last - buffer.first + 1;
    keys.push_back({length, length * buffer.bytes,
                    std::ranges::max(std::span(totals).subspan(buffer.first, length))});
  }
  for (int key = 0; key < 3; ++key) {
    std::vector<int> order(buffers.size()), ranks(buffers.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int i) {
      return std::tuple(keys[i][key], keys[i][0], keys[i][1]);
    });
    for (int rank = 0; rank < std::ssize(order); ++rank) ranks[order[rank]] = rank;
    if (Packer(buffers, std::move(ranks), height, budget / 3, std::ssize(totals)).Run())
      return true;
  }
  return false;
}

}  // namespace graft::memory
