// Reshapes: merged, and moved until they cancel.

#include <algorithm>
#include <optional>
#include <ranges>

#include "generic/passes.h"

namespace graft::patterns {
namespace {

NodePattern reshapes(const Pattern& x) {
  return is_op(Trait::kReshapes)(x, variadic()).where("a plain change of shape", [](Node node) {
    return !node.has_effects() && SameElements(node.operand(0).type(), node.type());
  });
}

// reshape(x) -> x and reshape(reshape(x)) -> x, where the result has the shape of x
Rule RemoveIdentityReshape() {
  auto x = wildcard();
  return Rule(
      "RemoveIdentityReshape", reshapes(x) | reshapes(reshapes(x).shared()),
      [=](const Match& match, Edit& edit) -> Outcome {
        if (match.root().type().shape() != match[x].shape() || !HasSettledShape(match[x]))
          return Decline("the shape changes");
        return Forward(edit, match.root(), match[x]);
      },
      kLocal);
}

// reshape(reshape(x)) -> reshape(x)
Rule MergeReshapes() {
  auto x = wildcard();
  return Rule(
      "MergeReshapes", reshapes(reshapes(x).shared()),
      [=](const Match& match, Edit& edit) -> Outcome {
        const Node root = match.root();
        const Shape& shape = root.type().shape();
        if (!IsSettledByCount(shape)) return Decline("the number of elements does not settle it");
        // On another operand, the operator might take its unknown size from another axis.
        if (!shape.is_static()) return edit.Replace(root, Build(edit, Reshape{match[x], shape}));
        const Node merged = edit.Clone(root, WithOperand(root, 0, match[x]));
        if (!edit.status().ok() || merged.type().shape() != shape) {
          return Decline("the outer shape depends on the inner one");
        }
        return edit.Replace(root, merged);
      },
      kLocal);
}

// The same in the dialect's own form, which also serves where the outer operator names its shape by
// the inner one's.
Rule MergeKnownReshapes() {
  auto x = wildcard();
  auto outer = reshape(reshape(x).shared()).where("of a known shape", HasSettledShape);
  return Rule(
      "MergeKnownReshapes", outer,
      [=](const Match& match, Edit& edit) {
        return edit.Replace(match.root(),
                            Build(edit, Reshape{match[x], match.root().type().shape()}));
      },
      kLocal);
}

constexpr int kMaxOperatorsBetween = 8;

bool IsScalar(Value value) { return value.rank() <= 1 && value.shape().num_elements() == 1; }

// The operand of an elementwise operator whose other operand, if any, is a scalar. Or else null.
Value PointwiseOperand(Node node) {
  if (!node.has(Trait::kElementwise | Trait::kPure) || node.num_operands() > 2) return {};
  const Value a = node.operand(0), b = node.operand(1);
  if (!b || IsScalar(b)) return a;
  return IsScalar(a) ? b : Value();
}

bool DependsOnAxes(Node node) {
  return IsPerChannel(node) || As<Arithmetic>(node).value_or(Arithmetic()).kind == kPrelu;
}

// reshape(f(reshape(x))) -> reshape(f(x)), for a chain f of elementwise operators
Rule MergeReshapesAcrossElementwise() {
  auto last = is_op(Trait::kElementwise | Trait::kPure);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    absl::InlinedVector<Node, kMaxOperatorsBetween> chain;
    Value old = match[last];
    for (Node node = match[last]; !node.has(Trait::kReshapes); node = old.node()) {
      if (!old.has_one_use() || chain.size() == kMaxOperatorsBetween) {
        return Decline("no private chain leads to it from a reshape");
      }
      chain.push_back(node);
      old = PointwiseOperand(node);
    }
    const Node inner = old.node();
    if (!old.has_one_use() || !As<Reshape>(inner) ||
        std::ranges::any_of(chain, &Node::has_effects) ||
        std::ranges::any_of(chain, DependsOnAxes)) {
      return Decline("the first reshape must stay");
    }
    Value value = inner.operand(0);
    const Shape& shape = value.shape();
    if (shape.rank() < 1 || shape.rank() > kCommonRank) {
      return Decline("the rank does not suit");
    }
    for (const Node op : std::views::reverse(chain)) {
      Values operands = op.operands();
      std::ranges::replace(operands, old, value);
      old = op;
      value = CloneAs(edit, op, operands, shape);
    }
    return edit.Replace(match.root(), Reshaped(edit, value, match.root().type().shape()));
  };
  return Rule("MergeReshapesAcrossElementwise",
              reshape(last).where("of a known shape", HasSettledShape), rewrite);
}

// op(reshape(a), reshape(b)) -> reshape(op(a, b))
Rule SinkReshapesBelowBinary() {
  auto a = wildcard().has_static_shape(), b = wildcard();
  auto left = reshape(a).has_static_shape(), right = reshape(b);
  return Rule(
      "SinkReshapesBelowBinary", broadcasting()(left, right),
      [=](const Match& match, Edit& edit) -> Outcome {
        const Node op = match.root();
        const Shape& shape = match[left].type().shape();
        if (match[a].shape() != match[b].shape() || shape != match[right].type().shape() ||
            match[left] == match[right] || !IsSettledByCount(shape) ||
            match[a].rank() > kCommonRank) {
          return Decline("the operands are reshaped differently");
        }
        const Values operands = {op.operand(0).node().operand(0), op.operand(1).node().operand(0)};
        const Value result = CloneAs(edit, op, operands, match[a].shape());
        return edit.Replace(op, Reshaped(edit, result, shape));
      },
      kLocal);
}

// reshape(reduce(x)) -> reduce(x, keeps_dims), and the other way round
Rule AbsorbReshapeIntoReduction() {
  // A quantized mean picks its kernel by `keeps_dims`.
  auto inner = is_a<Reduce>({Reduce::kSum, Reduce::kMean}).is_quantized(false) |
               is_a<Reduce>({Reduce::kMaximum, Reduce::kMinimum});
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    Reduce reduce = match[inner];
    reduce.keeps_dims = !reduce.keeps_dims;
    Dims dims;
    for (int axis = 0; axis < reduce.input.rank(); ++axis) {
      const bool reduced = std::ranges::count(reduce.axes, axis) > 0;
      if (!reduced || reduce.keeps_dims) dims.push_back(reduced ? 1 : reduce.input.shape()[axis]);
    }
    if (dims != match.root().type().shape().dims()) return Decline("it gives another shape");
    return edit.Replace(match.root(), Build(edit, reduce),
                        reduce.kind == Reduce::kMean ? Exactness::kRounding : Exactness::kExact);
  };
  return Rule("AbsorbReshapeIntoReduction",
              reshape(inner).where("of a known shape", HasSettledShape), rewrite, kLocalRounding);
}

Dims BatchOf(Value matrices) {
  const Dims& dims = matrices.shape().dims();
  return {dims.begin(), dims.end() - 2};
}

bool KeepsMatrices(Node reshape) {
  const Shape &from = reshape.operand(0).shape(), &to = reshape.type().shape();
  return from.is_static() && to.is_static() && from.rank() >= 2 && to.rank() >= 2 &&
         from.rank() <= kCommonRank && from[-1] == to[-1] && from[-2] == to[-2];
}

// matmul(reshape(a), reshape(b)) -> reshape(matmul(a, b)), where only batches regroup
Rule SinkReshapesBelowMatMul() {
  auto a = wildcard().has_dtype(DType::kFloat32), b = wildcard().has_dtype(DType::kFloat32);
  auto left = reshape(a).where("keeping the matrices", KeepsMatrices);
  auto right = reshape(b).where("keeping the matrices", KeepsMatrices);
  return Rule(
      "SinkReshapesBelowMatMul", is_a<MatMul>(left, right).has_static_shape(),
      [=](const Match& match, Edit& edit) -> Outcome {
        Dims dims = BatchOf(match[a]);
        if (dims != BatchOf(match[b]) || BatchOf(match[left]) != BatchOf(match[right])) {
          return Decline("the batches are broadcast");
        }
        const Shape& target = match.root().type().shape();
        dims.insert(dims.end(), {target[-2], target[-1]});
        const Node product = CloneAs(edit, match.root(), {match[a], match[b]}, dims);
        return edit.Replace(match.root(), Reshaped(edit, product, target));
      },
      kLocal);
}

}  // namespace

Pass RemoveRedundantReshapes() {
  return {
      .name = "RemoveRedundantReshapes",
      .index = 109,
      .description = "Merges chains of reshapes, and removes those that keep the shape",
      .stages = {{.rules = {RemoveIdentityReshape(), MergeReshapes()},
                  .repeat = Repeat::kUntilStable,
                  .is_lazy = true}},
  };
}

Pass SimplifyReshapes() {
  return {
      .name = "SimplifyReshapes",
      .index = 113,
      .description =
          "Writes changes of shape as one reshape, and drops needless ones and broadcasts",
      // The first rule looks beyond its match, so each commit beside it would have it look again.
      .stages = {Guarded({MergeReshapesAcrossElementwise()}),
                 Guarded({MergeKnownReshapes(), SinkReshapesBelowBinary(),
                          RemoveExplicitBroadcast(), AbsorbReshapeIntoReduction()})},
      .post_hooks = {"RemoveRedundantReshapes"},
  };
}

Pass SimplifyLinearOperators() {
  return {
      .name = "SimplifyLinearOperators",
      .index = 117,
      .description =
          "Writes matrix products in their simplest form, without reshapes and broadcasts",
      .stages = {Guarded({SinkReshapesBelowMatMul(), RemoveBroadcastBeforeMatMul()})},
  };
}

}  // namespace graft::patterns
