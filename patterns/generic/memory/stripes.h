// Computing a run of operators in stripes: each stripe of its results from just the part of its
// operands that it depends on, so that the values in between are never whole.

#ifndef GRAFT_PATTERNS_GENERIC_MEMORY_STRIPES_H_
#define GRAFT_PATTERNS_GENERIC_MEMORY_STRIPES_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "generic/passes.h"
#include "graft/memory/memory.h"

namespace graft::patterns {

enum class Along : uint8_t { kRows, kChannels };

// Positions from `begin` to before `end`.
struct Extent {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  friend bool operator==(const Extent&, const Extent&) = default;
};

// How one operator makes a stripe of its result.
struct Striping {
  static constexpr int64_t kWhole = -1;
  enum Kind : uint8_t { kImpossible, kSameExtent, kWindow, kPad, kLayer };

  Node node;
  Kind kind = kImpossible;
  int64_t axis = 0;        // Of the result.
  Dims operand_axes = {};  // Or kWhole.
  int64_t reach = 1;
  int64_t stride = 1;
  Margin margin = {};
  // For a window: whether it pads at all, and whether a `Pad` can do that for it.
  bool pads = false;
  bool can_pad_apart = false;
  bool rounds = false;
  bool can_overwrite = false;
  int64_t multiplications = 0;
};

// For each operator of the graph, in order.
std::vector<Striping> StripingsOf(const Graph& graph, Along along);

// Operators that follow each other in the graph, and how they are cut.
struct Region {
  Along along = Along::kRows;
  int64_t first = 0;
  int64_t size = 0;
  int64_t stripes = 2;
  // A window that keeps its own padding makes rows that are dropped. A `Pad` before it costs a
  // copy.
  bool pads_apart = false;

  friend auto operator<=>(const Region&, const Region&) = default;
};

// The values that a run of operators cuts, and what each stripe needs of them.
class Flow {
 public:
  struct Line {
    Value value;
    int64_t axis = 0;
    int64_t maker = -1;  // The position of its operator in the run, if it is in it.
    int64_t last_reader = -1;
    bool is_needed_later = false;
  };
  struct Stripe {
    std::vector<Extent> made;    // By line.
    std::vector<Extent> read;    // By operator.
    std::vector<Margin> padded;  // By operator, if it has a `Pad`.
  };

  // Nothing if the operators do not agree on the axes.
  static std::optional<Flow> Of(std::span<const Striping> steps);

  std::span<const Striping> steps() const { return steps_; }
  // The first ones are the results of the operators, in order.
  const std::vector<Line>& lines() const { return lines_; }
  // The line of each operand, or -1 if it is read whole.
  const Dims& LinesOf(size_t step) const { return operands_[step]; }

  // The part that a stripe contributes to a result that is needed later.
  static Extent ShareOf(const Line& line, int64_t stripe, const Region& region);
  // False if the stripe would be empty somewhere.
  bool Trace(int64_t index, const Region& region, Stripe& stripe) const;

 private:
  std::span<const Striping> steps_;
  std::vector<Line> lines_;
  std::vector<Dims> operands_;
};

// Whether its stripes lie one after the other in memory.
bool IsOutermost(const Flow::Line& line);
bool PadsApart(const Striping& step, const Region& region);

// Replaces the regions, which must not overlap.
absl::Status ApplyStripes(Graph& graph, const std::vector<Region>& regions,
                          const RewriteOptions& options);

// A way to cut a graph, with estimates of what comes of it.
struct Cutting {
  std::vector<Region> regions;
  int64_t peak = 0;
  int64_t added_bytes = 0;
  int64_t added_multiplications = 0;
};
// The best ones for a range of peaks.
std::vector<Cutting> FindCuttings(const Graph& graph, const memory::Usage& usage,
                                  int64_t most_multiplications);

int64_t MultiplicationsOf(Node node);

}  // namespace graft::patterns

#endif  // GRAFT_PATTERNS_GENERIC_MEMORY_STRIPES_H_
