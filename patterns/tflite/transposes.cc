// TRANSPOSE next to other transposes, reshapes, PACK and BATCH_MATMUL. Regions are in regions.cc.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "generic/forward.h"
#include "tflite/builders.h"
#include "tflite/families.h"
#include "tflite/guards.h"
#include "tflite/regions.h"
#include "tflite/stage.h"
#include "tflite/syntax.h"

namespace graft::patterns::tfl {
namespace {

// No rule here makes a TRANSPOSE of a higher rank than this, unless it replaces one.
constexpr int kCommonRank = 4;

// transpose(x) -> x or reshape(x), where only axes of size 1 move
Rule TransposeToReshape() {
  auto x = wildcard();
  return Rule("TransposeToReshape", transpose(x), [=](const Match& match, Edit& edit) -> Outcome {
    const Permutation p = Permutation::Of(match.root());
    const Value simpler = p.KeepsOrder(match[x].shape()) ? Transpose(edit, match[x], p) : Value();
    if (!simpler || (simpler != match[x] && simpler.node().is("tfl.transpose"))) {
      return Decline("it takes a transpose");
    }
    return Forward(edit, match.root(), simpler);
  });
}

// transpose(transpose(x, p), q) -> transpose(x, p∘q)
Rule MergeTransposes() {
  auto x = wildcard();
  auto inner = transpose(x).shared();
  return Rule("MergeTransposes", transpose(inner), [=](const Match& match, Edit& edit) {
    const Permutation both = Permutation::Of(match[inner]).Then(Permutation::Of(match.root()));
    return Forward(edit, match.root(), Transpose(edit, match[x], both));
  });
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
std::optional<Regrouping> RegroupBelow(Node transpose, Node reshape) {
  return Regroup(transpose.operand(0).shape(), Permutation::Of(transpose), reshape.type().shape());
}

// For transpose(reshape(x)), which is reshape(transpose(x, p)) for the p that this gives.
std::optional<Permutation> RegroupAbove(Node reshape, Node transpose) {
  const auto backwards = Regroup(transpose.type().shape(), Permutation::Of(transpose).Inverse(),
                                 reshape.operand(0).shape());
  return backwards ? std::optional(backwards->permutation.Inverse()) : std::nullopt;
}

// reshape(transpose(x)) -> transpose(reshape(x)), where the transpose gets a lower rank
Rule SinkTransposeBelowReshape() {
  auto x = wildcard();
  auto inner = transpose(x);
  return Rule("SinkTransposeBelowReshape", reshape(inner),
              [=](const Match& match, Edit& edit) -> Outcome {
                if (match.root().type().rank() >= match[x].rank()) return Decline("the rank stays");
                const auto regrouped = RegroupBelow(match[inner], match.root());
                if (!regrouped) return Decline("the reshape mixes axes that moved apart");
                const Value flat = Reshape(edit, match[x], regrouped->shape);
                return Forward(edit, match.root(), Transpose(edit, flat, regrouped->permutation));
              });
}

// transpose(reshape(transpose(x))) -> transpose(reshape(x)) or reshape(transpose(x))
Rule MergeTransposesAcrossReshape() {
  auto x = wildcard();
  auto first = transpose(x);
  auto middle = reshape(first);
  return Rule("MergeTransposesAcrossReshape", transpose(middle),
              [=](const Match& match, Edit& edit) -> Outcome {
                const Node last = match.root();
                if (const auto below = RegroupBelow(match[first], match[middle])) {
                  const Permutation both = below->permutation.Then(Permutation::Of(last));
                  const Value regrouped = Reshape(edit, match[x], below->shape);
                  return Forward(edit, last, Transpose(edit, regrouped, both));
                }
                if (const auto above = RegroupAbove(match[middle], last)) {
                  const Permutation both = Permutation::Of(match[first]).Then(*above);
                  const Value moved = Transpose(edit, match[x], both);
                  return Forward(edit, last, Reshape(edit, moved, last.type().shape()));
                }
                return Decline("the reshape mixes axes that moved apart");
              });
}

// reshape(transpose(reshape(x))) -> the same without one reshape, or with a transpose of lower rank
Rule MergeReshapesAcrossTranspose() {
  auto x = wildcard();
  auto first = reshape(x);
  auto middle = transpose(first);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Node last = match.root();
    const Shape &inner = match[first].type().shape(), &target = last.type().shape();
    if (!IsSettledByCount(inner) || !IsSettledByCount(target)) return Decline("it is dynamic");
    const int limit = std::max(inner.rank(), kCommonRank);
    const auto below = RegroupBelow(match[middle], last);
    if (below && target.rank() <= limit) {
      const Value regrouped = Reshape(edit, match[x], below->shape);
      return Forward(edit, last, Transpose(edit, regrouped, below->permutation));
    }
    const auto above = RegroupAbove(match[first], match[middle]);
    if (above && above->rank() <= limit) {
      return Forward(edit, last, Reshape(edit, Transpose(edit, match[x], *above), target));
    }
    const Permutation p = Permutation::Of(match[middle]);
    Dims sizes;
    for (const Group& group : GroupsOf(inner, p)) sizes.push_back(std::max(group.size, kDynamic));
    const auto least = Regroup(inner, p, sizes);
    if (!least || inner.rank() <= kCommonRank || least->shape.rank() == inner.rank()) {
      return Decline("each of the three is needed");
    }
    const Value moved = Transpose(edit, Reshape(edit, match[x], least->shape), least->permutation);
    return Forward(edit, last, Reshape(edit, moved, target));
  };
  return Rule("MergeReshapesAcrossTranspose", reshape(middle), rewrite);
}

// pack([transpose(a, p), transpose(b, p), ...]) -> transpose(pack([a, b, ...]))
Rule SinkTransposesBelowPack() {
  auto parts = variadic(transpose(wildcard()));
  return Rule(
      "SinkTransposesBelowPack", is_op("tfl.pack")(parts),
      [=](const Match& match, Edit& edit) -> Outcome {
        const Node pack = match.root();
        const int rank = pack.type().rank();
        const auto axis = NormalizeAxis(pack.attr("axis").as_int(), rank);
        const Permutation p = Permutation::Of(pack.operand(0).node());
        if (!axis || rank > kCommonRank || rank != p.rank() + 1 || pack.num_operands() < 2) {
          return Decline("the rank does not suit");
        }
        Values sources;
        for (const Value part : match[parts]) {
          if (Permutation::Of(part.node()) != p || !part.has_one_use()) {
            return Decline("the transposes differ, or would stay");
          }
          sources.push_back(part.node().operand(0));
        }
        Dims axes = p.axes();
        for (int64_t& moved : axes) moved += moved >= *axis;
        axes.insert(axes.begin() + *axis, *axis);
        const Permutation wider(axes);
        const Shape shape = wider.Inverse().Apply(pack.type().shape().dims());
        return edit.Replace(pack, Transpose(edit, CloneAs(edit, pack, sources, shape), wider));
      });
}

bool SwapsLastTwoAxes(Node transpose) {
  const Permutation p = Permutation::Of(transpose);
  if (p.rank() < 2) return false;
  Dims axes = p.axes();
  std::swap(axes[p.rank() - 1], axes[p.rank() - 2]);
  return Permutation(axes).is_identity();
}

// batch_matmul(aᵀ, b) -> batch_matmul(a, b, adj_x), and likewise for b
Rule FoldTransposeIntoMatMul() {
  auto x = wildcard().has_dtype(DType::kFloat32), other = wildcard().has_dtype(DType::kFloat32);
  auto swapped = transpose(x).where("a swap of the last two axes", SwapsLastTwoAxes);
  return Rule(
      "FoldTransposeIntoMatMul", is_op("tfl.batch_matmul").commutative()(swapped, other),
      [=](const Match& match, Edit& edit) {
        const Node root = match.root();
        const int side = root.operand(0) == match[swapped].result() ? 0 : 1;
        const char* adjoint = side == 0 ? "adj_x" : "adj_y";
        return ReplaceByClone(edit, root, root, WithOperand(root, side, match[x]),
                              {{adjoint, !root.attr(adjoint).as_bool()}});
      },
      kRounding);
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
               SinkTransposeBelowReshape(), SinkTransposesBelowPack(), FoldTransposeIntoMatMul()}));
  return pass;
}

}  // namespace graft::patterns::tfl
