#include "lib/memory/blocks.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace graft::memory {
namespace {

// Joining compares every pair of buffers, and a larger block would be hard to place anyway.
constexpr size_t kMostMembers = 96;

class BlockFinder {
 public:
  BlockFinder(const Graph& graph, const Usage& usage)
      : usage_(usage), position_(graph.id_limit(), -1) {
    int64_t step = 0;
    for (const Value input : graph.inputs()) Use(input, step);
    for (const Node node : graph.operators()) {
      ++step;
      for (const Value operand : node.operands()) Use(operand, step);
      for (const Value result : node.results()) Use(result, step);
      if (node.id() >= usage.scratch.size()) continue;
      for (const int64_t bytes : usage.scratch[node.id()]) Add({{}, step, step, bytes, 0});
    }
    for (const Output& output : graph.outputs()) Use(output.value, step + 1);
    shares_of_.resize(buffers_.size());
    for (const Share& share : usage.shares) {
      if (Has(share)) shares_of_[position_[share.result.id()]].push_back(&share);
    }
  }

  Blocks Find(const std::vector<Share::Kind>& kinds) && {
    for (const Share::Kind kind : kinds) {
      for (const Share& share : usage_.shares) {
        if (share.kind == kind && Has(share) && share.offset % usage_.alignment == 0) Join(share);
      }
    }
    std::erase(members_, std::vector<int>());
    for (const std::vector<int>& block : members_) {
      const auto offset_of = [&](int i) { return buffers_[i].offset; };
      Shift(block, -offset_of(std::ranges::min(block, {}, offset_of)));
    }
    return {std::move(buffers_), std::move(members_), usage_.alignment};
  }

 private:
  void Add(const Buffer& buffer) {
    block_of_.push_back(std::ssize(members_));
    members_.push_back({static_cast<int>(buffers_.size())});
    buffers_.push_back(buffer);
  }

  void Use(Value value, int64_t step) {
    if (!value || usage_.bytes[value.id()] == 0) return;
    int& position = position_[value.id()];
    if (position < 0)
      position = std::ssize(buffers_), Add({value, step, step, usage_.bytes[value.id()], 0});
    buffers_[position].last = step;
  }

  bool Has(const Share& share) const {
    return position_[share.operand.id()] >= 0 && position_[share.result.id()] >= 0;
  }

  void Shift(const std::vector<int>& block, int64_t distance) {
    for (const int i : block) buffers_[i].offset += distance;
  }

  // How far the result is from where the share wants it.
  int64_t Mismatch(const Share& share) const {
    const int64_t wanted = buffers_[position_[share.operand.id()]].offset +
                           (share.kind == Share::kWhole ? -share.offset : share.offset);
    return wanted - buffers_[position_[share.result.id()]].offset;
  }

  // Whether making the later of two buffers of one block changes bytes that the earlier still
  // needs.
  bool Clash(int a, int b) const {
    if (buffers_[a].first > buffers_[b].first) std::swap(a, b);
    const Buffer &old = buffers_[a], &made = buffers_[b];
    const int64_t begin = std::max(old.offset, made.offset);
    const int64_t end = std::min(old.offset + old.bytes, made.offset + made.bytes);
    if (old.last < made.first || begin >= end) return false;
    return std::ranges::none_of(shares_of_[b], [&](const Share* share) {
      const int source = position_[share->operand.id()];
      if (block_of_[source] != block_of_[b] || Mismatch(*share) != 0) return false;
      if (share->kind == Share::kOverwrite) return source == a && old.last == made.first;
      // Bytes that are copied onto themselves stay as they are.
      return buffers_[source].offset <= begin &&
             end <= buffers_[source].offset + buffers_[source].bytes;
    });
  }

  void Join(const Share& share) {
    const int64_t into = block_of_[position_[share.operand.id()]],
                  from = block_of_[position_[share.result.id()]];
    std::vector<int>&staying = members_[into], &moving = members_[from];
    if (into == from || staying.size() + moving.size() > kMostMembers) return;
    Shift(moving, Mismatch(share));
    for (const int i : moving) block_of_[i] = into;
    const auto clashes = [&](int a) {
      return std::ranges::any_of(staying, [&](int b) { return Clash(a, b); });
    };
    if (std::ranges::any_of(moving, clashes)) {
      for (const int i : moving) block_of_[i] = from;
      return;
    }
    staying.insert(staying.end(), moving.begin(), moving.end());
    moving.clear();
  }

  const Usage& usage_;
  std::vector<int> position_;  // By the id of a value.
  std::vector<Buffer> buffers_;
  std::vector<int64_t> block_of_;
  std::vector<std::vector<const Share*>> shares_of_;  // By their result.
  std::vector<std::vector<int>> members_;
};

}  // namespace

Blocks FindBlocks(const Graph& graph, const Usage& usage, const std::vector<Share::Kind>& kinds) {
  return BlockFinder(graph, usage).Find(kinds);
}

std::vector<int64_t> ProfileOf(const Blocks& blocks) {
  std::vector<int64_t> changes;
  for (std::vector<int> block : blocks.members) {
    std::ranges::sort(block, {}, [&](int i) { return blocks.buffers[i].offset; });
    std::vector<int64_t> steps;
    for (const int i : block)
      steps.insert(steps.end(), {blocks.buffers[i].first, blocks.buffers[i].last + 1});
    std::ranges::sort(steps);
    changes.resize(std::max<size_t>(changes.size(), steps.back() + 1));
    int64_t before = 0;
    for (const int64_t step : steps) {
      int64_t covered = 0, top = 0;
      for (const int i : block) {
        const Buffer& buffer = blocks.buffers[i];
        if (step < buffer.first || step > buffer.last) continue;
        const int64_t end = std::max(top, buffer.offset + Aligned(buffer.bytes, blocks.alignment));
        covered += end - std::max(std::exchange(top, end), buffer.offset);
      }
      changes[step] += covered - std::exchange(before, covered);
    }
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return changes;
}

std::vector<int64_t> Profile(const Graph& graph, const Usage& usage) {
  std::vector<int64_t> profile =
      ProfileOf(FindBlocks(graph, usage, {Share::kWhole, Share::kPart, Share::kOverwrite}));
  profile.resize(graph.num_operators() + 1);
  return profile;
}

}  // namespace graft::memory
