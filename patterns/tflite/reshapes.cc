// RESHAPE: what can be written as one, and what can do without one.

#include <algorithm>
#include <optional>
#include <ranges>

#include "generic/forward.h"
#include "tflite/builders.h"
#include "tflite/families.h"
#include "tflite/guards.h"
#include "tflite/stage.h"
#include "tflite/syntax.h"

namespace graft::patterns::tfl {
namespace {

constexpr int kMaxOperatorsBetween = 8;

bool HasSettledShape(Value value) { return IsSettledByCount(value.shape()); }

// Whether a slice takes every element, and so only adds or drops axes of size 1.
bool TakesEverything(Node node) {
  const Shape& shape = node.operand(0).shape();
  if (const auto window = WindowOf(node)) {
    return std::ranges::equal(*window, shape.dims(), &Range::covers);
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
  return Rule("ConvertToReshape", regroup.where("of a known shape", HasSettledShape),
              [=](const Match& match, Edit& edit) -> Outcome {
                const Node root = match.root();
                if (root.num_results() != 1) return Decline("it has several results");
                return Forward(edit, root, Reshape(edit, match[x], root.type().shape()));
              });
}

// Whether `size` is shape(x)[axis] for the one unknown axis of `x`.
bool IsUnknownSizeOf(Value size, Value x) {
  const Node pick = size.node();
  const auto window = WindowOf(pick);
  if (!window || window->size() != 1 || window->front().size != 1) return false;
  const Node shape = pick.operand(0).node();
  return shape.is("tfl.shape") && shape.operand(0) == x && HasSettledShape(x) &&
         x.shape()[window->front().begin] == kDynamic;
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
                return Forward(edit, match.root(), Reshape(edit, match[x], *shape));
              });
}

// reshape(reshape(x), s) -> reshape(x, s), even where nothing is known about s
Rule MergeDynamicReshapes() {
  auto x = wildcard();
  return Rule("MergeDynamicReshapes", reshape(moves(is_op(Trait::kReshapes), x).shared()),
              [=](const Match& match, Edit& edit) -> Outcome {
                const Node root = match.root();
                if (HasSettledShape(root)) return Decline("the generic rule covers it");
                return ReplaceByClone(edit, root, root, WithOperand(root, 0, match[x]));
              });
}

bool IsScalar(Value value) { return value.rank() <= 1 && value.shape().num_elements() == 1; }

// The operand of an elementwise operator whose other operand, if any, is a scalar. Or else null.
Value PointwiseOperand(Node node) {
  if (!node.has(Trait::kElementwise | Trait::kPure) || node.num_operands() > 2) return {};
  const Value a = node.operand(0), b = node.operand(1);
  if (!b || IsScalar(b)) return a;
  return IsScalar(a) ? b : Value();
}

bool DependsOnAxes(Node node) { return IsPerChannel(node) || node.is("tfl.prelu"); }

// reshape(f(reshape(x))) -> reshape(f(x)), for a chain f of elementwise operators
Rule MergeReshapesAcrossElementwise() {
  auto last = is_op(Trait::kElementwise | Trait::kPure);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    absl::InlinedVector<Node, kMaxOperatorsBetween> chain;
    Value old = match[last];
    for (Node node = match[last]; !node.is("tfl.reshape"); node = old.node()) {
      if (!old.has_one_use() || chain.size() == kMaxOperatorsBetween) {
        return Decline("no private chain leads to it from a reshape");
      }
      chain.push_back(node);
      old = PointwiseOperand(node);
    }
    const Node inner = old.node();
    if (!old.has_one_use() || inner.has_effects() || !KeepsElements(inner) ||
        std::ranges::any_of(chain, &Node::has_effects) ||
        std::ranges::any_of(chain, DependsOnAxes)) {
      return Decline("the first reshape must stay");
    }
    Value value = inner.operand(0);
    const Shape& shape = value.shape();
    if (shape.rank() < 1 || shape.rank() > kMaxBroadcastRank) {
      return Decline("the rank does not suit");
    }
    for (const Node op : std::views::reverse(chain)) {
      Values operands = op.operands();
      std::ranges::replace(operands, old, value);
      old = op;
      value = CloneAs(edit, op, operands, shape);
    }
    return edit.Replace(match.root(), Reshape(edit, value, match.root().type().shape()));
  };
  return Rule("MergeReshapesAcrossElementwise",
              reshape(last).where("of a known shape", HasSettledShape), rewrite);
}

NodePattern broadcasting(const Pattern& a, const Pattern& b) {
  return is_op({"tfl.add", "tfl.sub", "tfl.mul", "tfl.div", "tfl.maximum", "tfl.minimum",
                "tfl.squared_difference", "tfl.pow", "tfl.equal", "tfl.not_equal", "tfl.less",
                "tfl.less_equal", "tfl.greater", "tfl.greater_equal", "tfl.logical_and",
                "tfl.logical_or"})
      .commutative()(a, b);
}

// op(reshape(a), reshape(b)) -> reshape(op(a, b))
Rule SinkReshapesBelowBinary() {
  auto a = wildcard().has_static_shape(), b = wildcard();
  auto left = reshape(a).has_static_shape(), right = reshape(b);
  return Rule(
      "SinkReshapesBelowBinary", broadcasting(left, right),
      [=](const Match& match, Edit& edit) -> Outcome {
        const Node op = match.root();
        const Shape& shape = match[left].type().shape();
        if (match[a].shape() != match[b].shape() || shape != match[right].type().shape() ||
            match[left] == match[right] || !IsSettledByCount(shape) ||
            match[a].rank() > kMaxBroadcastRank) {
          return Decline("the operands are reshaped differently");
        }
        const Values operands = {op.operand(0).node().operand(0), op.operand(1).node().operand(0)};
        const Value result = CloneAs(edit, op, operands, match[a].shape());
        return edit.Replace(op, Reshape(edit, result, shape));
      },
      kLocal);
}

// Whether a TILE repeats only axes of size 1, as broadcasting would.
bool OnlyBroadcasts(Node tile) {
  const auto repeats = IntsOf(tile.operand(1));
  const auto is_broadcast = [](int64_t times, int64_t size) { return times == 1 || size == 1; };
  return repeats && std::ranges::equal(*repeats, tile.operand(0).shape().dims(), is_broadcast);
}

// Whether a RESHAPE only adds leading axes of size 1, as broadcasting would.
bool OnlyAddsLeadingOnes(Node node) {
  Dims dims = node.operand(0).shape().dims();
  if (!HasSettledShape(node.operand(0)) || node.type().rank() <= std::ssize(dims)) return false;
  dims.insert(dims.begin(), node.type().rank() - dims.size(), 1);
  return dims == node.type().shape().dims();
}

// op(tile(x), y) -> op(x, y), where the operator broadcasts x just so
Rule RemoveExplicitBroadcast() {
  auto x = wildcard(), y = wildcard();
  auto grown = moves(is_op("tfl.tile"), x).where("a broadcast", OnlyBroadcasts) |
               moves(is_op("tfl.broadcast_to"), x).has_static_shape() |
               reshape(x).where("a broadcast", OnlyAddsLeadingOnes);
  return Rule(
      "RemoveExplicitBroadcast", broadcasting(grown, y),
      [=](const Match& match, Edit& edit) -> Outcome {
        const Node op = match.root();
        const auto shape = Broadcast(match[x].shape(), match[y].shape());
        if (!shape || !shape->has_rank() || match[y] == match[grown].result() ||
            shape != Broadcast(match[grown].type().shape(), match[y].shape())) {
          return Decline("the other operand does not have the full shape");
        }
        const DType dtype = match[x].dtype();
        const bool has_kernel = dtype == DType::kFloat32 || dtype == DType::kInt32 ||
                                dtype == DType::kBool || IsQuantizedByte(match[x]);
        if (!has_kernel || shape->rank() > kMaxBroadcastRank) {
          return Decline("kernels may not broadcast this");
        }
        if (IsQuantizedByte(match[x]) && match[y].shape().num_elements() == 1 &&
            match[y].rank() > match[x].rank()) {
          return Decline("XNNPACK can merge a single number into a table, and lose its rank");
        }
        const int side = op.operand(0) == match[grown].result() ? 0 : 1;
        return ReplaceByClone(edit, op, op, WithOperand(op, side, match[x]));
      },
      kLocal);
}

// reshape(reduce(x)) -> reduce(x, keep_dims), and the other way round
Rule AbsorbReshapeIntoReduction() {
  auto x = wildcard();
  // A quantized MEAN picks its kernel by `keep_dims`.
  auto reduce = is_op({"tfl.mean", "tfl.sum"})(x, is_constant()).is_quantized(false) |
                is_op({"tfl.reduce_max", "tfl.reduce_min"})(x, is_constant());
  return Rule(
      "AbsorbReshapeIntoReduction", reshape(reduce).where("of a known shape", HasSettledShape),
      [=](const Match& match, Edit& edit) -> Outcome {
        const auto axes = ReducedAxes(match[reduce]);
        if (!axes || match[x].rank() < 0) return Decline("the axes are not known");
        const bool keep = !match[reduce].attr("keep_dims").as_bool();
        Dims dims;
        for (int axis = 0; axis < match[x].rank(); ++axis) {
          const bool reduced = std::ranges::count(*axes, axis) > 0;
          if (!reduced || keep) dims.push_back(reduced ? 1 : match[x].shape()[axis]);
        }
        if (dims != match.root().type().shape().dims()) return Decline("it gives another shape");
        ReplaceByClone(edit, match.root(), match[reduce], match[reduce].operands(),
                       {{"keep_dims", keep}});
        return Accept(match[reduce].is("tfl.mean") ? Exactness::kRounding : Exactness::kExact);
      },
      kLocalRounding);
}

}  // namespace

Pass SimplifyReshapes() {
  return {
      .name = "SimplifyReshapes",
      .index = 113,
      .description = "Writes changes of shape as one constant RESHAPE, and drops needless ones",
      .stages = {Guarded({ConvertToReshape(), FixReshapeTarget(), MergeDynamicReshapes(),
                          MergeReshapesAcrossElementwise(), SinkReshapesBelowBinary(),
                          RemoveExplicitBroadcast(), AbsorbReshapeIntoReduction()})},
      .post_hooks = {"RemoveRedundantReshapes"},
  };
}

}  // namespace graft::patterns::tfl
