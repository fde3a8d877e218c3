// Removes operators that do nothing, and merges chains of reshapes, transposes and casts.

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>

#include "relay/passes.h"
#include "relay/support.h"

namespace graft::patterns::relay {
namespace {

// op(x, ...) -> x
Rule RemoveWhere(std::string name, const OpPattern& op,
                 const std::function<bool(Node)>& does_nothing) {
  auto x = wildcard();
  return Rule(std::move(name), op(x, variadic()), [=](const Match& match, Edit& edit) -> Outcome {
    if (match[x].type() != match.root().type() || !does_nothing(match.root())) {
      return Decline("it is not proved to do nothing");
    }
    return edit.Replace(match.root(), match[x]);
  });
}

OpPattern is_transpose() { return is_op({"transpose", "layout_transform"}); }

// Nothing if the rank is unknown.
std::optional<Ints> PermutationOf(Node node) {
  const int rank = node.type().rank();
  if (rank < 0) return std::nullopt;
  Ints axes(node.attr("axes").as_ints().begin(), node.attr("axes").as_ints().end());
  for (const char axis : node.attr("dst_layout").as_string()) {
    axes.push_back(static_cast<int64_t>(node.attr("src_layout").as_string().find(axis)));
  }
  if (axes.empty()) {
    axes.resize(rank);
    std::iota(axes.rbegin(), axes.rend(), 0);
  }
  for (int64_t& axis : axes) axis += axis < 0 ? rank : 0;
  return axes;
}

bool KeepsAxes(Node transpose) {
  const std::optional<Ints> axes = PermutationOf(transpose);
  return axes && std::ranges::is_sorted(*axes);
}

// Whether the node gives its operand's elements in the same order.
bool OnlyReshapes(Node node) {
  if (node.has(Trait::kReshapes)) return true;
  if ((!node.is("transpose") && !node.is("layout_transform")) || !IsUnderstood(node)) return false;
  Ints axes = PermutationOf(node).value_or(Ints{1, 0});
  std::erase_if(axes, [&](int64_t axis) { return node.operand(0).shape()[axis] == 1; });
  return std::ranges::is_sorted(axes);
}

// Whether the number of elements is all it takes to work out the rest of the shape.
bool IsDetermined(const Shape& shape) {
  return shape.has_rank() && std::ranges::count(shape.dims(), kDynamic) <= 1 &&
         std::ranges::count(shape.dims(), 0) == 0;
}

bool KeepsShape(Node reshape) { return IsDetermined(reshape.type().shape()); }

// Of an operator that gives the type that it takes.
bool CopiesAll(Node node) {
  const auto all_are = [](const Attr& list, auto test) {
    return std::ranges::all_of(list.as_list(), test);
  };
  if (node.is("concatenate")) return node.num_operands() == 1 && node.type().rank() > 0;
  if (node.is("nn.pad")) {
    return all_are(node.attr("pad_width"),
                   [](const Attr& pair) { return pair == Attr::Ints({0, 0}); });
  }
  return node.type().shape().is_static() &&
         all_are(node.attr("strides"), [](const Attr& step) { return step.as_int() > 0; });
}

bool KeepsElementType(Node cast) { return cast.type().dtype() != DType::kUnknown; }

bool ClipsNothing(Node clip) {
  const auto range = RangeOf(clip.type().dtype());
  return range && clip.attr("a_min").as_float() == range->first &&
         clip.attr("a_max").as_float() == range->second;
}

// x + 0, x - 0, x * 1, x / 1 -> x
Rule RemoveNeutralOperand() {
  auto x = wildcard();
  return Rule(
      "RemoveNeutralOperand",
      (x + is_constant(0)) | (x - is_constant(0)) | (x * is_constant(1)) | (x / is_constant(1)),
      [=](const Match& match, Edit& edit) -> Outcome {
        if (match[x].rank() < 0 || match[x].type() != match.root().type()) {
          return Decline("the constant may enlarge the other operand");
        }
        return edit.Replace(match.root(), match[x]);
      });
}

// reshape(reshape(x)) -> reshape(x)
Rule MergeReshapes() {
  auto x = wildcard();
  const auto reshape = [](const Pattern& operand) {
    return is_op(Trait::kMovesData)(operand, variadic()).where("a reshape", OnlyReshapes);
  };
  return Rule("MergeReshapes", reshape(reshape(x).shared()),
              [=](const Match& match, Edit& edit) -> Outcome {
                const Shape& shape = match.root().type().shape();
                if (!IsDetermined(shape)) return Decline("too little of the shape is known");
                return edit.Replace(
                    match.root(),
                    edit.Op("reshape", {match[x]}, {{"newshape", Attr::Ints(shape.dims())}}));
              });
}

// transpose(transpose(x, p), q) -> transpose(x, p∘q)
Rule MergeTransposes() {
  auto x = wildcard();
  auto inner = is_transpose()(x);
  return Rule("MergeTransposes", is_transpose()(inner.shared()),
              [=](const Match& match, Edit& edit) -> Outcome {
                const std::optional<Ints> first = PermutationOf(match[inner]);
                std::optional<Ints> both = PermutationOf(match.root());
                if (!first || !both || first->size() != both->size())
                  return Decline("the rank is unknown");
                for (int64_t& axis : *both) axis = (*first)[axis];
                if (std::ranges::is_sorted(*both)) return edit.Replace(match.root(), match[x]);
                return edit.Replace(match.root(),
                                    edit.Op("transpose", {match[x]}, {{"axes", *both}}));
              });
}

// Whether every value of `narrow` is one of `wide`.
bool Holds(DType wide, DType narrow) {
  if (wide == narrow) return wide != DType::kUnknown;
  if (wide == DType::kFloat32 || wide == DType::kFloat64) {
    return BitWidth(narrow) > 0 && 2 * BitWidth(narrow) <= BitWidth(wide);
  }
  const auto inner = RangeOf(narrow);
  const auto outer = RangeOf(wide);
  if (wide == DType::kInt64) return inner.has_value();
  return inner && outer && outer->first <= inner->first && inner->second <= outer->second;
}

// cast(cast(x, wider), t) -> cast(x, t)
Rule MergeCasts() {
  auto x = wildcard();
  auto inner = is_op({"cast", "cast_like"})(x, variadic());
  return Rule("MergeCasts", is_op("cast")(inner.shared()),
              [=](const Match& match, Edit& edit) -> Outcome {
                const DType from = match[x].dtype();
                const DType middle = match[inner].type().dtype();
                const DType to = match.root().type().dtype();
                if (!Holds(middle, from)) return Decline("the first cast may lose values");
                if (IsFloat(middle) && !IsFloat(from) && !IsFloat(to) && !Holds(to, from)) {
                  return Decline("an integer that is out of range wraps, but a float does not");
                }
                return edit.Replace(match.root(), edit.Clone(match.root(), {match[x]}));
              });
}

// dropout(x).0 -> x
Rule RemoveDropoutRule() {
  auto x = wildcard();
  return Rule("RemoveDropout", is_op("nn.dropout")(x),
              [=](const Match& match, Edit& edit) -> Outcome {
                if (match.root().result(1).has_uses()) return Decline("its mask is used");
                return edit.Replace(match.root(), Values{match[x], Value()});
              });
}

// dyn.op(x, constants...) -> op(x) {keys = constants}
Rule MakeStatic(std::string name, const std::string& op, const std::vector<std::string>& keys) {
  auto x = wildcard();
  return Rule(std::move(name), is_op("dyn." + op)(x, variadic(known_constant())),
              [=](const Match& match, Edit& edit) -> Outcome {
                Attrs attrs = match.root().attrs();
                int index = 1;
                for (const std::string& key : keys) {
                  const Tensor& constant = *match.root().operand(index++).constant();
                  const std::optional<Ints> numbers = constant.ToInts();
                  if (!numbers || constant.type().rank() != 1)
                    return Decline("it is not a list of integers");
                  attrs.Set(key, *numbers);
                }
                return edit.Replace(match.root(), edit.Op(op, {match[x]}, attrs));
              });
}

}  // namespace

Pass RemoveDropout() {
  return RelayPass("RemoveDropout", 161, "Removes nn.dropout, which does nothing at inference",
                   {RemoveDropoutRule()});
}

Pass SimplifyExpr() {
  const OpPattern copies =
      is_op({"strided_slice", "tile", "repeat", "broadcast_to", "concatenate", "nn.pad"});
  return RelayPass(
      "SimplifyExpr", 164,
      "Merges and cancels reshapes, transposes and casts, and removes what does nothing",
      {RemoveWhere("RemoveIdentityReshape", is_op(Trait::kReshapes), KeepsShape),
       RemoveWhere("RemoveIdentityTranspose", is_transpose(), KeepsAxes),
       RemoveWhere("RemoveIdentityCopy", copies, CopiesAll),
       RemoveWhere("RemoveIdentityCast", is_op({"cast", "cast_like"}), KeepsElementType),
       RemoveWhere("RemoveIdentityClip", is_op("clip"), ClipsNothing), RemoveNeutralOperand(),
       MergeTransposes(), MergeReshapes(), MergeCasts()});
}

Pass DynamicToStatic() {
  return RelayPass("DynamicToStatic", 166,
                   "Makes dyn.* operators static where their shapes are constant",
                   {MakeStatic("MakeReshapeStatic", "reshape", {"newshape"}),
                    MakeStatic("MakeBroadcastStatic", "broadcast_to", {"shape"}),
                    MakeStatic("MakeSliceStatic", "strided_slice", {"begin", "end", "strides"})});
}

}  // namespace graft::patterns::relay
