// Giving buffers their places. Each block in turn takes the lowest place that is free, so the
// search is for an order of blocks: those that end up highest move forward in it.

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <random>
#include <utility>

#include "graft/ir/status.h"
#include "lib/memory/blocks.h"

namespace graft::memory {
namespace {

constexpr int64_t kMostPairs = 20'000'000;
// In pairs looked at, for each set of blocks.
constexpr int64_t kSearchBudget = 1'500'000;

class Placer {
 public:
  explicit Placer(std::vector<Buffer> buffers, int64_t alignment)
      : buffers_(std::move(buffers)), starts_(buffers_.size() + 1), is_placed_(buffers_.size()) {
    for (const Buffer& buffer : buffers_) sizes_.push_back(Aligned(buffer.bytes, alignment));
  }

  // Finds the buffers that are alive together.
  absl::Status Meet() {
    std::vector<int> by_start(buffers_.size());
    std::iota(by_start.begin(), by_start.end(), 0);
    std::ranges::sort(by_start, {}, [&](int i) { return buffers_[i].first; });
    const auto for_each_pair = [&](auto visit) {
      int64_t pairs = 0;
      for (auto a = by_start.begin(); a != by_start.end() && pairs <= kMostPairs; ++a) {
        for (auto b = a + 1; b != by_start.end() && buffers_[*b].first <= buffers_[*a].last;
             ++b, ++pairs)
          visit(*a, *b), visit(*b, *a);
      }
      return pairs;
    };
    if (for_each_pair([&](int a, int /*b*/) { ++starts_[a]; }) > kMostPairs)
      return absl::ResourceExhaustedError(
          "too many tensors are alive at once to plan their memory");
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    neighbours_.resize(starts_.back());
    for_each_pair([&](int a, int b) { neighbours_[--starts_[a]] = b; });
    return absl::OkStatus();
  }

  int64_t work() const { return std::ssize(neighbours_) + std::ssize(buffers_) + 1; }
  const std::vector<Buffer>& buffers() const { return buffers_; }
  int64_t EndOf(int i) const { return buffers_[i].offset + sizes_[i]; }

  void Clear() { is_placed_.assign(is_placed_.size(), 0); }
  void Keep(int i) { is_placed_[i] = 1; }

  // The block's buffers keep their distances. Gives its end.
  int64_t Place(std::span<const int> block) {
    int64_t base = buffers_[block[0]].offset;
    for (const int i : block) base = std::min(base, buffers_[i].offset);
    barred_.clear();
    for (const int i : block) {
      const int64_t within = buffers_[i].offset - base;
      for (int64_t next = starts_[i]; next < starts_[i + 1]; ++next) {
        const int other = neighbours_[next];
        if (is_placed_[other] != 0)
          barred_.emplace_back(buffers_[other].offset - within - sizes_[i], EndOf(other) - within);
      }
    }
    std::ranges::sort(barred_);
    int64_t place = 0, end = 0;
    for (const auto& [above, below] : barred_) {
      if (above < place) place = std::max(place, below);
    }
    for (const int i : block) {
      buffers_[i].offset += place - base;
      Keep(i);
      end = std::max(end, EndOf(i));
    }
    return end;
  }

 private:
  std::vector<Buffer> buffers_;
  std::vector<int64_t> sizes_;
  // The neighbours of buffer i begin at starts_[i].
  std::vector<int64_t> starts_;
  std::vector<int> neighbours_;
  std::vector<uint8_t> is_placed_;
  // Open intervals in which the block cannot begin.
  std::vector<std::pair<int64_t, int64_t>> barred_;
};

// By size, by area and by time.
std::vector<std::vector<int>> FirstOrders(const Blocks& blocks) {
  std::vector<std::array<double, 3>> keys;
  for (const std::vector<int>& block : blocks.members) {
    auto& [size, area, time] = keys.emplace_back();
    for (const int i : block) {
      const Buffer& buffer = blocks.buffers[i];
      size = std::max<double>(size, buffer.offset + buffer.bytes);
      area +=
          static_cast<double>(buffer.bytes) * static_cast<double>(buffer.last - buffer.first + 1);
      time = -static_cast<double>(buffer.first);
    }
  }
  std::vector orders(3, std::vector<int>(keys.size()));
  for (size_t key = 0; key < orders.size(); ++key) {
    std::iota(orders[key].begin(), orders[key].end(), 0);
    std::ranges::stable_sort(orders[key], std::greater(), [&](int i) { return keys[i][key]; });
  }
  return orders;
}

// Replaces `best` by any lower arena that it finds.
absl::Status Search(const Blocks& blocks, Arena& best) {
  const int64_t least = std::ranges::max(ProfileOf(blocks));
  if (least >= best.head) return absl::OkStatus();
  Placer placer(blocks.buffers, blocks.alignment);
  GRAFT_RETURN_IF_ERROR(placer.Meet());
  std::mt19937 random(
      1);  // NOLINT(cert-msc32-c, cert-msc51-cpp): the same input gives the same plan.
  for (std::vector<int>& order : FirstOrders(blocks)) {
    for (int64_t round = 0; round <= std::min<int64_t>(kSearchBudget / 3 / placer.work(), 400);
         ++round) {
      placer.Clear();
      std::vector<int64_t> ends;
      for (const int block : order) ends.push_back(placer.Place(blocks.members[block]));
      const int64_t head = std::ranges::max(ends);
      if (head < best.head) best = {placer.buffers(), head};
      if (head == least) return absl::OkStatus();
      for (size_t i = 1; i < order.size(); ++i) {
        if (ends[i] < best.head && (ends[i] <= least || random() % 4 != 0)) continue;
        std::rotate(order.begin() + random() % i, order.begin() + i, order.begin() + i + 1);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Arena> Allocate(const Graph& graph, const Usage& usage) {
  using enum Share::Kind;
  Arena best = {.head = std::numeric_limits<int64_t>::max()};
  // A share never raises the peak, but a large block can be hard to fit in.
  const std::vector<std::vector<Share::Kind>> choices = {{kWhole, kPart, kOverwrite},
                                                         {kPart, kOverwrite, kWhole},
                                                         {kWhole, kOverwrite},
                                                         {kPart, kOverwrite},
                                                         {kOverwrite},
                                                         {}};
  for (const std::vector<Share::Kind>& kinds : choices) {
    const Blocks blocks = FindBlocks(graph, usage, kinds);
    if (blocks.buffers.empty()) return Arena();
    GRAFT_RETURN_IF_ERROR(Search(blocks, best));
    if (usage.shares.empty()) break;
  }
  return best;
}

absl::StatusOr<Arena> AllocateGreedily(std::vector<Buffer> buffers, int64_t alignment) {
  std::vector<std::pair<int64_t, int>> pending;
  Placer placer(std::move(buffers), alignment);
  GRAFT_RETURN_IF_ERROR(placer.Meet());
  int64_t head = 0;
  for (int i = 0; i < std::ssize(placer.buffers()); ++i) {
    if (placer.buffers()[i].offset < 0) {
      pending.emplace_back(Aligned(placer.buffers()[i].bytes, alignment), i);
    } else {
      placer.Keep(i), head = std::max(head, placer.EndOf(i));
    }
  }
  std::ranges::sort(pending, std::greater());
  for (const auto& [bytes, i] : pending) head = std::max(head, placer.Place({&i, 1}));
  return Arena{placer.buffers(), head};
}

}  // namespace graft::memory
