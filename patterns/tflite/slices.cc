// Taking tensors apart and putting them together.

#include <algorithm>
#include <optional>
#include <vector>

#include "generic/forward.h"
#include "tflite/builders.h"
#include "tflite/families.h"
#include "tflite/guards.h"
#include "tflite/stage.h"
#include "tflite/syntax.h"

namespace graft::patterns::tfl {
namespace {

// XNNPACK takes no wider CONCATENATION in some releases, and Micro none above 10.
constexpr size_t kMaxConcatenated = 5;
constexpr int kMaxSliceRank = 5;

// x[a][b] -> x[a∘b]
Rule MergeSlices() {
  auto x = wildcard();
  auto inner = slice(x).shared();
  return Rule("MergeSlices", slice(inner), [=](const Match& match, Edit& edit) -> Outcome {
    // Each user of a shared slice would search the larger tensor, and keep it alive.
    const Value between = match[inner];
    for (const Use use : between.uses()) {
      if (!use.user || !WindowOf(use.user)) return Decline("the inner slice would stay");
    }
    Window window = *WindowOf(match[inner]);
    const Window outer = *WindowOf(match.root());
    if (std::ranges::count(window, false, &Range::dropped) != std::ssize(outer)) {
      return Decline("the stated ranks differ");
    }
    auto next = outer.begin();
    for (Range& range : window) {
      if (range.dropped) continue;
      range = {range.begin + next->begin * range.step, next->size,
               next->size == 1 ? 1 : range.step * next->step, next->dropped};
      ++next;
    }
    const bool strided = match[inner].is("tfl.strided_slice") || !match.root().is("tfl.slice");
    return Forward(edit, match.root(), Slice(edit, match[x], window, strided));
  });
}

// x[i][j] -> x[i[j]], along one axis
Rule MergeGathers() {
  auto x = wildcard();
  auto inner = gather(x);
  return Rule("MergeGathers", gather(inner), [=](const Match& match, Edit& edit) -> Outcome {
    const Selection first = *SelectionOf(match[inner]);
    Selection both = *SelectionOf(match.root());
    if (first.axis != both.axis) return Decline("the axes differ");
    if (std::ranges::max(both.indices) >= std::ssize(first.indices)) {
      return Decline("an index is out of range");
    }
    for (int64_t& index : both.indices) index = first.indices[index];
    return ReplaceByClone(edit, match.root(), match.root(), {match[x], Int32s(edit, both.indices)});
  });
}

// gather_nd(x, [[k], [k + 1], ...]) -> x[k:k + n]
Rule GatherNdToSlice() {
  auto x = wildcard();
  auto indices = is_constant().has_rank(2);
  return Rule("GatherNdToSlice",
              is_op("tfl.gather_nd")(x, indices).where("quantized like x", KeepsElements),
              [=](const Match& match, Edit& edit) -> Outcome {
                const auto rows = IntsOf(match[indices]);
                const auto has_gap = [](int64_t a, int64_t b) { return a >= b || b - a != 1; };
                if (!rows || rows->empty() || match[indices].shape()[1] != 1 || rows->front() < 0 ||
                    std::ranges::adjacent_find(*rows, has_gap) != rows->end() ||
                    rows->back() >= match[x].shape()[0] || match[x].rank() > kMaxSliceRank) {
                  return Decline("the indices are not one run");
                }
                Window window = WholeWindow(match[x].shape());
                window[0] = {.begin = rows->front(), .size = std::ssize(*rows)};
                return Forward(edit, match.root(), Slice(edit, match[x], window));
              });
}

// Whether a GATHER repeats each position 2, 4 or 8 times. For these factors and sizes, the float
// and fixed-point arithmetic of RESIZE_NEAREST_NEIGHBOR finds the same positions.
bool Upsamples(Node node) {
  const auto [axis, indices] = *SelectionOf(node);
  const int64_t size = std::ssize(indices), extent = node.operand(0).shape()[axis];
  const int64_t factor = size / extent;
  if ((factor != 2 && factor != 4 && factor != 8) || size != factor * extent) return false;
  for (int64_t i = 0; i < size; ++i) {
    if (indices[i] != i / factor) return false;
  }
  return size <= 4096 && (axis == 1 || axis == 2);
}

// x[:, [0, 0, 1, 1, ...]][:, :, [0, 0, 1, 1, ...]] -> resize_nearest_neighbor(x)
Rule RecognizeUpsampling() {
  auto x = wildcard().has_rank(4).has_dtype({DType::kFloat32, DType::kInt8, DType::kUInt8});
  auto inner = gather(x).where("an upsampling", Upsamples);
  return Rule("RecognizeUpsampling", gather(inner).where("an upsampling", Upsamples),
              [=](const Match& match, Edit& edit) -> Outcome {
                const Selection a = *SelectionOf(match[inner]), b = *SelectionOf(match.root());
                if (a.axis == b.axis) return Decline("both run along one axis");
                Dims size(2);
                size[a.axis - 1] = std::ssize(a.indices);
                size[b.axis - 1] = std::ssize(b.indices);
                return ReplaceByOp(edit, match.root(), "tfl.resize_nearest_neighbor",
                                   {match[x], Int32s(edit, size)});
              });
}

// split_v(x, [n, n, ...]) -> split(x)
Rule SplitVToSplit() {
  auto x = wildcard().has_dtype({DType::kFloat32, DType::kInt8, DType::kUInt8, DType::kInt16});
  auto sizes = is_constant(), axis = is_constant();
  return Rule("SplitVToSplit", is_op("tfl.split_v")(x, sizes, axis),
              [=](const Match& match, Edit& edit) -> Outcome {
                if (SplatOf(match[sizes]).value_or(0) < 1) return Decline("the parts differ");
                std::vector<Type> types;
                for (const Value part : match.root().results()) types.push_back(part.type());
                return edit.Replace(match.root(), edit.Op("tfl.split", {match[axis], match[x]},
                                                          {{"num_splits", types.size()}}, types));
              });
}

// A run of positions along one axis of `whole`.
struct Piece {
  Value whole;
  int64_t axis = 0;
  Range range;
};

std::optional<Piece> PieceOfSlice(Node node, const Window& window) {
  std::optional<Piece> piece;
  for (int axis = 0; axis < std::ssize(window); ++axis) {
    const Range& range = window[axis];
    if (!range.dropped && range.covers(node.operand(0).shape()[axis])) continue;
    if (piece || range.step != 1) return std::nullopt;
    piece = {node.operand(0), axis, range};
  }
  return piece;
}

std::optional<Piece> PieceOf(Value value) {
  const Node node = value.node();
  if (node.has_effects()) return std::nullopt;
  if (const auto window = WindowOf(node)) return PieceOfSlice(node, *window);
  const bool unpacks = node.is("tfl.unpack"), even = node.is("tfl.split");
  if (!unpacks && !even && !node.is("tfl.split_v")) return std::nullopt;
  const Value whole = node.operand(even ? 1 : 0);
  const auto stated =
      unpacks ? Dims{node.attr("axis").as_int()} : IntsOf(node.operand(even ? 0 : 2));
  if (!stated || stated->size() != 1) return std::nullopt;
  const auto axis = NormalizeAxis(stated->front(), whole.rank());
  if (!axis || whole.shape()[*axis] == kDynamic) return std::nullopt;
  Range range = {.size = unpacks ? 1 : value.shape()[*axis], .dropped = unpacks};
  if (unpacks || even) {
    range.begin = value.result_index() * range.size;
  } else {
    for (int i = 0; i < value.result_index(); ++i) range.begin += node.result(i).shape()[*axis];
  }
  return range.size > 0 ? std::optional(Piece{whole, *axis, range}) : std::nullopt;
}

// The one piece that the operands of `join` make up, if they follow each other without a gap.
std::optional<Piece> JoinedPiece(Node join) {
  std::optional<Piece> joined;
  for (const Value part : join.operands()) {
    const auto piece = PieceOf(part);
    if (!piece || IsPerChannel(part) || !SameElements(part.type(), piece->whole.type())) {
      return std::nullopt;
    }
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

// concatenation(split(x)), pack(unpack(x)), and the same of slices -> x, reshape(x) or one slice
Rule RejoinPieces() {
  auto join = is_op({"tfl.concatenation", "tfl.pack"}).where("unclamped", HasNoActivation);
  return Rule("RejoinPieces", join, [](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    const auto piece = JoinedPiece(root);
    const auto axis = NormalizeAxis(root.attr("axis").as_int(), root.type().rank());
    if (!piece || !axis) return Decline("the operands are not one run of one tensor");
    const Value whole = piece->whole;
    if (!SameElements(whole.type(), root.type())) return Decline("the quantization differs");
    if (*axis == piece->axis && piece->range.dropped == root.is("tfl.pack") &&
        whole.rank() <= kMaxSliceRank) {
      Window window = WholeWindow(whole.shape());
      window[*axis] = {.begin = piece->range.begin, .size = piece->range.size};
      return Forward(edit, root, Slice(edit, whole, window));
    }
    // The pieces' index moves between the two axes, which reorders elements unless it passes only
    // sizes of 1. Equal shapes before and after would not prove that.
    for (int64_t i = std::min(*axis, piece->axis); i < std::max(*axis, piece->axis); ++i) {
      if (root.operand(0).shape()[i] != 1) return Decline("the elements change their order");
    }
    if (!piece->range.covers(whole.shape()[piece->axis]) ||
        !IsSettledByCount(root.type().shape())) {
      return Decline("it takes more than one operator");
    }
    return Forward(edit, root, Reshape(edit, whole, root.type().shape()));
  });
}

// concatenation([a, concatenation([b, c])]) -> concatenation([a, b, c])
Rule MergeConcatenations() {
  const auto plain_axis = [](Node node) -> std::optional<int64_t> {
    const auto alike = [&](Value part) { return SameElements(part.type(), node.type()); };
    if (!node.is("tfl.concatenation") || node.operands().size() > kMaxConcatenated ||
        !HasNoActivation(node) || node.has_effects() ||
        !std::ranges::all_of(node.operands(), alike)) {
      return std::nullopt;
    }
    return NormalizeAxis(node.attr("axis").as_int(), node.type().rank());
  };
  return Rule("MergeConcatenations", is_op("tfl.concatenation"),
              [=](const Match& match, Edit& edit) -> Outcome {
                const Node root = match.root();
                const auto axis = plain_axis(root);
                Values parts = root.operands();
                for (auto part = parts.begin(); axis && part != parts.end(); ++part) {
                  if (!part->has_one_use() || plain_axis(part->node()) != axis) continue;
                  const Values inner = part->node().operands();
                  if (parts.size() - 1 + inner.size() > kMaxConcatenated) continue;
                  parts.insert(parts.erase(part), inner.begin(), inner.end());
                  return ReplaceByClone(edit, root, root, parts);
                }
                return Decline("no operand is a concatenation that fits in");
              });
}

}  // namespace

Pass SimplifySlices() {
  return {
      .name = "SimplifySlices",
      .index = 114,
      .description = "Merges slices, gathers and concatenations, and rejoins what was split",
      .stages = {Guarded({MergeSlices(), MergeGathers(), GatherNdToSlice(), RecognizeUpsampling(),
                          SplitVToSplit(), RejoinPieces(), MergeConcatenations()})},
  };
}

}  // namespace graft::patterns::tfl
