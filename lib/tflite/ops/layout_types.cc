// Type rules of operators that reshape, reorder, join, cut or pad.

#include <algorithm>
#include <array>

#include "graft/ir/limits.h"
#include "graft/ir/status.h"
#include "lib/eval/numbers.h"
#include "lib/support/strings.h"
#include "lib/tflite/ops/geometry.h"
#include "lib/tflite/ops/operands.h"
#include "lib/tflite/ops/tables.h"

namespace graft::tflite {
namespace {

using eval::ResolveAxis;

// Of SPLIT, SPLIT_V and UNPACK.
constexpr int64_t kMaxParts = 1 << 20;

// The runtime takes the operand if it is a vector of int32, and the option otherwise.
absl::StatusOr<std::optional<MaybeInts>> ReshapeTarget(const OpCall& call) {
  const Type& target = call.type(1);
  const bool may_be_int32 = target.dtype() == DType::kInt32 || target.dtype() == DType::kUnknown;
  if (call.has_operand(1) && may_be_int32 && (target.rank() == 1 || target.rank() == -1)) {
    return ElementsOf(call, 1);
  }
  const std::span<const int64_t> option = call.attr("new_shape").as_ints();
  if (option.size() == 1 && option[0] == 0) return MaybeInts();
  return MaybeInts(option.begin(), option.end());
}

absl::StatusOr<Type> Reshape(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const std::optional<MaybeInts> target, ReshapeTarget(call));
  if (!target) return Copied(call, 0, Shape::Unranked());
  if (target->size() > kMaxRank) return Invalid("a shape has more than ", kMaxRank, " axes");
  if (std::ranges::count(*target, MaybeInt(-1)) > 1) return Invalid("two dimensions are -1");
  Dims dims;
  int64_t known = 1;
  for (const MaybeInt size : *target) {
    GRAFT_ASSIGN_OR_RETURN(dims.emplace_back(), SizeIn(size == -1 ? std::nullopt : size));
    if (dims.back() != kDynamic) known = Times(known, dims.back());
  }
  const Shape& shape = call.type(0).shape();
  const int64_t count = shape.num_elements();
  const int64_t open = std::ranges::count(dims, kDynamic);
  if (count == kDynamic) return Copied(call, 0, dims);
  if (open == 0 || known <= 0 ? known != count : count % known != 0) {
    return Invalid("cannot reshape ", ToString(shape), " to ", ToString(Shape(dims)));
  }
  if (open == 1 && known > 0) {
    std::ranges::replace(dims, kDynamic, count / known);
  } else if (open == 1 && std::ranges::count(*target, MaybeInt(-1)) == 1) {
    // Beside an empty axis, the runtime divides the products of the other axes.
    const auto product = [](const Dims& all) {
      int64_t result = 1;
      for (const int64_t dim : all) result = dim > 0 ? Times(result, dim) : result;
      return result;
    };
    const int64_t whole = product(shape.dims());
    const int64_t part = product(dims);
    if (whole > 0 && part > 0) std::ranges::replace(dims, kDynamic, whole / part);
  }
  return Copied(call, 0, dims);
}

absl::StatusOr<Type> Squeeze(const OpCall& call) {
  const Shape& shape = call.type(0).shape();
  const std::span<const int64_t> listed = call.attr("squeeze_dims").as_ints();
  if (!shape.has_rank() || (listed.empty() && !shape.is_static())) {
    return Copied(call, 0, Shape::Unranked());
  }
  std::vector<bool> goes(shape.rank());
  for (const int64_t entry : listed) {
    GRAFT_ASSIGN_OR_RETURN(const int axis, ResolveAxis(entry, shape.rank()));
    if (shape[axis] != 1 && shape[axis] != kDynamic) {
      return Invalid("cannot squeeze axis ", axis, " of ", ToString(shape));
    }
    goes[axis] = true;
  }
  Dims dims;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (listed.empty() ? shape[axis] != 1 : !goes[axis]) dims.push_back(shape[axis]);
  }
  return Copied(call, 0, dims);
}

absl::StatusOr<Shape> Inserted(const Shape& shape, MaybeInt axis, int64_t size) {
  if (!shape.has_rank()) return shape;
  if (!axis) return OfRank(shape.rank() + 1);
  GRAFT_ASSIGN_OR_RETURN(const int at, ResolveAxis(*axis, shape.rank() + 1));
  Dims dims = shape.dims();
  dims.insert(dims.begin() + at, size);
  return Shape(dims);
}

absl::StatusOr<Shape> Replaced(const Shape& shape, MaybeInt axis, int64_t size) {
  if (!shape.has_rank() || !axis) return OfRank(shape.rank());
  GRAFT_ASSIGN_OR_RETURN(const int at, ResolveAxis(*axis, shape.rank()));
  Dims dims = shape.dims();
  dims[at] = size;
  return Shape(dims);
}

absl::StatusOr<Type> ExpandDims(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const MaybeInt axis, ScalarOf(call, 1));
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, Inserted(call.type(0).shape(), axis, 1));
  return Copied(call, 0, shape);
}

// The shape of operand 0, whose rank may be known only from the operand that has `per_axis`
// elements for each of its axes.
Shape RankedShape(const OpCall& call, int parameters, int64_t per_axis = 1) {
  const int64_t count = call.type(parameters).shape().num_elements();
  if (call.type(0).shape().has_rank() || count == kDynamic) return call.type(0).shape();
  return OfRank(count / per_axis);
}

absl::StatusOr<Type> Transpose(const OpCall& call) {
  const Shape shape = RankedShape(call, 1);
  if (!shape.has_rank()) return Copied(call, 0, shape);
  GRAFT_ASSIGN_OR_RETURN(const MaybeInts order, ElementsOf(call, 1, shape.rank()));
  std::vector<bool> seen(shape.rank());
  Dims dims(shape.rank(), kDynamic);
  for (int i = 0; i < shape.rank(); ++i) {
    if (!order[i]) continue;
    GRAFT_ASSIGN_OR_RETURN(const int axis, ResolveAxis(*order[i], shape.rank()));
    if (seen[axis]) return Invalid("the permutation names axis ", axis, " twice");
    seen[axis] = true;
    dims[i] = shape[axis];
  }
  return Copied(call, 0, dims);
}

absl::Status CheckAllPresent(const OpCall& call) {
  for (int i = 0; i < call.num_operands(); ++i) {
    if (!call.has_operand(i)) return Invalid("operand ", i, " is absent");
  }
  return absl::OkStatus();
}

absl::StatusOr<Type> Concatenation(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckAllPresent(call));
  const int64_t axis = call.attr("axis").as_int();
  // The runtime joins scalars into a vector.
  const auto part = [&](int i) {
    return call.type(i).rank() == 0 ? Shape{1} : call.type(i).shape();
  };
  Shape shape = Shape::Unranked();
  int64_t total = 0;
  for (int i = 0; i < call.num_operands(); ++i) {
    GRAFT_ASSIGN_OR_RETURN(const Shape rest, Replaced(part(i), axis, kDynamic));
    const std::optional<Shape> both = Unify(shape, rest);
    if (!both) {
      return Invalid("cannot join ", ToString(part(0)), " and ", ToString(part(i)), " along axis ",
                     axis);
    }
    shape = *both;
    total = Plus(total, part(i)[axis]);
  }
  GRAFT_ASSIGN_OR_RETURN(shape, Replaced(shape, axis, total));
  GRAFT_ASSIGN_OR_RETURN(Type type, Copied(call, 0, call.num_operands() - 1, shape));
  // Parts of uint8 are rescaled, so the result's quantization is free.
  return type.dtype() == DType::kUInt8 ? Type(DType::kUInt8, shape) : type;
}

absl::StatusOr<Type> Pack(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckAllPresent(call));
  Shape shape = Shape::Unranked();
  for (int i = 0; i < call.num_operands(); ++i) {
    GRAFT_ASSIGN_OR_RETURN(shape, Agree(shape, call.type(i).shape()));
  }
  GRAFT_ASSIGN_OR_RETURN(shape, Inserted(shape, call.attr("axis").as_int(), call.num_operands()));
  return Copied(call, 0, call.num_operands() - 1, shape);
}

absl::StatusOr<int64_t> NumParts(const OpCall& call, std::string_view key) {
  const int64_t count = call.attr(key).as_int();
  if (count < 1 || count > kMaxParts) return Invalid(key, " cannot be ", count);
  return count;
}

absl::StatusOr<Types> Unpack(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const int64_t count, NumParts(call, "num"));
  Shape shape = call.type(0).shape();
  if (shape.has_rank()) {
    GRAFT_ASSIGN_OR_RETURN(const int axis, ResolveAxis(call.attr("axis").as_int(), shape.rank()));
    GRAFT_RETURN_IF_ERROR(Agree(shape[axis], count, "the numbers of parts").status());
    Dims dims = shape.dims();
    dims.erase(dims.begin() + axis);
    shape = dims;
  }
  GRAFT_ASSIGN_OR_RETURN(const Type part, Copied(call, 0, shape));
  return Types(count, part);
}

absl::StatusOr<Types> Split(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const int64_t count, NumParts(call, "num_splits"));
  GRAFT_ASSIGN_OR_RETURN(const MaybeInt axis, ScalarOf(call, 0));
  const Shape& whole = call.type(1).shape();
  GRAFT_ASSIGN_OR_RETURN(const int64_t size, DivideExactly(axis ? whole[*axis] : kDynamic, count));
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, Replaced(whole, axis, size));
  GRAFT_ASSIGN_OR_RETURN(const Type part, Copied(call, 1, shape));
  return Types(count, part);
}

absl::StatusOr<Types> SplitV(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const int64_t count, NumParts(call, "num_splits"));
  GRAFT_ASSIGN_OR_RETURN(const MaybeInts stated, ElementsOf(call, 1, count));
  GRAFT_ASSIGN_OR_RETURN(const MaybeInt axis, ScalarOf(call, 2));
  if (std::ranges::count(stated, MaybeInt(-1)) > 1) return Invalid("two sizes are -1");
  const Shape& whole = call.type(0).shape();
  std::vector<int64_t> sizes;
  int64_t known = 0;
  for (const MaybeInt size : stated) {
    GRAFT_ASSIGN_OR_RETURN(sizes.emplace_back(), SizeIn(size == -1 ? std::nullopt : size));
    known = Plus(known, std::max<int64_t>(sizes.back(), 0));
  }
  if (const int64_t total = axis ? whole[*axis] : kDynamic; total != kDynamic) {
    const int64_t open = std::ranges::count(sizes, kDynamic);
    if (known == kDynamic || known > total || (open == 0 && known != total)) {
      return Invalid("the sizes do not add up to axis ", *axis, " of ", ToString(whole));
    }
    if (open == 1) std::ranges::replace(sizes, kDynamic, total - known);
  }
  Types parts;
  for (const int64_t size : sizes) {
    GRAFT_ASSIGN_OR_RETURN(const Shape shape, Replaced(whole, axis, size));
    GRAFT_ASSIGN_OR_RETURN(parts.emplace_back(), Copied(call, 0, shape));
  }
  return parts;
}

absl::StatusOr<Type> Slice(const OpCall& call) {
  const Shape shape = RankedShape(call, 2);
  if (!shape.has_rank()) return Copied(call, 0, shape);
  GRAFT_ASSIGN_OR_RETURN(const MaybeInts begins, ElementsOf(call, 1, shape.rank()));
  GRAFT_ASSIGN_OR_RETURN(const MaybeInts sizes, ElementsOf(call, 2, shape.rank()));
  Dims dims;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const bool takes_rest = sizes[axis] == -1;
    GRAFT_ASSIGN_OR_RETURN(const int64_t begin, SizeIn(begins[axis]));
    GRAFT_ASSIGN_OR_RETURN(const int64_t size, SizeIn(takes_rest ? std::nullopt : sizes[axis]));
    const bool has_room = shape[axis] != kDynamic && begin != kDynamic;
    if (has_room && std::max<int64_t>(size, 0) > shape[axis] - begin) {
      return Invalid("axis ", axis, " of ", ToString(shape), " ends before the slice of ", size,
                     " from ", begin);
    }
    dims.push_back(takes_rest && has_room ? shape[axis] - begin : size);
  }
  return Copied(call, 0, dims);
}

absl::StatusOr<Type> StridedSlice(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const SlicePlan plan, PlanStridedSlice(call));
  return Copied(call, 0, plan.shape);
}

// `dim` with the two amounts that a padding operand holds for `axis`.
absl::StatusOr<int64_t> Padded(int64_t dim, const MaybeInts& amounts, int64_t axis) {
  GRAFT_ASSIGN_OR_RETURN(const int64_t before, SizeIn(amounts[2 * axis]));
  GRAFT_ASSIGN_OR_RETURN(const int64_t after, SizeIn(amounts[(2 * axis) + 1]));
  return Plus(dim, Plus(before, after));
}

absl::StatusOr<Type> Pad(const OpCall& call) {
  if (call.has_operand(2) && call.type(0).dtype() != DType::kUnknown) {
    GRAFT_RETURN_IF_ERROR(CheckDType(call, 2, {call.type(0).dtype()}));
  }
  const Shape shape = RankedShape(call, 1, 2);
  if (!shape.has_rank()) return Copied(call, 0, shape);
  GRAFT_ASSIGN_OR_RETURN(const MaybeInts amounts, ElementsOf(call, 1, 2 * shape.rank()));
  Dims dims = shape.dims();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    GRAFT_ASSIGN_OR_RETURN(dims[axis], Padded(dims[axis], amounts, axis));
  }
  return Copied(call, 0, dims);
}

// The amounts at the edges may be negative, and then crop.
absl::StatusOr<Type> StablehloPad(const OpCall& call) {
  const std::span<const int64_t> low = call.attr("edge_padding_low").as_ints();
  const std::span<const int64_t> high = call.attr("edge_padding_high").as_ints();
  const std::span<const int64_t> gaps = call.attr("interior_padding").as_ints();
  GRAFT_ASSIGN_OR_RETURN(Dims dims, DimsOf(call, 0, static_cast<int>(gaps.size())));
  if (low.size() != dims.size() || high.size() != dims.size())
    return Invalid("amounts are missing");
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    int64_t& dim = dims[axis];
    if (dim > 0) dim = Plus(dim, Times(dim - 1, gaps[axis]));
    if (dim == kDynamic) continue;
    if (__builtin_add_overflow(dim, low[axis], &dim) ||
        __builtin_add_overflow(dim, high[axis], &dim) || dim < 0) {
      return Invalid("cannot pad by ", low[axis], " and ", high[axis]);
    }
  }
  return Copied(call, 0, 1, dims);
}

absl::StatusOr<Type> Tile(const OpCall& call) {
  const Shape shape = RankedShape(call, 1);
  if (!shape.has_rank()) return Copied(call, 0, shape);
  GRAFT_ASSIGN_OR_RETURN(const MaybeInts multiples, ElementsOf(call, 1, shape.rank()));
  Dims dims = shape.dims();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    GRAFT_ASSIGN_OR_RETURN(const int64_t multiple, SizeIn(multiples[axis]));
    dims[axis] = Times(dims[axis], multiple);
  }
  return Copied(call, 0, dims);
}

absl::StatusOr<Type> BroadcastTo(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Shape target, ShapeIn(call, 1));
  const Shape& shape = call.type(0).shape();
  if (!shape.has_rank() || !target.has_rank()) return Copied(call, 0, target);
  const std::optional<Shape> both = Broadcast(shape, target);
  const std::optional<Shape> result = both ? Unify(*both, target) : std::nullopt;
  if (!result) return Invalid("cannot broadcast ", ToString(shape), " to ", ToString(target));
  return Copied(call, 0, *result);
}

absl::StatusOr<Type> BroadcastArgs(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckIndices(call, 0));
  GRAFT_ASSIGN_OR_RETURN(const Dims a, DimsOf(call, 0, 1));
  GRAFT_ASSIGN_OR_RETURN(const Dims b, DimsOf(call, 1, 1));
  return Copied(call, 0, 1, {std::min(a[0], b[0]) == kDynamic ? kDynamic : std::max(a[0], b[0])});
}

absl::StatusOr<Type> Fill(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(DimsOf(call, 1, 0).status());
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, ShapeIn(call, 0));
  return Copied(call, 1, shape);
}

absl::StatusOr<Type> Reverse(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckIndices(call, 1));
  return Copied(call, 0, call.type(0).shape());
}

absl::StatusOr<int64_t> BlockSize(MaybeInt size) {
  if (size && *size < 1) return Invalid("a block size cannot be ", *size);
  return size.value_or(kDynamic);
}

absl::StatusOr<Type> SpaceToDepth(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(Dims dims, DimsOf(call, 0, 4));
  GRAFT_ASSIGN_OR_RETURN(const int64_t block, BlockSize(call.attr("block_size").as_int()));
  for (const int axis : {1, 2}) {
    GRAFT_ASSIGN_OR_RETURN(dims[axis], DivideExactly(dims[axis], block));
    dims[3] = Times(dims[3], block);
  }
  return Copied(call, 0, dims);
}

absl::StatusOr<Type> DepthToSpace(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(Dims dims, DimsOf(call, 0, 4));
  GRAFT_ASSIGN_OR_RETURN(const int64_t block, BlockSize(call.attr("block_size").as_int()));
  for (const int axis : {1, 2}) {
    GRAFT_ASSIGN_OR_RETURN(dims[3], DivideExactly(dims[3], block));
    dims[axis] = Times(dims[axis], block);
  }
  return Copied(call, 0, dims);
}

template <bool kToBatch>
absl::StatusOr<Type> BetweenSpaceAndBatch(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckMinRank(call, 0, 3));
  const Shape& shape = call.type(0).shape();
  if (!shape.has_rank()) return Copied(call, 0, shape);
  const int spatial = shape.rank() - 2;
  GRAFT_ASSIGN_OR_RETURN(const MaybeInts blocks, ElementsOf(call, 1, spatial));
  GRAFT_ASSIGN_OR_RETURN(const MaybeInts amounts, ElementsOf(call, 2, 2 * spatial));
  Dims dims = shape.dims();
  for (int i = 0; i < spatial; ++i) {
    GRAFT_ASSIGN_OR_RETURN(const int64_t block, BlockSize(blocks[i]));
    GRAFT_ASSIGN_OR_RETURN(const int64_t margin, Padded(0, amounts, i));
    int64_t& dim = dims[i + 1];
    if constexpr (kToBatch) {
      GRAFT_ASSIGN_OR_RETURN(dim, DivideExactly(Plus(dim, margin), block));
      dims[0] = Times(dims[0], block);
    } else {
      GRAFT_ASSIGN_OR_RETURN(dims[0], DivideExactly(dims[0], block));
      const int64_t whole = Times(dim, block);
      if (whole != kDynamic && margin > whole)
        return Invalid("cannot crop ", margin, " of ", whole);
      dim = std::min(whole, margin) == kDynamic ? kDynamic : whole - margin;
    }
  }
  return Copied(call, 0, dims);
}

absl::StatusOr<Type> Resize(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(Dims dims, DimsOf(call, 0, 4));
  GRAFT_ASSIGN_OR_RETURN(const MaybeInts size, ElementsOf(call, 1, 2));
  GRAFT_ASSIGN_OR_RETURN(dims[1], SizeIn(size[0]));
  GRAFT_ASSIGN_OR_RETURN(dims[2], SizeIn(size[1]));
  return Copied(call, 0, dims);
}

absl::StatusOr<Type> Dilate(const OpCall& call) {
  const Shape shape = RankedShape(call, 1);
  if (!shape.has_rank()) return Copied(call, 0, shape);
  GRAFT_ASSIGN_OR_RETURN(const MaybeInts steps, ElementsOf(call, 1, shape.rank()));
  Dims dims = shape.dims();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    GRAFT_ASSIGN_OR_RETURN(const int64_t step, BlockSize(steps[axis]));
    if (dims[axis] > 0) dims[axis] = Plus(Times(dims[axis] - 1, step), 1);
  }
  return Copied(call, 0, dims);
}

absl::StatusOr<Type> OneHot(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckIndices(call, 0));
  GRAFT_ASSIGN_OR_RETURN(const MaybeInt stated, ScalarOf(call, 1));
  GRAFT_ASSIGN_OR_RETURN(const int64_t depth, SizeIn(stated));
  GRAFT_ASSIGN_OR_RETURN(const Shape shape,
                         Inserted(call.type(0).shape(), call.attr("axis").as_int(), depth));
  return Copied(call, 2, 3, shape);
}

constexpr auto kLayoutRules = std::to_array<RuleEntry>({
    {"reshape", Reshape},
    {"squeeze", Squeeze},
    {"expand_dims", ExpandDims},
    {"transpose", Transpose},
    {"concatenation", Concatenation},
    {"pack", Pack},
    {"unpack", Unpack},
    {"split", Split},
    {"split_v", SplitV},
    {"slice", Slice},
    {"strided_slice", StridedSlice},
    {"mirror_pad pad padv2", Pad},
    {"stablehlo_pad", StablehloPad},
    {"tile", Tile},
    {"broadcast_to", BroadcastTo},
    {"broadcast_args", BroadcastArgs},
    {"fill", Fill},
    {"reverse_sequence reverse_v2", Reverse},
    {"space_to_depth", SpaceToDepth},
    {"depth_to_space", DepthToSpace},
    {"space_to_batch_nd", BetweenSpaceAndBatch<true>},
    {"batch_to_space_nd", BetweenSpaceAndBatch<false>},
    {"resize_bilinear resize_nearest_neighbor", Resize},
    {"dilate", Dilate},
    {"one_hot", OneHot},
});

}  // namespace

std::span<const RuleEntry> LayoutRules() { return kLayoutRules; }

}  // namespace graft::tflite
