// RESHAPE: what can be written as one, and where its shape is kept.

#include <algorithm>
#include <optional>

#include "tflite/families.h"

namespace graft::patterns::tfl {
namespace {

// Whether a slice takes every element, and so only adds or drops axes of size 1.
bool TakesEverything(Node node) {
  const Shape& shape = node.operand(0).shape();
  if (const auto slice = As<Slice>(node)) {
    return std::ranges::equal(slice->ranges, shape.dims(), &Range::covers);
  }
  return shape.is_static() && shape.num_elements() == node.type().shape().num_elements() &&
         SplatOf(node.operand(3)) == 1;
}

// squeeze(x), expand_dims(x), pack([x]), unpack(x) into one part, x[None] -> reshape(x)
Rule ConvertToReshape() {
  auto x = wildcard();
  auto regroup = moves(is_op({"tfl.squeeze", "tfl.expand_dims", "tfl.unpack"}), x) |
                 is_op("tfl.pack")(x).where("quantized like its operand", KeepsElements) |
                 moves(is_op("tfl.strided_slice"), x).where("all of x", TakesEverything);
  return Rule(
      "ConvertToReshape", regroup.where("of a known shape", HasSettledShape),
      [=](const Match& match, Edit& edit) -> Outcome {
        const Node root = match.root();
        if (root.num_results() != 1) return Decline("it has several results");
        return Forward(edit, root, Reshaped(edit, match[x], root.type().shape()));
      },
      kLocal);
}

// Whether `size` is shape(x)[axis] for the one unknown axis of `x`.
bool IsUnknownSizeOf(Value size, Value x) {
  const Node pick = size.node();
  const Ranges ranges = As<Slice>(pick).value_or(Slice()).ranges;
  if (ranges.size() != 1 || ranges[0].size != 1) return false;
  const Node shape = pick.operand(0).node();
  return shape.is("tfl.shape") && shape.operand(0) == x && HasSettledShape(x) &&
         x.shape()[ranges[0].begin] == kDynamic;
}

// The target of reshape(x, pack(...)), where it lists constants, the unknown size of x, and a -1.
std::optional<Shape> SolveTarget(Value x, Node pack) {
  int64_t rest = 1;
  for (const int64_t size : x.shape().dims()) rest *= size == kDynamic ? 1 : size;
  Dims dims;
  int unknown = 0, open = -1;
  for (const Value entry : pack.operands()) {
    const auto size = entry.rank() == 0 ? IntsOf(entry) : std::nullopt;
    if (IsUnknownSizeOf(entry, x)) {
      ++unknown;
    } else if (size == Dims{-1} && open < 0) {
      open = static_cast<int>(dims.size());
    } else if (size && size->front() > 0 && rest % size->front() == 0) {
      rest /= size->front();
    } else {
      return std::nullopt;
    }
    dims.push_back(size ? size->front() : kDynamic);
  }
  if (unknown != 1 || (open < 0 && rest != 1)) return std::nullopt;
  if (open >= 0) dims[open] = rest;
  return Shape(dims);
}

// reshape(x, computed) -> reshape(x, constant), with -1 for the one size that is not known
Rule FixReshapeTarget() {
  auto x = wildcard();
  auto target = is_op().shared();
  return Rule("FixReshapeTarget",
              is_op("tfl.reshape")(x, target).where("quantized like its operand", KeepsElements),
              [=](const Match& match, Edit& edit) -> Outcome {
                std::optional<Shape> shape = match.root().type().shape();
                if (!IsSettledByCount(*shape)) {
                  shape = match[target].is("tfl.pack") ? SolveTarget(match[x], match[target])
                                                       : std::nullopt;
                }
                if (!shape) return Decline("more than one size is unknown");
                if (shape->is_static() && !HasProvedShape(edit, match.root()))
                  return Decline("the stated shape is not proved");
                return Forward(edit, match.root(), Reshaped(edit, match[x], *shape));
              });
}

// reshape(reshape(x), s) -> reshape(x, s), even where nothing is known about s
Rule MergeDynamicReshapes() {
  auto x = wildcard();
  return Rule(
      "MergeDynamicReshapes", moves(is_op("tfl.reshape"), reshape(x).shared()),
      [=](const Match& match, Edit& edit) -> Outcome {
        const Node root = match.root();
        if (HasSettledShape(root)) return Decline("the generic rule covers it");
        // The kernel then fills in a -1 from the operand's other sizes.
        if (std::ranges::count(match[x].shape().dims(), 0) > 0) return Decline("it is empty");
        return ReplaceByClone(edit, root, root, WithOperand(root, 0, match[x]));
      },
      kLocal);
}

// The runtime refuses more entries than this in RESHAPE's options.
constexpr int kMaxNewShapeRank = 8;

// shape(x) -> constant
Rule FoldShapeOf() {
  auto x = wildcard().has_static_shape();
  return Rule("FoldShapeOf", is_op("tfl.shape")(x), [=](const Match& match, Edit& edit) -> Outcome {
    if (!HasProvedShape(edit, match[x])) return Decline("the operand's shape is not proved");
    const Shape shape = match[x].shape();
    const Type type = match.root().type().WithShape({shape.rank()});
    if (!Unify(type, match.root().type())) return Decline("the file states another rank");
    return edit.Replace(match.root(), edit.Constant(Tensor::FromInts(type, shape.dims())));
  });
}

// reshape(x, shape) -> reshape(x) {new_shape}
Rule MoveShapeIntoOptions() {
  auto x = wildcard();
  return Rule("MoveShapeIntoOptions",
              is_op("tfl.reshape")(x, wildcard())
                  .has_static_shape()
                  .where("quantized like its operand", KeepsElements),
              [=](const Match& match, Edit& edit) -> Outcome {
                const Node reshape = match.root();
                if (!HasProvedShape(edit, reshape))
                  return Decline("the result's shape is not proved");
                const Shape shape = reshape.type().shape();
                // In the options, [0] stands for a scalar.
                if (shape.rank() > kMaxNewShapeRank || shape == Shape{0}) {
                  return Decline("the options cannot hold the shape");
                }
                const Attrs options = {{"new_shape", Attr::Ints(shape.dims())}};
                return edit.Replace(reshape,
                                    edit.Clone(reshape, {match[x]}, options, {&reshape.type(), 1}));
              });
}

}  // namespace

Stage ReshapeStage() {
  return ForTflite({ConvertToReshape(), FixReshapeTarget(), MergeDynamicReshapes()});
}

Pass ConvertShapeToConstant() {
  return {.name = "ConvertShapeToConstant",
          .index = 15,
          .description = "Replaces SHAPE of a static tensor by a constant",
          .stages = {{.dialect = "tflite", .rules = {FoldShapeOf()}}}};
}

Pass RemoveUnusedReshapeShape() {
  return {
      .name = "RemoveUnusedReshapeShape",
      .index = 34,
      .description = "Moves RESHAPE's shape operand into the options where the output is static",
      .stages = {{.dialect = "tflite", .rules = {MoveShapeIntoOptions()}}}};
}

}  // namespace graft::patterns::tfl
