// Casts and decompressions, where removing or moving them loses nothing.

#include <algorithm>
#include <vector>

#include "generic/passes.h"
#include "graft/eval/tensors.h"
#include "graft/ir/status.h"

namespace graft::patterns {
namespace {

// cast(cast(x)) -> cast(x), where the type between holds every value of x
Rule MergeCasts() {
  auto inner = is_a<Cast>(), outer = is_a<Cast>(inner.shared());
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const auto [x, between] = match[inner];
    const DType from = x.dtype(), to = match[outer].dtype;
    if (!Holds(between, from)) return Decline("the type between loses values");
    if (IsFloat(between) && !IsFloat(from) && IsInteger(to) && !Holds(to, from)) {
      return Decline("an integer that is out of range wraps, but a float does not");
    }
    return Forward(edit, match.root(), from == to ? x : Build(edit, Cast{x, to}));
  };
  return Rule("MergeCasts", outer, rewrite, kLocal);
}

// cast(x)[i] -> cast(x[i]), where that casts fewer elements
Rule CastAfterGather() {
  auto x = wildcard().has_static_shape();
  auto inner = is_a<Cast>(x).has_uses(1);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    if (root.type().shape().num_elements() >= match[x].shape().num_elements()) {
      return Decline("the gather takes no fewer elements");
    }
    return edit.Replace(root,
                        Build(edit, Cast{MoveAgain(edit, root, match[x]), match[inner].dtype}));
  };
  return Rule("CastAfterGather", op_for<Gather>()(inner).has_static_shape(), rewrite);
}

absl::StatusOr<Tensor> Moved(Node move, Tensor stored) {
  if (const auto transpose = As<Transpose>(move))
    return eval::Transpose(stored, transpose->permutation.axes());
  if (const auto picks = SelectionOf(move)) return Pick(stored, picks->axis, picks->indices);
  if (const auto slice = As<Slice>(move)) {
    for (int axis = 0; axis < std::ssize(slice->ranges); ++axis) {
      const auto [begin, size, step, dropped] = slice->ranges[axis];
      GRAFT_ASSIGN_OR_RETURN(stored, step == 1
                                         ? eval::Slice(stored, axis, begin, begin + size)
                                         : Pick(stored, axis, PositionsOf(slice->ranges[axis])));
    }
  }
  return eval::Reshape(stored, move.type().shape());
}

// move(decompress(c)) -> decompress(move(c)), so that c stays small
Rule MoveCompressedConstant() {
  auto c = is_constant();
  auto expanded = is_op(Trait::kDecompresses | Trait::kElementwise)(c);
  auto move = is_a<Transpose>(expanded).node() | reshape(expanded) | is_a<Slice>(expanded).node() |
              selection(expanded).node();
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const absl::StatusOr<Tensor> moved = Moved(match.root(), match[c].tensor());
    if (!moved.ok()) return Decline("the constant or its scales cannot be moved so");
    // Kernels that scale may round the last few elements in another way.
    return Forward(edit, match.root(), StoredLike(edit, match[expanded], *moved),
                   moved->type().is_quantized() ? Exactness::kRounding : Exactness::kExact);
  };
  return Rule("MoveCompressedConstant", move.has_static_shape(), rewrite, kLocalRounding);
}

}  // namespace

Pass SimplifyConversions() {
  return {
      .name = "SimplifyConversions",
      .index = 120,
      .description = "Removes the casts and changes of quantization that lose nothing",
      .stages = {Guarded({MergeCasts(), CastAfterGather(), MoveCompressedConstant()})},
  };
}

}  // namespace graft::patterns
