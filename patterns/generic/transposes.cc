// Transposes next to other transposes, reshapes, stacks and products. Regions are in regions.cc.

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "generic/passes.h"

namespace graft::patterns {
namespace {

// transpose(x) -> x or reshape(x), where only axes of size 1 move
Rule TransposeToReshape() {
  auto transpose = is_a<Transpose>();
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const auto [x, p] = match[transpose];
    if (!p.is_identity() && (!p.KeepsOrder(x.shape()) || !HasSettledShape(x) || IsPerChannel(x))) {
      return Decline("it takes a transpose");
    }
    return Forward(edit, match.root(), Transposed(edit, x, p));
  };
  return Rule("TransposeToReshape", transpose, rewrite, kLocal);
}

// transpose(transpose(x, p), q) -> transpose(x, p∘q)
Rule MergeTransposes() {
  auto x = wildcard();
  auto inner = is_a<Transpose>(x), outer = is_a<Transpose>(inner.shared());
  return Rule(
      "MergeTransposes", outer,
      [=](const Match& match, Edit& edit) {
        const Permutation both = match[inner].permutation.Then(match[outer].permutation);
        return Forward(edit, match.root(), Transposed(edit, match[x], both));
      },
      kLocal);
}

// A reshape to `shape`, and then a transpose by `permutation`.
struct Regrouping {
  Shape shape;
  Permutation permutation;
};

// The axes of `shape` that `p` moves as one, in the order of its result, leaving out sizes of 1.
struct Group {
  int64_t first_axis = 0;
  int64_t size = 1;  // Negative with an unknown factor.
};

std::vector<Group> GroupsOf(const Shape& shape, const Permutation& p) {
  std::vector<Group> groups;
  int64_t next = -1;  // The axis that would continue the last group.
  for (const int64_t axis : p.axes()) {
    if (shape[axis] == 1) continue;
    if (axis != next) groups.push_back({.first_axis = axis});
    groups.back().size *= shape[axis];
    next = axis + 1;
    while (next < shape.rank() && shape[next] == 1) ++next;
  }
  return groups;
}

// Writes reshape(transpose(x: shape, p), target) as transpose(reshape(x)). That works if no axis of
// `target` straddles two groups. kDynamic is -1, so products keep track of the one unknown size.
std::optional<Regrouping> Regroup(const Shape& shape, const Permutation& p, const Shape& target) {
  if (!IsSettledByCount(shape) || !IsSettledByCount(target)) return std::nullopt;
  // Where each axis of the target comes from. Leading sizes of 1 stay in front.
  Dims origins;
  const auto skip_ones = [&](int64_t origin) {
    while (std::ssize(origins) < target.rank() && target[std::ssize(origins)] == 1) {
      origins.push_back(origin);
    }
  };
  skip_ones(-1);
  for (const Group& group : GroupsOf(shape, p)) {
    for (int64_t size = 1; size != group.size; origins.push_back(group.first_axis)) {
      if (std::ssize(origins) == target.rank()) return std::nullopt;
      size *= target[std::ssize(origins)];
    }
    skip_ones(group.first_axis);
  }
  if (std::ssize(origins) != target.rank()) return std::nullopt;
  Dims order = Permutation::Identity(target.rank()).axes();
  std::ranges::sort(order, {}, [&](int64_t axis) { return std::pair(origins[axis], axis); });
  const Permutation back(order);
  return Regrouping{back.Apply(target.dims()), back.Inverse()};
}

// For reshape(transpose(x)).
std::optional<Regrouping> RegroupBelow(const Transpose& first, const Reshape& next) {
  return Regroup(first.input.shape(), first.permutation, next.shape);
}

// For transpose(reshape(x)), which is reshape(transpose(x, p)) for the p that this gives.
std::optional<Permutation> RegroupAbove(const Reshape& first, const Transpose& next) {
  const Permutation& p = next.permutation;
  const auto backwards = Regroup(p.Apply(first.shape.dims()), p.Inverse(), first.input.shape());
  return backwards ? std::optional(backwards->permutation.Inverse()) : std::nullopt;
}

Value Regrouped(Edit& edit, Value x, const Regrouping& how) {
  return Transposed(edit, Reshaped(edit, x, how.shape), how.permutation);
}

// reshape(transpose(x)) -> transpose(reshape(x)), where the transpose gets a lower rank
Rule SinkTransposeBelowReshape() {
  auto x = wildcard();
  auto inner = is_a<Transpose>(x);
  auto outer = is_a<Reshape>(inner);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    if (match.root().type().rank() >= match[x].rank()) return Decline("the rank stays");
    const auto below = RegroupBelow(match[inner], match[outer]);
    if (!below) return Decline("the reshape mixes axes that moved apart");
    return Forward(edit, match.root(), Regrouped(edit, match[x], *below));
  };
  return Rule("SinkTransposeBelowReshape", outer, rewrite, kLocal);
}

// The transpose that does what a reshape does, if that only moves sizes of 1 among the axes.
std::optional<Permutation> AsPermutation(const Reshape& reshape) {
  const Shape &from = reshape.input.shape(), &to = reshape.shape;
  if (from.rank() != to.rank() || !IsSettledByCount(from)) return std::nullopt;
  Dims axes;
  std::array<int, 2> next = {};  // Of the axes whose size is not 1, and of those whose size is.
  for (const int64_t size : to.dims()) {
    int& axis = next[size == 1];
    while (axis < from.rank() && (from[axis] == 1) != (size == 1)) ++axis;
    if (axis == from.rank() || from[axis] != size) return std::nullopt;
    axes.push_back(axis++);
  }
  return Permutation(axes);
}

// reshape(transpose(x)) -> transpose(x), where the reshape only moves sizes of 1
Rule AbsorbReshapeIntoTranspose() {
  auto inner = is_a<Transpose>();
  auto outer = is_a<Reshape>(inner);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const std::optional<Permutation> more = AsPermutation(match[outer]);
    if (!more) return Decline("the reshape does more");
    const auto [x, p] = match[inner];
    return Forward(edit, match.root(), Transposed(edit, x, p.Then(*more)));
  };
  return Rule("AbsorbReshapeIntoTranspose", outer, rewrite, kLocal);
}

// transpose(reshape(transpose(x))) -> transpose(reshape(x)) or reshape(transpose(x))
Rule MergeTransposesAcrossReshape() {
  auto x = wildcard();
  auto first = is_a<Transpose>(x);
  auto middle = is_a<Reshape>(first);
  auto last = is_a<Transpose>(middle);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    if (const auto below = RegroupBelow(match[first], match[middle])) {
      const Permutation both = below->permutation.Then(match[last].permutation);
      return Forward(edit, root, Regrouped(edit, match[x], {below->shape, both}));
    }
    if (const auto above = RegroupAbove(match[middle], match[last])) {
      const Value moved = Transposed(edit, match[x], match[first].permutation.Then(*above));
      return Forward(edit, root, Reshaped(edit, moved, root.type().shape()));
    }
    return Decline("the reshape mixes axes that moved apart");
  };
  return Rule("MergeTransposesAcrossReshape", last, rewrite, kLocal);
}

// reshape(transpose(reshape(x))) -> the same without one reshape, or with a transpose of lower rank
Rule MergeReshapesAcrossTranspose() {
  auto x = wildcard();
  auto first = is_a<Reshape>(x).where("of a known shape", HasSettledShape);
  auto middle = is_a<Transpose>(first);
  auto last = is_a<Reshape>(middle).where("of a known shape", HasSettledShape);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    const Shape inner = match[first].shape, target = match[last].shape;
    const int limit = std::max(inner.rank(), kCommonRank);
    const auto below = RegroupBelow(match[middle], match[last]);
    if (below && target.rank() <= limit)
      return Forward(edit, root, Regrouped(edit, match[x], *below));
    const auto above = RegroupAbove(match[first], match[middle]);
    if (above && above->rank() <= limit) {
      return Forward(edit, root, Reshaped(edit, Transposed(edit, match[x], *above), target));
    }
    const Permutation p = match[middle].permutation;
    Dims sizes;
    for (const Group& group : GroupsOf(inner, p)) sizes.push_back(std::max(group.size, kDynamic));
    const auto least = Regroup(inner, p, sizes);
    if (!least || inner.rank() <= kCommonRank || least->shape.rank() == inner.rank()) {
      return Decline("each of the three is needed");
    }
    return Forward(edit, root, Reshaped(edit, Regrouped(edit, match[x], *least), target));
  };
  return Rule("MergeReshapesAcrossTranspose", last, rewrite, kLocal);
}

// stack([transpose(a, p), transpose(b, p), ...]) -> transpose(stack([a, b, ...]))
Rule SinkTransposesBelowPack() {
  auto stack = is_a<Concat>(variadic(is_a<Transpose>().has_uses(1)));
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    Concat join = match[stack];
    if (!join.stacks || join.inputs.size() < 2 || match.root().type().rank() > kCommonRank) {
      return Decline("it is no stack of a common rank");
    }
    const Permutation p = As<Transpose>(join.inputs[0].node())->permutation;
    for (Value& part : join.inputs) {
      const auto [source, own] = *As<Transpose>(part.node());
      if (own != p) return Decline("the transposes differ");
      part = source;
    }
    Dims axes = p.axes();
    for (int64_t& moved : axes) moved += moved >= join.axis;
    axes.insert(axes.begin() + join.axis, join.axis);
    return edit.Replace(match.root(), Transposed(edit, Build(edit, join), Permutation(axes)));
  };
  return Rule("SinkTransposesBelowPack", stack, rewrite);
}

// matmul(aᵀ, b) -> matmul(a, b, transposes_a), and likewise for b
Rule FoldTransposeIntoMatMul() {
  auto swapped = is_a<Transpose>();
  auto product =
      extract<As<MatMul>>(op_for<MatMul>().commutative()(swapped, wildcard()), "a product");
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const auto [x, p] = match[swapped];
    Dims axes = p.axes();
    if (p.rank() >= 2) std::swap(axes[p.rank() - 1], axes[p.rank() - 2]);
    if (p.rank() < 2 || !Permutation(axes).is_identity()) return Decline("it swaps other axes");
    MatMul op = match[product];
    const bool is_left = op.a == match[swapped.value()];
    (is_left ? op.a : op.b) = x;
    (is_left ? op.transposes_a : op.transposes_b) ^= true;
    return edit.Replace(match.root(), Build(edit, op));
  };
  return Rule("FoldTransposeIntoMatMul", product, rewrite, kLocalRounding);
}

}  // namespace

Pass MoveTransposes() {
  Pass pass = {
      .name = "MoveTransposes",
      .index = 115,
      .description =
          "Moves transposes through whole regions until they cancel, and merges the rest",
      .stages = {Guarded({MergeTransposes()})},
  };
  for (Stage& stage : RegionStages()) pass.stages.push_back(std::move(stage));
  pass.stages.push_back(
      Guarded({TransposeToReshape(), MergeTransposesAcrossReshape(), MergeReshapesAcrossTranspose(),
               SinkTransposeBelowReshape(), AbsorbReshapeIntoTranspose(), SinkTransposesBelowPack(),
               FoldTransposeIntoMatMul()}));
  return pass;
}

}  // namespace graft::patterns
