// Which operators work in any layout, and staging them in another.

#include <algorithm>
#include <vector>

#include "graft/ir/analysis.h"
#include "graft/meaning/builders.h"
#include "graft/meaning/guards.h"

namespace graft::kit {
namespace {

std::optional<AnyLayout> LayoutByOtherMeans(Node node) {
  if (node.has(Trait::kElementwise | Trait::kPure)) {
    return !node.has_effects() && InferTypes(node).ok() ? ElementwiseLayout(node) : std::nullopt;
  }
  const int rank = node.operand(0).rank();
  if (const auto join = As<Concat>(node); join && !join->stacks)
    return {{join->inputs, node, rank}};
  if (const auto pad = As<Pad>(node)) return {{{pad->input}, node, rank}};
  const auto reduce = As<Reduce>(node);
  if (!reduce || reduce->kind == Reduce::kArgMax) return std::nullopt;
  const bool rounds = reduce->kind <= Reduce::kProduct && !IsInteger(node.type().dtype());
  return {{{reduce->input}, node, rank, reduce->keeps_dims ? Dims() : reduce->axes, rounds}};
}

}  // namespace

std::optional<AnyLayout> LayoutOf(Node node) {
  auto layout = MayMean<AnyLayout>(node) ? As<AnyLayout>(node) : LayoutByOtherMeans(node);
  if (!layout || layout->rank < 2) return std::nullopt;
  for (int i = 0; i < node.num_results(); ++i) {
    if (node.result(i).rank() != layout->rank - std::ssize(layout->dropped)) return std::nullopt;
  }
  return layout;
}

std::optional<AnyLayout> ElementwiseLayout(Node node) {
  AnyLayout layout = {node.operands(), node, node.type().rank()};
  const auto fits = [&](Value operand) {
    return operand.rank() >= 0 && operand.rank() <= layout.rank;
  };
  // One that decompresses stands for a constant.
  if (!std::ranges::all_of(layout.inputs, fits) || StoredConstant(node)) return std::nullopt;
  return layout;
}

Node Relayout(Edit& edit, const AnyLayout& layout) {
  const Node node = layout.like;
  const Permutation& p = layout.permutation;
  if (MayMean<AnyLayout>(node)) return Build(edit, layout).node();
  if (const auto join = As<Concat>(node)) {
    return Build(edit, Concat{layout.inputs, p.PositionOf(join->axis)}).node();
  }
  if (const auto pad = As<Pad>(node)) {
    Margins margins;
    for (const int64_t axis : p.axes()) margins.push_back(pad->margins[axis]);
    return Build(edit, Pad{layout.inputs[0], margins, pad->fill}).node();
  }
  std::optional<Reduce> reduce = As<Reduce>(node);
  if (!reduce) return ClonePermuted(edit, layout, layout.inputs);
  reduce->input = layout.inputs[0];
  for (int64_t& axis : reduce->axes) axis = p.PositionOf(axis);
  std::ranges::sort(reduce->axes);
  return Build(edit, *reduce).node();
}

Node ClonePermuted(Edit& edit, const AnyLayout& layout, ValueSpan operands, const Attrs& changes) {
  const Permutation rest = layout.permutation.Without(layout.dropped);
  std::vector<Type> types;
  for (const Value result : layout.like.results()) types.push_back(rest.Apply(result.type()));
  return edit.Clone(layout.like, operands, changes, types);
}

}  // namespace graft::kit
