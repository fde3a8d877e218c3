// Sequences that only carry tensors from one operator to the next. Shapes do not pass through them.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "onnx/families.h"

namespace graft::patterns::ox {
namespace {

constexpr int64_t kOpsetOfListOperands = 13;

// The type of a sequence has no shapes, so nothing has checked this yet.
bool FitTogether(const std::vector<Value>& parts, int64_t axis) {
  std::optional<Type> common = Type();
  for (const Value part : parts) {
    Shape shape = part.shape();
    if (shape.has_rank()) {
      const std::optional<int64_t> along = NormalizeAxis(axis, shape.rank());
      if (!along) return false;
      Dims dims = shape.dims();
      dims[*along] = kDynamic;
      shape = dims;
    }
    common = Unify(*common, part.type().WithShape(shape));
    if (!common) return false;
  }
  return !parts.empty();
}

// ConcatFromSequence(SequenceConstruct(parts)) -> Concat(parts)
Rule JoinWithoutSequence() {
  auto parts = variadic();
  auto join = is_op("onnx.ConcatFromSequence")(is_op("onnx.SequenceConstruct")(parts).shared());
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    if (root.attr("new_axis").as_bool()) return Decline("it takes an operator for each part");
    if (!FitTogether(match[parts], root.attr("axis").as_int()))
      return Decline("the parts do not fit together");
    return ReplaceByOp(edit, root, "onnx.Concat", match[parts], {{"axis", root.attr("axis")}});
  };
  return {"JoinWithoutSequence", join, rewrite, kLocal};
}

// Of a SequenceAt, from the front.
std::optional<int64_t> PositionOf(Node pick, size_t count) {
  const std::optional<Dims> position = IntsOf(pick.operand(1));
  if (!pick.is("onnx.SequenceAt") || !position || position->size() != 1) return std::nullopt;
  return NormalizeAxis(position->front(), static_cast<int>(count));
}

// SequenceAt(SequenceConstruct(parts), i) -> parts[i]
Rule PickWithoutSequence() {
  auto parts = variadic();
  auto pick =
      is_op("onnx.SequenceAt")(is_op("onnx.SequenceConstruct")(parts).shared(), is_constant());
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const std::vector<Value> all = match[parts];
    const auto index = PositionOf(match.root(), all.size());
    return index ? Forward(edit, match.root(), all[*index]) : Decline("there is no such position");
  };
  return {"PickWithoutSequence", pick, rewrite, kLocal};
}

// Those that a SplitToSequence makes. Nothing if they are unknown, or more than `most`.
std::optional<Dims> SizesOfParts(Node split, int64_t most) {
  const Value given = split.operand(1);
  const Shape& shape = split.operand(0).shape();
  const std::optional<int64_t> axis = NormalizeAxis(split.attr("axis").as_int(), shape.rank());
  std::optional<Dims> sizes = given ? IntsOf(given) : Dims{1};
  if (!axis || !sizes || shape[*axis] < 1) return std::nullopt;
  const int64_t whole = shape[*axis];
  if (!given || given.rank() == 0) {
    const int64_t each = sizes->front();
    if (each < 1 || whole / each > most) return std::nullopt;
    sizes = Dims(whole / each, each);
    if (whole % each != 0) sizes->push_back(whole % each);
  }
  int64_t left = whole;
  for (const int64_t size : *sizes) left = size >= 0 && size <= left ? left - size : -1;
  return left == 0 && std::ssize(*sizes) <= most ? sizes : std::nullopt;
}

// An operator whose list was an attribute of that name, before it became an operand.
Node WithList(Edit& edit, std::string_view op, Value x, std::string_view name, const Dims& list,
              Attrs attrs = {}) {
  if (onnx::OpsetOf(edit.graph()) >= kOpsetOfListOperands)
    return edit.Op(op, {x, Int64s(edit, list)}, attrs);
  attrs.Set(name, Attr::Ints(list));
  return edit.Op(op, {x}, attrs);
}

// SequenceAt(SplitToSequence(x), i) -> Split(x)[i], for all the users of the sequence at once
Rule SplitWithoutSequence() {
  constexpr int64_t kMostPartsPerUser = 4;
  auto x = wildcard();
  auto split = is_op("onnx.SplitToSequence")(x, maybe(is_constant())).shared();
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Node old = match[split];
    std::vector<Node> picks;
    for (const Use use : old.result().uses()) {
      picks.push_back(use.user);
      if (picks.front() != match.root()) return Decline("its first user decides");
    }
    const std::optional<Dims> sizes = SizesOfParts(old, kMostPartsPerUser * std::ssize(picks));
    if (!sizes) return Decline("the parts are unknown, or too few of them are used");
    const Attr axis = old.attr("axis").as_int();
    const bool unstacks = old.attr("keepdims") == Attr(0) && old.operand(1).rank() != 1;
    if (unstacks && old.operand(1)) return Decline("runtimes differ on whether the axis stays");
    const Node parts = WithList(edit, "onnx.Split", match[x], "split", *sizes, {{"axis", axis}});
    for (const Node pick : picks) {
      const std::optional<int64_t> position = PositionOf(pick, sizes->size());
      if (!position) return Decline("a user does not take a known part");
      Value part = parts.result(static_cast<int>(*position));
      if (unstacks) part = WithList(edit, "onnx.Squeeze", part, "axes", {axis.as_int()});
      edit.Replace(pick.result(), part);
    }
    return Accept();
  };
  return {"SplitWithoutSequence", is_op("onnx.SequenceAt")(split, is_constant()), rewrite};
}

}  // namespace

Stage SequenceStage() {
  return ForOnnx({JoinWithoutSequence(), PickWithoutSequence(), SplitWithoutSequence()});
}

}  // namespace graft::patterns::ox
