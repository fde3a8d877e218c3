// Operators that pick elements: slices, splits, gathers, scatters and repeats.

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

using Strides = std::vector<eval::Stride>;
using Bounds = std::vector<Attr>;  // Integers, or none for "from the start" and "to the end".

// As Python slices.
eval::Stride SliceOf(int64_t size, const Attr& begin, const Attr& end, int64_t step) {
  if (size == kDynamic) return {0, kDynamic, step};
  const int64_t lowest = step < 0 ? -1 : 0;
  const auto position = [&](const Attr& bound, bool at_low_end) {
    if (bound.is_none()) return at_low_end ? lowest : lowest + size;
    return std::clamp(bound.as_int() + (bound.as_int() < 0 ? size : 0), lowest, lowest + size);
  };
  const int64_t first = position(begin, step > 0);
  const int64_t distance = (position(end, step < 0) - first) * (step < 0 ? -1 : 1);
  return {first, distance <= 0 ? 0 : ((distance - 1) / std::abs(step)) + 1, step};
}

absl::StatusOr<Strides> StridesOf(const OpCall& call, const Bounds& begin, const Bounds& end,
                                  const Bounds& steps) {
  const Shape& shape = call.type(0).shape();
  Strides strides;
  for (const int64_t dim : shape.dims()) strides.push_back({0, dim, 1});
  GRAFT_ASSIGN_OR_RETURN(Ints axes, IntsAttr(call, "axes"));
  if (call.attr("axes").is_none()) {
    axes.resize(std::min(std::max({begin.size(), end.size(), steps.size()}), strides.size()));
    std::iota(axes.begin(), axes.end(), 0);
  }
  const bool by_size = call.attr("slice_mode").as_string() == "size";
  for (size_t i = 0; i < axes.size(); ++i) {
    GRAFT_ASSIGN_OR_RETURN(const int axis, eval::ResolveAxis(axes[i], shape.rank()));
    const auto item = [&](const Bounds& bounds) -> Attr {
      if (i >= bounds.size() || bounds[i].is_none()) return {};
      return std::clamp(bounds[i].as_int(), -2 * kMaxElements, 2 * kMaxElements);
    };
    const int64_t step = by_size || item(steps).is_none() ? 1 : item(steps).as_int();
    if (step == 0) return Invalid("a stride is 0");
    Attr stop = item(end);
    if (by_size && !stop.is_none()) {
      stop = stop.as_int() < 0 ? Attr() : Attr(item(begin).as_int() + stop.as_int());
    }
    strides[axis] = SliceOf(shape[axis], item(begin), stop, step);
  }
  return strides;
}

absl::StatusOr<Strides> StaticStrides(const OpCall& call) {
  if (call.attr("begin").is_none() || call.attr("end").is_none()) {
    return Invalid("the attribute begin or end is missing");
  }
  return StridesOf(call, call.attr("begin").as_list(), call.attr("end").as_list(),
                   call.attr("strides").as_list());
}

absl::StatusOr<Strides> DynamicStrides(const OpCall& call) {
  std::vector<Bounds> bounds;
  for (int i = 1; i <= 3; ++i) {
    if (const std::optional<Ints> ints = KnownInts(call, i))
      bounds.push_back(Attr(*ints).as_list());
  }
  if (bounds.size() == 3) return StridesOf(call, bounds[0], bounds[1], bounds[2]);
  const Shape& shape = call.type(0).shape();
  const int64_t sliced = call.type(1).shape()[0];
  Strides strides;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    strides.push_back({0, sliced != kDynamic && axis >= sliced ? shape[axis] : kDynamic, 1});
  }
  return strides;
}

absl::StatusOr<Strides> StridesLike(const OpCall& call) {
  const Shape& model = call.type(1).shape();
  const Shape& shape = call.type(0).shape();
  GRAFT_ASSIGN_OR_RETURN(const Ints axes, IntsAttr(call, "axes"));
  Strides strides;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const bool is_named =
        std::ranges::count(axes, axis) + std::ranges::count(axes, axis - shape.rank()) > 0;
    const bool is_sliced = axes.empty() ? !model.has_rank() || axis < model.rank() : is_named;
    strides.push_back({0, is_sliced ? model[axis] : shape[axis], 1});
  }
  return strides;
}

void AddSlice(Ops& ops, const char* name, int operands,
              absl::StatusOr<Strides> (*strides_of)(const OpCall&), Attrs defaults) {
  const auto infer = [=](const OpCall& call) -> TypeOr {
    if (!call.type(0).shape().has_rank()) return call.type(0);
    GRAFT_ASSIGN_OR_RETURN(const Strides strides, strides_of(call));
    Dims dims;
    for (const eval::Stride& stride : strides) dims.push_back(stride.count);
    return call.type(0).WithShape(dims);
  };
  const auto kernel = [=](const OpCall& call) -> TensorOr {
    GRAFT_ASSIGN_OR_RETURN(const Strides strides, strides_of(call));
    return eval::StridedSlice(Operand(call, 0), strides);
  };
  MovesShapes(Add(ops, {name, operands, infer, kernel, std::move(defaults), Trait::kMovesData}));
}

absl::StatusOr<Ints> SplitSizes(const OpCall& call) {
  const int64_t size = call.type(0).shape()[call.attr("axis").as_int()];
  GRAFT_ASSIGN_OR_RETURN(const Ints cuts, RequiredInts(call, "indices_or_sections"));
  if (call.attr("indices_or_sections").kind() == Attr::Kind::kInt) {
    const int64_t count = cuts[0];
    if (count < 1 || std::cmp_greater(count, kMaxResults) ||
        (size != kDynamic && size % count != 0)) {
      return Invalid("the axis cannot be cut into ", count, " equal parts");
    }
    return Ints(count, size == kDynamic ? kDynamic : size / count);
  }
  Ints sizes;
  int64_t start = 0;
  for (const int64_t cut : cuts) {
    if (cut < start || (size != kDynamic && cut > size)) return Invalid("it cannot cut at ", cut);
    sizes.push_back(cut - std::exchange(start, cut));
  }
  sizes.push_back(size == kDynamic ? kDynamic : size - start);
  return sizes;
}

// The type with another size along `axis`.
TypeOr Resized(const Type& type, int64_t axis, int64_t size) {
  if (!type.shape().has_rank()) return type;
  GRAFT_ASSIGN_OR_RETURN(const int resolved, eval::ResolveAxis(axis, type.rank()));
  Dims dims = type.shape().dims();
  dims[resolved] = size;
  return type.WithShape(dims);
}

absl::Status SplitTypes(const OpCall& call, Types& results) {
  GRAFT_ASSIGN_OR_RETURN(const Ints sizes, SplitSizes(call));
  for (const int64_t size : sizes) {
    GRAFT_ASSIGN_OR_RETURN(Type part, Resized(call.type(0), call.attr("axis").as_int(), size));
    results.push_back(std::move(part));
  }
  return absl::OkStatus();
}

TensorsOr Split(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Ints sizes, SplitSizes(call));
  return eval::Split(Operand(call, 0), call.attr("axis").as_int(), sizes);
}

// Without an axis, `take` and `repeat` work on the flattened operand.
Shape FlatUnlessAxis(const OpCall& call) {
  const Shape& shape = call.type(0).shape();
  return call.attr("axis").is_none() ? Shape{shape.num_elements()} : shape;
}

int64_t BatchDims(const OpCall& call) {
  const int64_t count = call.attr("batch_dims").as_int();
  return count < 0 ? count + call.type(1).rank() : count;
}

TypeOr TakeType(const OpCall& call) {
  const Shape data = FlatUnlessAxis(call);
  const Shape& indices = call.type(1).shape();
  if (!data.has_rank() || !indices.has_rank()) return call.type(0).WithShape(Shape::Unranked());
  GRAFT_ASSIGN_OR_RETURN(const int axis,
                         eval::ResolveAxis(call.attr("axis").as_int(), data.rank()));
  const int64_t batch_dims = BatchDims(call);
  if (batch_dims < 0 || batch_dims > std::min(axis, indices.rank())) {
    return Invalid("batch_dims does not fit");
  }
  Dims dims(data.dims().begin(), data.dims().begin() + axis);
  dims.insert(dims.end(), indices.dims().begin() + batch_dims, indices.dims().end());
  dims.insert(dims.end(), data.dims().begin() + axis + 1, data.dims().end());
  return call.type(0).WithShape(dims);
}

TensorOr TakeKernel(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Tensor data, eval::Reshape(Operand(call, 0), FlatUnlessAxis(call)));
  const int64_t axis = call.attr("axis").as_int();
  const int64_t size = data.shape()[axis];
  const std::string_view mode = call.attr("mode").as_string();
  std::optional<Ints> indices = KnownInts(call, 1);
  if (!indices || size == 0) return Invalid("it needs integer indices, and elements to take");
  for (int64_t& index : *indices) {
    if (mode == "clip") index = std::clamp<int64_t>(index, 0, size - 1);
    if (mode == "wrap") index = ((index % size) + size) % size;
  }
  return eval::Gather(data, Tensor::Of(call.type(1).shape(), *std::move(indices)), axis,
                      BatchDims(call));
}

TypeOr RepeatType(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(RequiredInts(call, "repeats").status());
  const int64_t repeats = call.attr("repeats").as_int();
  if (repeats < 1) return Invalid("repeats must be positive");
  const Shape shape = FlatUnlessAxis(call);
  const int64_t axis = call.attr("axis").as_int();
  return Resized(call.type(0).WithShape(shape), axis, DimProduct(shape[axis], repeats));
}

TensorOr Repeat(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Tensor data, eval::Reshape(Operand(call, 0), FlatUnlessAxis(call)));
  const int64_t axis = call.attr("axis").as_int();
  const int64_t repeats = call.attr("repeats").as_int();
  Ints positions(data.shape()[axis] * repeats);
  for (int64_t i = 0; i < std::ssize(positions); ++i) positions[i] = i / repeats;
  return eval::Take(data, axis, positions);
}

// The operand's shape and `reps`, with leading ones up to a common length.
absl::StatusOr<std::pair<Dims, Ints>> Tiling(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(Ints reps, RequiredInts(call, "reps"));
  if (std::ranges::any_of(reps, [](int64_t n) { return n < 1; })) {
    return Invalid("reps must be positive");
  }
  Dims dims = call.type(0).shape().dims();
  if (dims.size() < reps.size()) dims.insert(dims.begin(), reps.size() - dims.size(), 1);
  reps.insert(reps.begin(), dims.size() - reps.size(), 1);
  return std::pair(dims, reps);
}

TypeOr TileType(const OpCall& call) {
  if (!call.type(0).shape().has_rank()) return call.type(0);
  GRAFT_ASSIGN_OR_RETURN(auto tiling, Tiling(call));
  std::ranges::transform(tiling.first, tiling.second, tiling.first.begin(), DimProduct);
  return call.type(0).WithShape(tiling.first);
}

TensorOr Tile(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const auto tiling, Tiling(call));
  GRAFT_ASSIGN_OR_RETURN(const Tensor data, eval::Reshape(Operand(call, 0), tiling.first));
  return eval::Tile(data, tiling.second);
}

// Gathers from the data followed by the updates, so that it serves every element type.
TensorOr ScatterElements(const OpCall& call) {
  if (call.attr("reduction").as_string() != "update")
    return Unimplemented("it has no kernel that reduces");
  const Shape& shape = call.type(0).shape();
  const Shape& updated = call.type(1).shape();
  GRAFT_ASSIGN_OR_RETURN(const int axis,
                         eval::ResolveAxis(call.attr("axis").as_int(), shape.rank()));
  const std::optional<Ints> indices = KnownInts(call, 1);
  if (!indices || updated.rank() != shape.rank() || updated != call.type(2).shape()) {
    return Invalid("the indices do not fit the data and the updates");
  }
  Ints sources(shape.num_elements());
  std::iota(sources.begin(), sources.end(), 0);
  for (int64_t i = 0; i < std::ssize(*indices); ++i) {
    int64_t target = 0;
    int64_t stride = 1;
    int64_t rest = i;
    for (int d = shape.rank() - 1; d >= 0; rest /= updated[d], stride *= shape[d--]) {
      int64_t position = d == axis ? (*indices)[i] : rest % updated[d];
      if (position < 0) position += shape[d];
      if (position < 0 || position >= shape[d]) return Invalid("an index is out of range");
      target += position * stride;
    }
    sources[target] = std::ssize(sources) + i;
  }
  GRAFT_ASSIGN_OR_RETURN(const Tensor data,
                         eval::Reshape(Operand(call, 0), {shape.num_elements()}));
  GRAFT_ASSIGN_OR_RETURN(const Tensor updates,
                         eval::Reshape(Operand(call, 2), {updated.num_elements()}));
  GRAFT_ASSIGN_OR_RETURN(const Tensor both, eval::Concatenate(std::vector{data, updates}, 0));
  return eval::TakeRuns(both, sources, 1, shape);
}

}  // namespace

void AddSlicingOps(Ops& ops) {
  constexpr Trait kMoves = Trait::kMovesData;
  AddSlice(ops, "strided_slice", 1, StaticStrides, {{"slice_mode", "end"}});
  AddSlice(ops, "dyn.strided_slice", 4, DynamicStrides, {{"slice_mode", "end"}});
  AddSlice(ops, "slice_like", 2, StridesLike, {});
  ops.push_back({"split", 1, 1, Trait::kPure | kMoves, {{"axis", 0}}, SplitTypes, Split});
  const Attrs take_defaults = {{"batch_dims", 0}, {"axis", Attr()}, {"mode", "clip"}};
  MovesShapes(Add(ops, {"take", 2, TakeType, TakeKernel, take_defaults, kMoves}));
  Add(ops, {"repeat", 1, RepeatType, Repeat, {{"axis", Attr()}}, kMoves});
  Add(ops, {"tile", 1, TileType, Tile, {}, kMoves});
  Add(ops,
      {"scatter_elements", 3, SameType, ScatterElements, {{"axis", 0}, {"reduction", "update"}}});
}

}  // namespace graft::relay
