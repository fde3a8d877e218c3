// Choosing what to cut. Each run of operators near the peak is priced for each number of stripes.
// For each of a range of peaks, the cheapest set of runs that reaches it is then a shortest path.

#include <algorithm>
#include <array>
#include <limits>
#include <set>
#include <utility>

#include "generic/memory/stripes.h"

namespace graft::patterns {
namespace {

constexpr int64_t kLongestRun = 40;
constexpr std::array kStripeCounts = {2, 3, 4, 5, 6, 8, 10};
// In operators traced, which bounds the time on a large graph.
constexpr int64_t kPricingBudget = 30'000'000;

struct Offer {
  Region region;
  int64_t peak = 0;
  int64_t added_bytes = 0;
  int64_t added_multiplications = 0;
};

class Pricer {
 public:
  // `others` are the bytes that stay alive throughout, and that the run has nothing to do with.
  Pricer(const Flow& flow, const memory::Usage& usage, int64_t others)
      : flow_(flow), usage_(usage), others_(others) {
    for (const Flow::Line& line : flow.lines()) {
      rows_.push_back(line.value.shape()[line.axis]);
      row_bytes_.push_back(usage.bytes[line.value.id()] / rows_.back());
      is_view_.push_back(!usage.shares.empty() && IsOutermost(line));
    }
  }

  std::optional<Offer> Price(const Region& region) {
    stripes_.resize(region.stripes);
    for (int64_t s = 0; s < region.stripes; ++s) {
      if (!flow_.Trace(s, region, stripes_[s])) return std::nullopt;
    }
    Offer offer = {region};
    int64_t joined = others_, largest_copy = 0;
    for (size_t i = 0; i < rows_.size(); ++i) {
      const Flow::Line& line = flow_.lines()[i];
      if (line.is_needed_later) joined += rows_[i] * row_bytes_[i];
      if (line.maker < 0 || line.is_needed_later)
        offer.added_bytes += region.stripes * BytesPerMove();
      if (line.maker < 0) continue;
      if (line.is_needed_later && !is_view_[i])
        largest_copy = std::max(largest_copy, rows_[i] * row_bytes_[i]);
      const Striping& step = flow_.steps()[i];
      int64_t rows = -rows_[i];
      for (const Flow::Stripe& stripe : stripes_) rows += stripe.made[i].size();
      offer.added_multiplications += step.multiplications / rows_[i] * rows;
      const int64_t own = usage_.persistent.empty() ? 0 : usage_.persistent[step.node.id()];
      offer.added_bytes +=
          (region.stripes - 1) *
          (step.kind == Striping::kLayer ? std::min(own, 2 * BytesPerMove()) : own);
      if (step.margin != Margin() && step.kind == Striping::kWindow)
        offer.added_bytes += region.stripes * BytesPerMove();
    }
    offer.peak = joined + largest_copy;
    for (int64_t s = 0; s < region.stripes; ++s)
      offer.peak = std::max(offer.peak, PeakOf(s, region));
    return offer;
  }

 private:
  // Of a slice or a pad with its constants. Without any other price, fewer operators still win.
  int64_t BytesPerMove() const { return usage_.persistent.empty() ? 1 : 140; }

  int64_t PeakOf(int64_t s, const Region& region) {
    const Flow::Stripe& stripe = stripes_[s];
    const size_t count = flow_.steps().size();
    int64_t alive = others_;
    held_.assign(rows_.size(), 0);
    for (size_t i = 0; i < rows_.size(); ++i) {
      const Flow::Line& line = flow_.lines()[i];
      if (i < count) {
        if (line.is_needed_later) alive += Flow::ShareOf(line, s, region).begin * row_bytes_[i];
      } else if (is_view_[i] && !line.is_needed_later) {
        const int64_t next = s + 1 < region.stripes ? stripes_[s + 1].made[i].begin : rows_[i];
        alive += (rows_[i] - stripe.made[i].begin) * row_bytes_[i];
        held_[i] = (next - stripe.made[i].begin) * row_bytes_[i];
      } else {
        held_[i] = is_view_[i] ? 0 : stripe.made[i].size() * row_bytes_[i];
        alive += (rows_[i] * row_bytes_[i]) + held_[i];
      }
    }
    int64_t peak = alive;
    for (size_t k = 0; k < count; ++k) {
      const Striping& step = flow_.steps()[k];
      const int64_t made = stripe.made[k].size() * row_bytes_[k];
      int64_t freed = 0, copy = 0;
      for (const int64_t line : flow_.LinesOf(k)) {
        if (line >= 0 && std::cmp_equal(flow_.lines()[line].last_reader, k))
          freed += std::exchange(held_[line], 0);
      }
      if (PadsApart(step, region)) {
        copy = (stripe.read[k].size() + step.reach - 1) * row_bytes_[flow_.LinesOf(k)[0]];
        peak = std::max(peak, alive + copy);
      }
      const bool is_in_place = step.can_overwrite && freed >= made && !usage_.shares.empty();
      peak =
          std::max(peak, copy > 0 ? alive - freed + copy + made : alive + (is_in_place ? 0 : made));
      const Flow::Line& line = flow_.lines()[k];
      const int64_t kept =
          line.is_needed_later ? Flow::ShareOf(line, s, region).size() * row_bytes_[k] : 0;
      held_[k] = line.last_reader >= 0 ? made - kept : 0;
      alive += held_[k] + kept - freed;
    }
    return peak;
  }

  const Flow& flow_;
  const memory::Usage& usage_;
  const int64_t others_;
  // By line.
  std::vector<int64_t> rows_;
  std::vector<int64_t> row_bytes_;
  std::vector<bool> is_view_;
  std::vector<int64_t> held_;
  std::vector<Flow::Stripe> stripes_;
};

class CuttingFinder {
 public:
  CuttingFinder(const Graph& graph, const memory::Usage& usage)
      : usage_(usage),
        profile_(memory::Profile(graph, usage)),
        steps_{StripingsOf(graph, Along::kRows), StripingsOf(graph, Along::kChannels)},
        offers_(steps_[0].size()) {
    floor_ = std::max(profile_[0], std::ranges::max(profile_) / 16);
    profile_.erase(profile_.begin());
    for (size_t i = 0; i < profile_.size(); ++i) {
      if (steps_[0][i].kind == Striping::kImpossible && steps_[1][i].kind == Striping::kImpossible)
        floor_ = std::max(floor_, profile_[i]);
    }
    CountAlive(graph);
    for (int64_t first = 0; first < std::ssize(profile_) && budget_ > 0; ++first) {
      for (const Along along : {Along::kRows, Along::kChannels}) AddOffers(first, along);
    }
  }

  std::vector<Cutting> Find(int64_t most_multiplications) const {
    std::vector<Cutting> cuttings;
    std::set<std::vector<Region>> seen;
    const int64_t highest = profile_.empty() ? 0 : std::ranges::max(profile_);
    for (int64_t peak = highest; peak > floor_;) {
      peak = std::max(floor_, peak - 1 - (peak / 32));
      // The price of a multiplication rises until the budget holds.
      for (double price = 1e-9; price < 1; price *= price < 1e-6 ? 1000 : 4) {
        std::optional<Cutting> cutting = Cheapest(peak, price);
        if (!cutting) return cuttings;
        if (cutting->added_multiplications > most_multiplications) continue;
        if (seen.insert(cutting->regions).second) cuttings.push_back(*std::move(cutting));
        break;
      }
    }
    return cuttings;
  }

 private:
  // The bytes that are alive just before each operator.
  void CountAlive(const Graph& graph) {
    std::vector<bool> is_alive(graph.id_limit());
    int64_t bytes = 0;
    const auto set = [&](Value value, bool alive) {
      if (is_alive[value.id()] != alive)
        bytes += alive ? usage_.bytes[value.id()] : -usage_.bytes[value.id()];
      is_alive[value.id()] = alive;
    };
    for (const Output& output : graph.outputs()) set(output.value, true);
    alive_before_.resize(profile_.size());
    for (size_t i = profile_.size(); i-- > 0;) {
      for (const Value result : steps_[0][i].node.results()) set(result, false);
      for (const Value operand : steps_[0][i].node.operands()) set(operand, true);
      alive_before_[i] = bytes;
    }
  }

  void AddOffers(int64_t first, Along along) {
    const std::span<const Striping> all =
        std::span(steps_[static_cast<size_t>(along)]).subspan(first);
    int64_t highest = 0;
    for (int64_t size = 1; size <= std::min(kLongestRun, std::ssize(all)); ++size) {
      if (all[size - 1].kind == Striping::kImpossible) return;
      highest = std::max(highest, profile_[first + size - 1]);
      const std::optional<Flow> flow = highest > floor_ ? Flow::Of(all.first(size)) : std::nullopt;
      if (!flow) continue;
      int64_t others = alive_before_[first];
      for (const Flow::Line& line : std::span(flow->lines()).subspan(size))
        others -= usage_.bytes[line.value.id()];
      Pricer pricer(*flow, usage_, others);
      const bool has_choice = std::ranges::any_of(flow->steps(), [](const Striping& step) {
        return PadsApart(step, {.pads_apart = true});
      });
      for (int apart = 0; apart <= (has_choice ? 1 : 0); ++apart) {
        int64_t lowest = highest;
        for (const int stripes : kStripeCounts) {
          budget_ -= stripes * size;
          const std::optional<Offer> offer =
              pricer.Price({along, first, size, stripes, apart == 1});
          if (!offer || lowest <= floor_) break;
          if (offer->peak < lowest) lowest = offer->peak, offers_[first].push_back(*offer);
        }
      }
    }
  }

  std::optional<Cutting> Cheapest(int64_t peak, double price) const {
    // From each operator to the end.
    std::vector<double> costs(profile_.size() + 1);
    std::vector<const Offer*> chosen(profile_.size());
    for (size_t i = profile_.size(); i-- > 0;) {
      costs[i] = profile_[i] <= peak ? costs[i + 1] : std::numeric_limits<double>::infinity();
      for (const Offer& offer : offers_[i]) {
        const double cost = costs[i + offer.region.size] + static_cast<double>(offer.added_bytes) +
                            (price * static_cast<double>(offer.added_multiplications));
        if (offer.peak <= peak && cost < costs[i]) costs[i] = cost, chosen[i] = &offer;
      }
    }
    if (costs[0] == std::numeric_limits<double>::infinity()) return std::nullopt;
    Cutting cutting;
    for (size_t i = 0; i < profile_.size();
         i += chosen[i] != nullptr ? chosen[i]->region.size : 1) {
      const Offer* offer = chosen[i];
      cutting.peak = std::max(cutting.peak, offer != nullptr ? offer->peak : profile_[i]);
      if (offer == nullptr) continue;
      cutting.regions.push_back(offer->region);
      cutting.added_bytes += offer->added_bytes,
          cutting.added_multiplications += offer->added_multiplications;
    }
    return cutting;
  }

  const memory::Usage& usage_;
  std::vector<int64_t> profile_;  // By operator.
  const std::array<std::vector<Striping>, 2> steps_;
  std::vector<int64_t> alive_before_;
  // No cut can bring the peak below this.
  int64_t floor_ = 0;
  int64_t budget_ = kPricingBudget;
  std::vector<std::vector<Offer>> offers_;  // By their first operator.
};

}  // namespace

std::vector<Cutting> FindCuttings(const Graph& graph, const memory::Usage& usage,
                                  int64_t most_multiplications) {
  return CuttingFinder(graph, usage).Find(most_multiplications);
}

}  // namespace graft::patterns
