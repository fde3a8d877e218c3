// Giving buffers their places. Each block in turn takes the lowest place that is free, so the
// search is for an order of blocks: a random walk that lowers what sticks out above the least
// possible. Where the fit is tight, an exact search over the blocks' outlines does better.

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <random>
#include <set>
#include <utility>

#include "graft/ir/status.h"
#include "lib/memory/blocks.h"
#include "lib/memory/packing.h"

namespace graft::memory {
namespace {

constexpr int64_t kMostPairs = 20'000'000;
// In pairs looked at, for each set of blocks and each unit of effort.
constexpr int64_t kSearchBudget = 1'000'000;
constexpr int64_t kMostRounds = 1000;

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

  int NeighbourOf(int i, int64_t choice) const {
    const int64_t count = starts_[i + 1] - starts_[i];
    return count == 0 ? i : neighbours_[starts_[i] + (choice % count)];
  }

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

class Search {
 public:
  Search(const Blocks& blocks, Arena& best)
      : blocks_(blocks),
        placer_(blocks.buffers, blocks.alignment),
        least_(std::ranges::max(ProfileOf(blocks))),
        best_(best) {}

  // Replaces the best arena by any lower one that it finds.
  absl::Status Run(int effort) {
    if (least_ >= best_.head) return absl::OkStatus();
    GRAFT_RETURN_IF_ERROR(placer_.Meet());
    std::vector<Trial> starts;
    for (std::vector<int>& order : FirstOrders(blocks_)) {
      starts.push_back(Try(std::move(order)));
      if (best_.head == least_) return absl::OkStatus();
    }
    Trial now = std::ranges::min(starts, {}, &Trial::excess);
    PackOutlines(effort * kSearchBudget);
    const int64_t rounds = effort * std::min(kSearchBudget / placer_.work(), kMostRounds);
    for (int64_t round = 0; round < rounds && best_.head > least_; ++round) {
      Trial next = Try(Varied(now));
      // A step back now and then leads out of a dead end.
      if (next.excess <= now.excess + (Random(64) == 0 ? now.excess / 2 : 0)) now = std::move(next);
    }
    return absl::OkStatus();
  }

 private:
  struct Trial {
    std::vector<int> order;
    std::vector<int> too_high = {};
    int64_t excess = 0;
  };

  void PackOutlines(int64_t budget) {
    Blocks outlines;
    for (const std::vector<int>& block : blocks_.members) {
      outlines.members.push_back({static_cast<int>(outlines.buffers.size())});
      Buffer& outline = outlines.buffers.emplace_back(
          Buffer{.first = blocks_.buffers[block[0]].first, .offset = 0});
      for (const int i : block) {
        const Buffer& buffer = blocks_.buffers[i];
        outline.first = std::min(outline.first, buffer.first),
        outline.last = std::max(outline.last, buffer.last);
        outline.bytes =
            std::max(outline.bytes, Aligned(buffer.offset + buffer.bytes, blocks_.alignment));
      }
    }
    // The least possible height first, and then by bisection.
    int64_t low = std::ranges::max(ProfileOf(outlines));
    for (int attempt = 0; attempt < 4 && low < best_.head; ++attempt) {
      const int64_t height = attempt == 0 ? low : std::midpoint(low, best_.head);
      if (!Pack(outlines.buffers, height, budget / 4)) {
        low = height + 1;
        continue;
      }
      best_ = {blocks_.buffers};
      for (size_t block = 0; block < blocks_.members.size(); ++block) {
        const Buffer& outline = outlines.buffers[block];
        best_.head = std::max(best_.head, outline.offset + outline.bytes);
        for (const int i : blocks_.members[block]) best_.buffers[i].offset += outline.offset;
      }
    }
  }

  size_t Random(size_t count) { return random_() % count; }

  Trial Try(std::vector<int> order) {
    Trial trial = {std::move(order)};
    placer_.Clear();
    int64_t head = 0;
    for (const int block : trial.order) {
      const int64_t end = placer_.Place(blocks_.members[block]);
      head = std::max(head, end);
      if (end > least_) trial.too_high.push_back(block), trial.excess += end - least_;
    }
    if (head < best_.head) best_ = {placer_.buffers(), head};
    return trial;
  }

  // Moves a block that is too high, or one near it in time, to another place in the order.
  std::vector<int> Varied(const Trial& trial) {
    std::vector<int> order = trial.order;
    for (size_t moves = 1 + Random(2); moves > 0; --moves) {
      const std::vector<int>& culprit =
          blocks_.members[trial.too_high[Random(trial.too_high.size())]];
      int buffer = culprit[Random(culprit.size())];
      for (size_t hops = Random(4); hops > 0; --hops)
        buffer = placer_.NeighbourOf(buffer, random_());
      const int block = *std::ranges::find_if(
          order, [&](int each) { return std::ranges::count(blocks_.members[each], buffer) > 0; });
      std::erase(order, block);
      order.insert(order.begin() + Random(order.size() + 1), block);
    }
    return order;
  }

  const Blocks& blocks_;
  Placer placer_;
  const int64_t least_;
  Arena& best_;
  std::mt19937 random_{
      1};  // NOLINT(cert-msc32-c, cert-msc51-cpp): the same input gives the same plan.
};

}  // namespace

absl::StatusOr<Arena> Allocate(const Graph& graph, const Usage& usage, int effort) {
  using enum Share::Kind;
  Arena best = {.head = std::numeric_limits<int64_t>::max()};
  // A share never raises the peak, but a large block can be hard to fit in.
  const std::vector<std::vector<Share::Kind>> choices = {{kWhole, kPart, kOverwrite},
                                                         {kPart, kOverwrite, kWhole},
                                                         {kWhole, kOverwrite},
                                                         {kPart, kOverwrite},
                                                         {kOverwrite},
                                                         {}};
  // The quick search comes first, so that more effort never gives more.
  for (const int round : std::set{1, std::max(effort, 1)}) {
    for (const std::vector<Share::Kind>& kinds : choices) {
      const Blocks blocks = FindBlocks(graph, usage, kinds);
      if (blocks.buffers.empty()) return Arena();
      GRAFT_RETURN_IF_ERROR(Search(blocks, best).Run(round));
      if (usage.shares.empty()) break;
    }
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
