// Taking tensors apart and putting them together.

#include <algorithm>
#include <optional>
#include <vector>

#include "generic/passes.h"
#include "graft/eval/tensors.h"
#include "graft/ir/status.h"

namespace graft::patterns {
namespace {

// x[a][b] -> x[a∘b]
Rule MergeSlices() {
  auto inner = is_a<Slice>(), outer = is_a<Slice>(inner.shared());
  return Rule("MergeSlices", outer, [=](const Match& match, Edit& edit) -> Outcome {
    // Each user of a shared slice would search the larger tensor, and keep it alive.
    for (const Use use : match[inner.value()].uses()) {
      if (!As<Slice>(use.user)) return Decline("the inner slice would stay");
    }
    Slice both = match[inner];
    const Ranges more = match[outer].ranges;
    if (std::ranges::count(both.ranges, false, &Range::dropped) != std::ssize(more)) {
      return Decline("the stated ranks differ");
    }
    const Range* next = more.data();
    for (Range& range : both.ranges) {
      if (range.dropped) continue;
      range = {range.begin + next->begin * range.step, next->size,
               next->size == 1 ? 1 : range.step * next->step, next->dropped};
      ++next;
    }
    return Forward(edit, match.root(), Sliced(edit, both));
  });
}

// x[i][j] -> x[i[j]], along one axis
Rule MergeGathers() {
  auto inner = selection(wildcard());
  auto outer = is_a<Gather>(inner);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Gather first = match[inner];
    Gather both = match[outer];
    if (first.axis != both.axis || both.depth != 1) return Decline("the axes differ");
    if (std::ranges::max(both.indices) >= std::ssize(first.indices))
      return Decline("an index is out of range");
    for (int64_t& index : both.indices) index = first.indices[index];
    both.input = first.input;
    return edit.Replace(match.root(), Build(edit, both));
  };
  return Rule("MergeGathers", outer, rewrite, kLocal);
}

// The ranges whose positions a gather lists in their own order, if there are such.
std::optional<Ranges> RangesOf(const Gather& gather) {
  const auto& [x, first_axis, indices, arrangement, depth] = gather;
  const int64_t count = std::ssize(indices) / depth;
  Ranges ranges = WholeRanges(x.shape());
  int64_t block = 1;  // The picks for which the axis at hand stands still.
  for (int64_t d = depth; d-- > 0;) {
    const auto at = [&, &all = indices, width = depth](int64_t pick) {
      return all[(pick * width) + d];
    };
    Range range = {.begin = at(0), .size = 1};
    if (block < count && at(block) > at(0)) range.step = at(block) - at(0);
    while (range.size * block < count &&
           at(range.size * block) == at(0) + (range.size * range.step))
      ++range.size;
    for (int64_t pick = 0; pick < count; ++pick) {
      if (at(pick) != range.begin + (pick / block % range.size * range.step)) return std::nullopt;
    }
    block *= range.size;
    ranges[first_axis + d] = range;
  }
  return block == count ? std::optional(ranges) : std::nullopt;
}

// x[[k, k + s, k + 2s, ...]] -> x[k:n:s] or reshape(x), in any number of axes
Rule GatherNdToSlice() {
  auto gather = is_a<Gather>();
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Gather picks = match[gather];
    const Value x = picks.input;
    std::optional<Ranges> ranges = RangesOf(picks);
    if (!ranges) return Decline("the indices are not evenly spaced");
    if (std::ranges::equal(*ranges, x.shape().dims(), &Range::covers)) {
      return Forward(edit, match.root(), Reshaped(edit, x, match.root().type().shape()));
    }
    int axis = 0;
    for (Range& range : std::span(*ranges).subspan(picks.axis, picks.depth)) {
      range.dropped = axis == picks.arrangement.rank() || range.size != picks.arrangement[axis];
      if (range.dropped && range.size != 1) return Decline("it takes a reshape too");
      axis += !range.dropped;
    }
    if (axis != picks.arrangement.rank()) return Decline("it takes a reshape too");
    return edit.Replace(match.root(), Build(edit, Slice{x, *ranges}));
  };
  return {"GatherNdToSlice", gather, rewrite, kLocal};
}

// A run of positions along one axis of `whole`.
struct Piece {
  Value whole;
  int64_t axis = 0;
  Range range;
};

std::optional<Piece> PieceOfSlice(const Slice& slice) {
  std::optional<Piece> piece;
  for (int axis = 0; axis < std::ssize(slice.ranges); ++axis) {
    const Range& range = slice.ranges[axis];
    if (!range.dropped && range.covers(slice.input.shape()[axis])) continue;
    if (piece || range.step != 1) return std::nullopt;
    piece = {slice.input, axis, range};
  }
  return piece;
}

std::optional<Piece> PieceOf(Value value) {
  const Node node = value.node();
  if (const auto slice = As<Slice>(node)) return PieceOfSlice(*slice);
  const auto split = As<Split>(node);
  if (!split || split->input.shape()[split->axis] == kDynamic) return std::nullopt;
  const auto size_of = [&](int part) {
    return split->unstacks ? 1 : node.result(part).shape()[split->axis];
  };
  Range range = {.size = size_of(value.result_index()), .dropped = split->unstacks};
  if (split->unstacks) range.begin = value.result_index();
  for (int i = 0; !split->unstacks && i < value.result_index(); ++i) range.begin += size_of(i);
  return range.size > 0 ? std::optional(Piece{split->input, split->axis, range}) : std::nullopt;
}

// The one piece that `parts` make up, if they follow each other without a gap.
std::optional<Piece> JoinedPiece(ValueSpan parts) {
  std::optional<Piece> joined;
  for (const Value part : parts) {
    const auto piece = PieceOf(part);
    if (!piece) return std::nullopt;
    if (!joined) {
      joined = piece;
    } else if (piece->whole == joined->whole && piece->axis == joined->axis &&
               piece->range.begin == joined->range.begin + joined->range.size) {
      joined->range.size += piece->range.size;
    } else {
      return std::nullopt;
    }
  }
  return joined;
}

// concat(split(x)), stack(unstack(x)), and the same of slices -> x, reshape(x) or one slice
Rule RejoinPieces() {
  auto part = op_for<Slice>().shared() | is_tuple_get_item(op_for<Split>().shared());
  auto concat = is_a<Concat>(part, variadic());
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    const auto [parts, axis, stacks] = match[concat];
    const auto piece = JoinedPiece(parts);
    if (!piece) return Decline("the operands are not one run of one tensor");
    const Value whole = piece->whole;
    if (axis == piece->axis && piece->range.dropped == stacks) {
      Ranges ranges = WholeRanges(whole.shape());
      ranges[axis] = {.begin = piece->range.begin, .size = piece->range.size};
      return Forward(edit, root, Sliced(edit, {whole, ranges}));
    }
    // The pieces' index moves between the two axes, which reorders elements unless it passes only
    // sizes of 1. Equal shapes before and after would not prove that.
    for (int64_t i = std::min(axis, piece->axis); i < std::max(axis, piece->axis); ++i) {
      if (parts[0].shape()[i] != 1) return Decline("the elements change their order");
    }
    if (!piece->range.covers(whole.shape()[piece->axis]))
      return Decline("it takes more than one operator");
    return Forward(edit, root, Reshaped(edit, whole, root.type().shape()));
  };
  return Rule("RejoinPieces", concat, rewrite);
}

// concat([a, b])[the range of b] -> b
Rule SliceBackToPart() {
  auto concat = is_a<Concat>().shared();
  auto slice = is_a<Slice>(concat);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const auto [parts, axis, stacks] = match[concat];
    const std::optional<Piece> piece = PieceOfSlice(match[slice]);
    if (!piece || piece->axis != axis || piece->range.dropped != stacks)
      return Decline("it cuts along another axis");
    int64_t begin = 0;
    for (const Value part : parts) {
      const int64_t size = stacks ? 1 : part.shape()[axis];
      if (size == kDynamic) break;
      if (begin == piece->range.begin && size == piece->range.size)
        return Forward(edit, match.root(), part);
      begin += size;
    }
    return Decline("it takes no whole part");
  };
  return Rule("SliceBackToPart", slice, rewrite, kLocal);
}

// concat([a, concat([b, c])]) -> concat([a, b, c])
Rule MergeConcatenations() {
  // Runtimes and delegates limit the number of parts.
  constexpr size_t kMostParts = 5;
  auto concat = is_a<Concat>();
  return Rule("MergeConcatenations", concat, [=](const Match& match, Edit& edit) -> Outcome {
    Concat join = match[concat];
    Values& parts = join.inputs;
    for (auto* part = parts.begin();
         !join.stacks && parts.size() <= kMostParts && part != parts.end(); ++part) {
      const auto inner = part->has_one_use() ? As<Concat>(part->node()) : std::nullopt;
      if (!inner || inner->stacks || inner->axis != join.axis) continue;
      if (parts.size() - 1 + inner->inputs.size() > kMostParts) continue;
      parts.insert(parts.erase(part), inner->inputs.begin(), inner->inputs.end());
      return edit.Replace(match.root(), Build(edit, join));
    }
    return Decline("no operand is a concatenation that fits in");
  });
}

}  // namespace

absl::StatusOr<Tensor> Pick(const Tensor& x, int64_t axis, const Dims& positions) {
  std::vector<Tensor> parts;
  for (const int64_t position : positions) {
    GRAFT_ASSIGN_OR_RETURN(parts.emplace_back(), eval::Slice(x, axis, position, position + 1));
  }
  return eval::Concatenate(parts, axis);
}

Dims PositionsOf(const Range& range) {
  Dims positions;
  for (int64_t i = 0; i < range.size; ++i) positions.push_back(range.begin + (i * range.step));
  return positions;
}

Pass SimplifySlices() {
  return {
      .name = "SimplifySlices",
      .index = 114,
      .description = "Merges slices, gathers and concatenations, and rejoins what was split",
      .stages = {Guarded({MergeSlices(), MergeGathers(), GatherNdToSlice(), RejoinPieces(),
                          SliceBackToPart(), MergeConcatenations()})},
  };
}

}  // namespace graft::patterns
