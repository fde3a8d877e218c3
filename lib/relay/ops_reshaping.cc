// Operators that keep every element: reshapes, transposes, joins and padding.

#include <algorithm>
#include <numeric>
#include <utility>

#include "graft/eval/tensors.h"
#include "graft/ir/limits.h"
#include "lib/eval/movement.h"
#include "lib/eval/numbers.h"
#include "lib/relay/op_tools.h"

namespace graft::relay {
namespace {

Type Unranked(const OpCall& call) { return call.type(0).WithShape(Shape::Unranked()); }

// Works out `newshape`, in which numbers below 1 are instructions.
class Reshaper {
 public:
  explicit Reshaper(const Shape& from) : from_(from), carried_(from.dims().size()) {}

  absl::StatusOr<Shape> Run(const Ints& codes, bool allow_zero) {
    if (!from_.has_rank() && std::ranges::count(codes, -2) != 0) return Shape::Unranked();
    std::optional<size_t> inferred;
    int64_t stated = 1;
    for (size_t i = 0; i < codes.size(); ++i) {
      const int64_t code = codes[i];
      if (code > 0 || (code == 0 && allow_zero)) {
        dims_.push_back(code);
        stated = DimProduct(stated, code);
        ++next_;
      } else if (code == -1 && !inferred) {
        inferred = dims_.size();
        dims_.push_back(kDynamic);
        ++next_;
      } else if (code == 0) {
        dims_.push_back(Carry());
      } else if (code == -2) {
        while (next_ < from_.rank()) dims_.push_back(Carry());
      } else if (code == -3) {
        const int64_t first = Carry();
        dims_.push_back(DimProduct(first, Carry()));
      } else if (code == -4 && i + 2 < codes.size()) {
        SplitInto(codes[i + 1], codes[i + 2]);
        i += 2;
      } else {
        fits_ = false;
      }
    }
    int64_t rest = from_.has_rank() ? 1 : kDynamic;
    for (int axis = 0; axis < from_.rank(); ++axis) {
      if (!carried_[axis]) rest = DimProduct(rest, from_[axis]);
    }
    if (inferred && rest != kDynamic && stated > 0) dims_[*inferred] = rest / stated;
    Shape shape(dims_);
    if (fits_ && MayEqual(shape.num_elements(), from_.num_elements())) return shape;
    return Invalid(ToString(from_), " cannot be reshaped to ", ToString(Attr(codes)));
  }

 private:
  // The next dimension of the operand, which goes into the result whether it is known or not.
  int64_t Carry() {
    if (next_ < from_.rank()) carried_[next_] = true;
    if (next_ >= from_.rank() && from_.has_rank()) fits_ = false;
    return from_[next_++];
  }

  void SplitInto(int64_t first, int64_t second) {
    const int64_t whole = Carry();
    if (first == 0 || second == 0 || std::min(first, second) < -1 || std::max(first, second) < 0) {
      fits_ = false;
      return;
    }
    const auto other = [&](int64_t part) { return whole == kDynamic ? kDynamic : whole / part; };
    dims_.push_back(first == -1 ? other(second) : first);
    dims_.push_back(second == -1 ? other(first) : second);
  }

  const Shape& from_;
  std::vector<bool> carried_;
  Dims dims_;
  int next_ = 0;
  bool fits_ = true;
};

TypeOr ReshapeTo(const OpCall& call, const Ints& codes) {
  GRAFT_ASSIGN_OR_RETURN(
      Shape shape, Reshaper(call.type(0).shape()).Run(codes, call.attr("allowzero").as_bool()));
  return call.type(0).WithShape(std::move(shape));
}

TypeOr ReshapeType(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Ints codes, RequiredInts(call, "newshape"));
  return ReshapeTo(call, codes);
}

// The shape that operand 1 holds, as far as it is known.
Shape HeldShape(const OpCall& call) {
  const Shape& holder = call.type(1).shape();
  const int64_t rank = holder.rank() == 0 ? 0 : holder[0];
  if (rank == kDynamic || rank > kMaxRank) return Shape::Unranked();
  Dims dims(rank, kDynamic);
  const Tensor* partial = call.operands[1].partial_value;
  const Ints known = partial ? partial->ToInts().value_or(Ints()) : Ints();
  for (size_t i = 0; i < std::min(known.size(), dims.size()); ++i) {
    if (known[i] > 0) dims[i] = known[i];
  }
  return dims;
}

TypeOr DynamicReshapeType(const OpCall& call) {
  const std::optional<Ints> codes = KnownInts(call, 1);
  if (!codes) return call.type(0).WithShape(HeldShape(call));
  return ReshapeTo(call, call.type(1).rank() == 0 ? Ints() : *codes);
}

TypeOr ReshapeLikeType(const OpCall& call) {
  if (call.attr("lhs_begin").as_int() != 0 || call.attr("rhs_begin").as_int() != 0 ||
      !call.attr("lhs_end").is_none() || !call.attr("rhs_end").is_none()) {
    return Unimplemented("reshaping only some axes is not supported");
  }
  return call.type(0).WithShape(call.type(1).shape());
}

TypeOr BatchFlattenType(const OpCall& call) { return ReshapeTo(call, {0, -1}); }

TypeOr SqueezeType(const OpCall& call) {
  const Shape& shape = call.type(0).shape();
  const bool all = call.attr("axis").is_none();
  if (all ? !shape.is_static() : !shape.has_rank()) return Unranked(call);
  GRAFT_ASSIGN_OR_RETURN(const Ints axes, IntsAttr(call, "axis"));
  std::vector<bool> dropped(shape.rank());
  for (const int64_t axis : axes) {
    GRAFT_ASSIGN_OR_RETURN(const int resolved, eval::ResolveAxis(axis, shape.rank()));
    if (!MayEqual(shape[axis], 1))
      return Invalid("axis ", axis, " of ", ToString(shape), " is not 1");
    dropped[resolved] = true;
  }
  Dims dims;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (all ? shape[axis] != 1 : !dropped[axis]) dims.push_back(shape[axis]);
  }
  return call.type(0).WithShape(dims);
}

TypeOr WithAxes(const Type& type, int64_t axis, int64_t count, int64_t size) {
  if (!type.shape().has_rank()) return type;
  GRAFT_ASSIGN_OR_RETURN(const int resolved, eval::ResolveAxis(axis, type.rank() + 1));
  if (count < 0 || count > kMaxRank) return Invalid(count, " axes cannot be added");
  Dims dims = type.shape().dims();
  dims.insert(dims.begin() + resolved, count, size);
  return type.WithShape(dims);
}

TypeOr ExpandDimsType(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(RequiredInts(call, "axis").status());
  return WithAxes(call.type(0), call.attr("axis").as_int(), call.attr("num_newaxis").as_int(), 1);
}

absl::StatusOr<Ints> PermutationOf(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(Ints axes, IntsAttr(call, "axes"));
  const int rank = call.type(0).shape().has_rank() ? call.type(0).rank() : std::ssize(axes);
  Ints reversed(rank);
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  if (axes.empty()) return reversed;
  for (int64_t& axis : axes) axis += axis < 0 ? rank : 0;
  if (rank <= kMaxRank && std::ranges::is_permutation(axes, reversed)) return axes;
  return Invalid(ToString(call.attr("axes")), " does not permute ", rank, " axes");
}

TypeOr TransposeType(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Ints permutation, PermutationOf(call));
  if (permutation.empty()) return call.type(0);
  Dims dims;
  for (const int64_t axis : permutation) dims.push_back(call.type(0).shape()[axis]);
  return call.type(0).WithShape(dims);
}

TensorOr Transpose(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Ints permutation, PermutationOf(call));
  return eval::Transpose(Operand(call, 0), permutation);
}

TypeOr LayoutTransformType(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(Dims dims,
                         Relayout(call.type(0).shape(), call.attr("src_layout").as_string(),
                                  call.attr("dst_layout").as_string()));
  return call.type(0).WithShape(std::move(dims));
}

TensorOr LayoutTransform(const OpCall& call) {
  return Relayout(Operand(call, 0), call.attr("src_layout").as_string(),
                  call.attr("dst_layout").as_string());
}

TypeOr ConcatenateType(const OpCall& call) { return JoinedType(call, call.num_operands()); }

TensorOr Concatenate(const OpCall& call) {
  return eval::Concatenate(Operands(call, 0, call.num_operands()), call.attr("axis").as_int());
}

TypeOr StackType(const OpCall& call) {
  std::optional<Type> part = Type();
  for (int i = 0; part && i < call.num_operands(); ++i) part = Unify(*part, call.type(i));
  if (!part) return Invalid("the parts differ in type");
  return WithAxes(*part, call.attr("axis").as_int(), 1, call.num_operands());
}

TensorOr Stack(const OpCall& call) {
  return eval::Stack(Operands(call, 0, call.num_operands()), call.attr("axis").as_int());
}

absl::StatusOr<std::vector<eval::Padding>> PaddingOf(const OpCall& call) {
  std::vector<eval::Padding> padding;
  for (const Attr& item : call.attr("pad_width").as_list()) {
    const std::span<const int64_t> pair = item.as_ints();
    const auto is_sane = [](int64_t n) { return n > -kMaxElements && n < kMaxElements; };
    if (pair.size() != 2 || !std::ranges::all_of(pair, is_sane)) break;
    padding.push_back({pair[0], pair[1]});
  }
  const int rank = call.type(0).rank();
  if (rank >= 0 && std::ssize(padding) != rank) return Invalid("pad_width needs a pair per axis");
  return padding;
}

TypeOr PadType(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const auto padding, PaddingOf(call));
  Dims dims;
  for (const auto [before, after] : padding) {
    const int64_t dim = call.type(0).shape()[std::ssize(dims)];
    if (dim != kDynamic && dim + before + after < 0)
      return Invalid("it removes more than there is");
    dims.push_back(dim == kDynamic ? kDynamic : dim + before + after);
  }
  return call.type(0).WithShape(dims);
}

TensorOr Pad(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(auto padding, PaddingOf(call));
  Tensor x = Operand(call, 0);
  const std::string_view mode = call.attr("pad_mode").as_string();
  const auto crops = [](eval::Padding pair) { return pair.before < 0 || pair.after < 0; };
  if (std::ranges::any_of(padding, crops)) return Unimplemented("negative padding has no kernel");
  if (mode == "edge") return eval::Pad(x, padding, eval::Border::kEdge);
  if (mode == "reflect") return eval::Pad(x, padding, eval::Border::kReflect);
  if (mode != "constant") return Invalid("there is no pad_mode ", mode);
  // Before TVM 0.8 the value was an attribute.
  const Tensor given =
      call.has_operand(1) ? Operand(call, 1) : Tensor::Scalar(call.attr("pad_value").as_float());
  GRAFT_ASSIGN_OR_RETURN(const Tensor value, eval::Cast(given, x.dtype()));
  return eval::Pad(x, padding, value);
}

TypeOr BroadcastType(const OpCall& call, const Shape& shape) {
  const std::optional<Shape> both = Broadcast(call.type(0).shape(), shape);
  if (both && Unify(*both, shape)) return call.type(0).WithShape(shape);
  return Invalid(ToString(call.type(0).shape()), " does not broadcast to ", ToString(shape));
}

TypeOr BroadcastToType(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Ints dims, RequiredInts(call, "shape"));
  return BroadcastType(call, Shape(dims));
}

TypeOr DynamicBroadcastToType(const OpCall& call) {
  const std::optional<Ints> dims = KnownInts(call, 1);
  return BroadcastType(call, dims ? Shape(*dims) : HeldShape(call));
}

TypeOr BroadcastToLikeType(const OpCall& call) { return BroadcastType(call, call.type(1).shape()); }

TensorOr BroadcastTo(const OpCall& call) {
  return eval::BroadcastTo(Operand(call, 0), call.results[0].shape());
}

}  // namespace

TypeOr JoinedType(const OpCall& call, int count) {
  GRAFT_ASSIGN_OR_RETURN(const DType dtype, CommonDType(call, 0, count));
  std::optional<Shape> common = Shape::Unranked();
  int64_t length = 0;
  int axis = 0;
  for (int i = 0; common && i < count; ++i) {
    const Shape& part = call.type(i).shape();
    length = DimSum(length, part[call.attr("axis").as_int()]);
    if (!part.has_rank()) continue;
    GRAFT_ASSIGN_OR_RETURN(axis, eval::ResolveAxis(call.attr("axis").as_int(), part.rank()));
    Dims others = part.dims();
    others[axis] = kDynamic;
    common = Unify(*common, others);
  }
  if (!common) return Invalid("the parts differ off the axis that joins them");
  if (!common->has_rank()) return Type(dtype, *common);
  Dims dims = common->dims();
  dims[axis] = length;
  return Type(dtype, dims);
}

void AddReshapingOps(Ops& ops) {
  const auto add_reshape = [&](SimpleOp op) {
    op.traits = Trait::kMovesData | Trait::kReshapes;
    MovesShapes(Add(ops, std::move(op)));
  };
  add_reshape({"reshape", 1, ReshapeType, Reshaped, {{"allowzero", false}}});
  add_reshape({"dyn.reshape", 2, DynamicReshapeType, Reshaped, {{"allowzero", false}}});
  add_reshape({"reshape_like", 2, ReshapeLikeType, Reshaped});
  add_reshape({"nn.batch_flatten", 1, BatchFlattenType, Reshaped});
  add_reshape({"squeeze", 1, SqueezeType, Reshaped, {{"axis", Attr()}}});
  add_reshape({"expand_dims", 1, ExpandDimsType, Reshaped, {{"num_newaxis", 1}}});

  constexpr int kAny = OpDef::kAnyNumber;
  constexpr Trait kMoves = Trait::kMovesData;
  Add(ops, {"transpose", 1, TransposeType, Transpose, {}, kMoves});
  Add(ops, {"layout_transform", 1, LayoutTransformType, LayoutTransform, {}, kMoves});
  MovesShapes(Add(ops, {"concatenate", kAny, ConcatenateType, Concatenate, {{"axis", 0}}, kMoves}),
              kAny);
  MovesShapes(Add(ops, {"stack", kAny, StackType, Stack, {{"axis", 0}}, kMoves}), kAny);
  Add(ops, {"nn.pad", 2, PadType, Pad, {{"pad_mode", "constant"}}, kMoves}).min_operands = 1;
  Add(ops, {"broadcast_to", 1, BroadcastToType, BroadcastTo, {{"dtype", ""}}, kMoves});
  Add(ops, {"dyn.broadcast_to", 2, DynamicBroadcastToType, BroadcastTo, {{"dtype", ""}}, kMoves});
  Add(ops, {"broadcast_to_like", 2, BroadcastToLikeType, BroadcastTo, {}, kMoves});
}

}  // namespace graft::relay
