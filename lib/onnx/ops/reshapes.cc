// Shapes as values, and operators that only regroup, reorder or repeat elements.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "graft/eval/facts.h"
#include "graft/ir/limits.h"
#include "graft/ir/status.h"
#include "lib/eval/movement.h"
#include "lib/eval/numbers.h"
#include "lib/onnx/ops/operands.h"
#include "lib/onnx/ops/readings.h"
#include "lib/onnx/ops/table.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

constexpr Trait kRegroups = Trait::kReshapes | Trait::kMovesData;

// The sizes that Shape gives.
Dims ListedSizes(const OpCall& call) {
  const Dims& dims = ShapeOf(call).dims();
  const auto position = [&](const Attr& attr, int64_t otherwise) {
    const int64_t given = attr.is_none() ? otherwise : attr.as_int(), rank = std::ssize(dims);
    return dims.begin() + std::clamp<int64_t>(given < 0 ? given + rank : given, 0, rank);
  };
  const auto* first = position(call.attr("start"), 0);
  return {first, std::max(first, position(call.attr("end"), kMaxRank))};
}

absl::StatusOr<Type> InferShapeOf(const OpCall& call) {
  return Type(DType::kInt64, {ShapeOf(call).has_rank() ? std::ssize(ListedSizes(call)) : kDynamic});
}

int64_t ElementFrom(int64_t size) { return size < 0 ? eval::MarkOfSize(size) : size; }

absl::StatusOr<Tensor> RunShapeOf(const OpCall& call) {
  Dims sizes = ListedSizes(call);
  std::ranges::transform(sizes, sizes.begin(), ElementFrom);
  return Tensor::FromInts(call.results[0], sizes);
}

// A symbol stays one if all other sizes are 1.
int64_t ProductOf(std::span<const int64_t> sizes) {
  Dims others;
  std::ranges::remove_copy(sizes, std::back_inserter(others), 1);
  return others.size() == 1 ? others[0] : Shape(others).num_elements();
}

absl::StatusOr<Tensor> RunSize(const OpCall& call) {
  return Tensor::Scalar(
      ElementFrom(ShapeOf(call).has_rank() ? ProductOf(ShapeOf(call).dims()) : kDynamic));
}

// What is left of `from` once the sizes of `to`, but for that at `open`, are divided out.
absl::StatusOr<int64_t> Remainder(Dims from, const Dims& to, int64_t open) {
  Dims known;
  for (int64_t axis = 0; axis < std::ssize(to); ++axis) {
    if (axis == open) continue;
    auto* same = to[axis] < kDynamic ? std::ranges::find(from, to[axis]) : from.end();
    if (to[axis] < 0 && same == from.end()) return kDynamic;
    if (to[axis] < 0) *same = 1;
    if (to[axis] >= 0) known.push_back(to[axis]);
  }
  Dims left, fixed;
  for (const int64_t size : from) (size < 0 ? left : fixed).push_back(size);
  const int64_t have = Shape(fixed).num_elements(), need = Shape(known).num_elements();
  if (!left.empty()) return left.size() == 1 && have == need && need > 0 ? left[0] : kDynamic;
  if (need <= 0 || have < 0 || have % need != 0)
    return Invalid("the number of elements does not fit the new shape");
  return have / need;
}

absl::StatusOr<Type> InferReshape(const OpCall& call) {
  const std::optional<Dims> target = MarksOf(call, 1);
  if (!target) return Shaped(call, Shape::Unranked());
  const Shape& shape = ShapeOf(call);
  Dims from = shape.dims(), dims, divisors;
  for (int axis = 0; axis < std::ssize(*target); ++axis) {
    const int64_t wish = (*target)[axis];
    const bool copies = wish == 0 && !call.attr("allowzero").as_bool();
    if ((wish < -1 && !eval::IsMark(wish)) || (copies && shape.has_rank() && axis >= shape.rank()))
      return Invalid("its target cannot have ", wish, " at axis ", axis);
    dims.push_back(copies ? shape[axis] : SizeFrom(wish));
    // A size that is copied cancels, even if nothing is known of it.
    divisors.push_back(copies && shape[axis] < 0 ? 1 : dims.back());
    if (copies && shape.has_rank() && shape[axis] < 0) from[axis] = 1;
  }
  if (std::ranges::count(*target, -1) > 1) return Invalid("its target has more than one -1");
  int64_t open = std::ranges::find(*target, -1) - target->begin();
  const auto is_unknown = [](int64_t size) { return size < 0; };
  if (open == std::ssize(dims) && shape.num_elements() > 0)
    open = std::ranges::find_if(dims, is_unknown) - dims.begin();
  if (open < std::ssize(dims) && shape.has_rank()) {
    GRAFT_ASSIGN_OR_RETURN(const int64_t size, Remainder(from, divisors, open));
    if (size != kDynamic) dims[open] = size;
  }
  if (shape.is_static() && Shape(dims).is_static() &&
      shape.num_elements() != Shape(dims).num_elements())
    return Invalid("cannot reshape ", ToString(shape), " to ", ToString(Shape(dims)));
  return Shaped(call, dims);
}

absl::StatusOr<Type> InferFlatten(const OpCall& call) {
  const Shape& shape = ShapeOf(call);
  int64_t axis = call.attr("axis").as_int();
  if (!shape.has_rank()) return Shaped(call, AnySizes(2));
  if (axis < 0) axis += shape.rank();
  if (axis < 0 || axis > shape.rank())
    return Invalid("there is no axis ", call.attr("axis").as_int());
  const std::span<const int64_t> dims = shape.dims();
  return Shaped(call, {ProductOf(dims.first(axis)), ProductOf(dims.subspan(axis))});
}

absl::StatusOr<Type> InferSqueeze(const OpCall& call) {
  const Shape& shape = ShapeOf(call);
  const IntList list = ListOf(call, 1, "axes");
  // Runtimes differ on an empty list.
  if (!shape.has_rank() || (list.is_given ? list.count < 1 : !shape.is_static()))
    return Shaped(call, Shape::Unranked());
  if (!list.ints) return Shaped(call, AnySizes(shape.rank() - list.count));
  GRAFT_ASSIGN_OR_RETURN(const Dims axes, ResolveAxes(*list.ints, shape.rank()));
  Dims dims;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const bool goes = list.is_given ? std::ranges::count(axes, axis) > 0 : shape[axis] == 1;
    if (goes) GRAFT_RETURN_IF_ERROR(Meet(shape[axis], 1).status());
    if (!goes) dims.push_back(shape[axis]);
  }
  return Shaped(call, dims);
}

absl::StatusOr<Type> InferUnsqueeze(const OpCall& call) {
  const IntList list = ListOf(call, 1, "axes");
  if (!ShapeOf(call).has_rank() || list.count < 0 || list.count > kMaxRank)
    return Shaped(call, Shape::Unranked());
  Dims dims = ShapeOf(call).dims();
  const auto rank = static_cast<int>(dims.size() + list.count);
  if (!list.ints) return Shaped(call, AnySizes(rank));
  GRAFT_ASSIGN_OR_RETURN(Dims axes, ResolveAxes(*list.ints, rank));
  std::ranges::sort(axes);
  for (const int64_t axis : axes) dims.insert(dims.begin() + axis, 1);
  return Shaped(call, dims);
}

absl::StatusOr<Tensor> RunRegroup(const OpCall& call) {
  if (!call.results[0].shape().is_static()) return Unimplemented("its shape cannot be told");
  return In(call).WithType(Shaped(call, call.results[0].shape()));
}

absl::StatusOr<Type> InferTranspose(const OpCall& call) {
  const Shape& shape = ShapeOf(call);
  if (!shape.has_rank() && call.attr("perm").is_none()) return call.type(0);
  GRAFT_ASSIGN_OR_RETURN(Dims dims, PermutationOf(call));
  for (int64_t& axis : dims) axis = shape[axis];
  return Shaped(call, dims);
}

absl::StatusOr<Tensor> RunTranspose(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Dims axes, PermutationOf(call));
  return eval::Transpose(In(call), axes);
}

absl::StatusOr<Shape> ListedShape(const OpCall& call, int index) {
  std::optional<Dims> dims = MarksOf(call, index);
  if (!dims) return Shape::Unranked();
  for (int64_t& size : *dims) {
    if (size < 0 && !eval::IsMark(size)) return Invalid("a size cannot be ", size);
    size = SizeFrom(size);
  }
  return Shape(*dims);
}

absl::StatusOr<Type> InferExpand(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Shape target, ListedShape(call, 1));
  const std::optional<Shape> shape = Broadcast(ShapeOf(call), target);
  if (!shape)
    return Invalid("cannot broadcast ", ToString(ShapeOf(call)), " and ", ToString(target));
  return Shaped(call, *shape);
}

absl::StatusOr<Type> InferTile(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Shape repeats, ListedShape(call, 1));
  const Shape& shape = ShapeOf(call);
  if (!repeats.has_rank()) return Shaped(call, AnySizes(shape.rank()));
  if (shape.has_rank() && shape.rank() != repeats.rank())
    return Invalid("it needs a count for each axis");
  Dims dims = repeats.dims();
  for (int axis = 0; axis < repeats.rank(); ++axis)
    dims[axis] = ProductOf(Dims{shape[axis], repeats[axis]});
  return Shaped(call, dims);
}

absl::StatusOr<Tensor> RunTile(const OpCall& call) {
  return eval::Tile(In(call), ListOf(call, 1).ints.value_or(Dims()));
}

Tensor FillOf(const OpCall& call) {
  const Attr& value = call.attr("value");
  return value.is_none() ? Tensor::Scalar(0.0F) : value.as_tensor();
}

absl::StatusOr<Type> InferFilled(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(Shape shape, ListedShape(call, 0));
  return FillOf(call).type().WithShape(std::move(shape));
}

absl::StatusOr<Tensor> RunFilled(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Tensor one, eval::Reshape(FillOf(call), {}));
  return eval::BroadcastTo(one, call.results[0].shape());
}

absl::StatusOr<Type> InferRange(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Type elements, CommonElements(call, 0, 3));
  const auto start = NumberOf(call, 0), limit = NumberOf(call, 1), step = NumberOf(call, 2);
  if (start == 0 && step == 1 && !limit) {
    const Dims marks = MarksOf(call, 1).value_or(Dims());
    return elements.WithShape({marks.size() == 1 ? SizeFrom(marks[0]) : kDynamic});
  }
  if (!start || !limit || !step) return elements.WithShape({kDynamic});
  const double exact = (*limit - *start) / *step, count = std::max(std::ceil(exact), 0.0);
  if (!(count <= kMaxElements)) return Invalid("it does not end");
  // Runtimes divide floats with other precisions.
  const bool is_close =
      IsFloat(elements.dtype()) && exact != count && std::abs(exact - std::round(exact)) < 1e-3;
  return elements.WithShape({is_close ? kDynamic : static_cast<int64_t>(count)});
}

absl::StatusOr<Tensor> RunRange(const OpCall& call) {
  const Type& type = call.results[0];
  const double start = NumberOf(call, 0).value_or(0), step = NumberOf(call, 2).value_or(0);
  if (!type.shape().is_static() || std::abs(start) > 0x1p52 || std::abs(step) > 0x1p30)
    return Unimplemented("its elements cannot be told");
  std::vector<double> numbers(type.shape()[0]);
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = start + (static_cast<double>(i) * step);
  return Tensor::FromDoubles(type, numbers);
}

absl::StatusOr<Type> InferBlocks(const OpCall& call) {
  const Shape& shape = ShapeOf(call);
  const int64_t block = call.attr("blocksize").as_int();
  if (block < 1 || block > INT16_MAX || (shape.has_rank() && shape.rank() != 4))
    return Invalid("it needs an image and a block size");
  const bool to_space = call.op->name == "onnx.DepthToSpace";
  Dims dims = {shape[0], kDynamic, kDynamic, kDynamic};
  for (int axis = 1; axis < 4; ++axis) {
    const int64_t factor = axis == 1 ? block * block : block;
    const bool divides = (axis == 1) == to_space;
    if (shape[axis] < 0) continue;
    if (divides && shape[axis] % factor != 0)
      return Invalid("blocks of ", block, " do not fit ", ToString(shape));
    dims[axis] = divides ? shape[axis] / factor : ProductOf(Dims{shape[axis], factor});
  }
  return Shaped(call, dims);
}

absl::StatusOr<Tensor> RunBlocks(const OpCall& call) {
  const Shape &from = ShapeOf(call), &to = call.results[0].shape();
  const int64_t b = call.attr("blocksize").as_int();
  const bool depth_first = call.attr("mode").as_string() == "DCR";
  if (call.op->name == "onnx.SpaceToDepth") {
    return eval::Shuffle(In(call), {from[0], from[1], to[2], b, to[3], b},
                         depth_first ? Dims{0, 3, 5, 1, 2, 4} : Dims{0, 1, 3, 5, 2, 4}, to);
  }
  if (depth_first)
    return eval::Shuffle(In(call), {to[0], b, b, to[1], from[2], from[3]}, Dims{0, 3, 4, 1, 5, 2},
                         to);
  return eval::Shuffle(In(call), {to[0], to[1], b, b, from[2], from[3]}, Dims{0, 1, 4, 2, 5, 3},
                       to);
}

}  // namespace

absl::StatusOr<Dims> PermutationOf(const OpCall& call) {
  const Attr& given = call.attr("perm");
  const Shape& shape = ShapeOf(call);
  Dims axes(given.as_ints().begin(), given.as_ints().end());
  for (int axis = shape.rank() - 1; given.is_none() && axis >= 0; --axis) axes.push_back(axis);
  if (shape.has_rank() ? shape.rank() != std::ssize(axes)
                       : given.is_none() || axes.size() > kMaxRank)
    return Invalid("its permutation does not fit ", ToString(shape));
  return ResolveAxes(axes, static_cast<int>(axes.size()));
}

void AddReshapes(OpTable& table) {
  const auto size_type = [](const OpCall&) -> absl::StatusOr<Type> {
    return Type(DType::kInt64, {});
  };
  table.Add(
      {"Shape", {1, 1}, Trait::kMeasures, InferShapeOf, RunShapeOf, {{"start", 0}}, RunShapeOf});
  table.Add({"Size", {1, 1}, Trait::kMeasures, size_type, RunSize, {}, RunSize});
  table.Add({"Identity", {1, 1}, kRegroups, InferSame, RunRegroup, {}, MoveMarksOfFirst});
  table.Add({"Reshape",
             {2, 2},
             kRegroups,
             InferReshape,
             RunRegroup,
             {{"allowzero", 0}},
             MoveMarksOfFirst});
  table.Add(
      {"Flatten", {1, 1}, kRegroups, InferFlatten, RunRegroup, {{"axis", 1}}, MoveMarksOfFirst});
  table.Add({"Squeeze", {1, 2}, kRegroups, InferSqueeze, RunRegroup, {}, MoveMarksOfFirst});
  table.Add({"Unsqueeze", {1, 2}, kRegroups, InferUnsqueeze, RunRegroup, {}, MoveMarksOfFirst});
  table.Add(
      {"Transpose", {1, 1}, Trait::kMovesData, InferTranspose, RunTranspose, {}, MoveMarksOfFirst});
  table.Add(
      {"Expand",
       {2, 2},
       Trait::kMovesData,
       InferExpand,
       [](const OpCall& call) { return eval::BroadcastTo(In(call), call.results[0].shape()); },
       {},
       MoveMarksOfFirst});
  table.Add({"Tile", {2, 2}, Trait::kMovesData, InferTile, RunTile, {}, MoveMarksOfFirst});
  table.Add({"ConstantOfShape", {1, 1}, Trait::kMovesData, InferFilled, RunFilled});
  table.Add({"Range", {3, 3}, Trait::kNone, InferRange, RunRange});
  table.Add({"DepthToSpace SpaceToDepth",
             {1, 1},
             Trait::kMovesData,
             InferBlocks,
             RunBlocks,
             {{"mode", "DCR"}}});
}

}  // namespace graft::onnx
