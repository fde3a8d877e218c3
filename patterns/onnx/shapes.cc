// The 0 of a Reshape, which copies a size, and so can stand for one that is computed.

#include <algorithm>
#include <cstdint>
#include <optional>

#include "graft/patterns/generic.h"
#include "onnx/families.h"

namespace graft::patterns::ox {
namespace {

// A target that turns the sizes `from` into `to`, with 0 for those that stay and -1 for one more.
// The two do not go together unless `may_mix`, as a runtime cannot tell the -1 of an empty tensor.
std::optional<Dims> TargetFor(const Shape& from, const Shape& to, bool may_mix) {
  if (!to.has_rank() || std::ranges::count(to.dims(), 0) > 0) return std::nullopt;
  Dims target = to.dims();
  for (int axis = 0; axis < to.rank(); ++axis) {
    if (to[axis] < 0) target[axis] = to[axis] != kDynamic && to[axis] == from[axis] ? 0 : -1;
  }
  const int64_t open = std::ranges::count(target, -1);
  const bool mixes = open == 1 && std::ranges::count(target, 0) > 0;
  return open <= 1 && (may_mix || !mixes) ? std::optional(target) : std::nullopt;
}

bool HasOpenSize(const Edit& edit, Node reshape) {
  if (!reshape.is("onnx.Reshape")) return false;
  const eval::Fact target = SymbolicFactOf(edit, reshape.operand(1));
  const Tensor known = target.value.value_or(target.partial_value.value_or(Tensor()));
  return std::ranges::count(known.ToDims().value_or(Dims()), -1) > 0;
}

Outcome ReshapeByConstant(Edit& edit, Node root, Value x) {
  const Shape from = SymbolicFactOf(edit, x).type.shape(),
              to = SymbolicFactOf(edit, root).type.shape();
  const std::optional<Dims> target = TargetFor(from, to, HasOpenSize(edit, root));
  if (!target) return Decline("no constant says the same at every size");
  return ReplaceByOp(edit, root, "onnx.Reshape", {x, Int64s(edit, *target)});
}

// reshape(x, [shape(x)[0], 12, 32]) -> reshape(x, [0, 12, 32])
Rule CopySizesInReshape() {
  auto x = wildcard();
  auto computed = wildcard().where("computed", [](Value target) { return !target.is_constant(); });
  return {"CopySizesInReshape", is_op("onnx.Reshape")(x, computed),
          [=](const Match& match, Edit& edit) {
            return ReshapeByConstant(edit, match.root(), match[x]);
          }};
}

// reshape(reshape(x)) -> reshape(x), where several sizes are unknown
Rule MergeReshapesBySizes() {
  auto x = wildcard();
  return {"MergeReshapesBySizes", reshape(reshape(x).shared()),
          [=](const Match& match, Edit& edit) {
            return ReshapeByConstant(edit, match.root(), match[x]);
          }};
}

}  // namespace

Stage ShapeStage() { return ForOnnx({MergeReshapesBySizes(), CopySizesInReshape()}); }

}  // namespace graft::patterns::ox
