#include "lib/eval/movement.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "graft/ir/limits.h"
#include "graft/ir/status.h"
#include "lib/eval/cells.h"
#include "lib/eval/numbers.h"
#include "lib/support/strings.h"

namespace graft::eval {
namespace {

Type TypeLike(const Tensor& x, const Shape& shape) {
  const Quantization* quantization = x.type().quantization();
  if (quantization != nullptr && !quantization->is_per_tensor()) return {x.dtype(), shape};
  return x.type().WithShape(shape);
}

absl::Status CheckOnePerAxis(const Tensor& x, size_t count, const char* what) {
  GRAFT_RETURN_IF_ERROR(CheckData(x));
  if (std::cmp_equal(count, x.shape().rank())) return absl::OkStatus();
  return Invalid(count, " ", what, " do not fit ", ToString(x.shape()));
}

absl::Status CheckIndex(int64_t index, int64_t size) {
  if (index >= 0 && index < size) return absl::OkStatus();
  return absl::OutOfRangeError(Cat("the index ", index, " is outside an axis of size ", size));
}

absl::StatusOr<std::vector<int64_t>> IndicesIn(const Tensor& indices) {
  GRAFT_RETURN_IF_ERROR(CheckData(indices));
  if (IsInteger(indices.dtype())) return Ints(indices);
  return Invalid("indices cannot be ", DTypeName(indices.dtype()));
}

// Where the positions of `strides` lie in a tensor of `shape`.
absl::StatusOr<Layout> LayoutOf(const Shape& shape, std::span<const Stride> strides) {
  Layout layout = Layout::RowMajor(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const auto [start, count, step] = strides[axis];
    if (count == 0) continue;
    int64_t last = 0;
    if (count < 0 || __builtin_mul_overflow(count - 1, step, &last) ||
        __builtin_add_overflow(last, start, &last)) {
      return Invalid("cannot take ", count, " steps of ", step);
    }
    GRAFT_RETURN_IF_ERROR(CheckIndex(start, shape[axis]));
    GRAFT_RETURN_IF_ERROR(CheckIndex(last, shape[axis]));
    layout.offset += start * layout.strides[axis];
    layout.strides[axis] *= count == 1 ? 1 : step;
  }
  return layout;
}

absl::StatusOr<Shape> PaddedShape(const Tensor& x, std::span<const Padding> padding) {
  GRAFT_RETURN_IF_ERROR(CheckOnePerAxis(x, padding.size(), "paddings"));
  Dims dims = x.shape().dims();
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    for (const int64_t amount : {padding[axis].before, padding[axis].after}) {
      if (amount < 0 || amount > kMaxElements) return Invalid("cannot pad by ", amount);
      dims[axis] += amount;
    }
  }
  GRAFT_RETURN_IF_ERROR(CheckShape(dims));
  return Shape(dims);
}

}  // namespace

absl::StatusOr<Tensor> StridedSlice(const Tensor& x, std::span<const Stride> strides) {
  GRAFT_RETURN_IF_ERROR(CheckOnePerAxis(x, strides.size(), "strides"));
  GRAFT_ASSIGN_OR_RETURN(const Layout from, LayoutOf(x.shape(), strides));
  Dims dims;
  for (const Stride& stride : strides) dims.push_back(stride.count);
  return Extract(x, from, dims, TypeLike(x, dims));
}

absl::StatusOr<Tensor> Reverse(const Tensor& x, std::span<const int64_t> axes) {
  std::vector<Stride> strides;
  for (const int64_t dim : x.shape().dims()) strides.push_back({.count = dim});
  for (const int64_t entry : axes) {
    GRAFT_ASSIGN_OR_RETURN(const int axis, ResolveAxis(entry, x.shape().rank()));
    strides[axis].start = strides[axis].count - 1;
    strides[axis].step = -1;
  }
  return StridedSlice(x, strides);
}

absl::StatusOr<Tensor> Tile(const Tensor& x, std::span<const int64_t> multiples) {
  GRAFT_RETURN_IF_ERROR(CheckOnePerAxis(x, multiples.size(), "multiples"));
  const Dims strides = Layout::RowMajor(x.shape()).strides;
  Dims dims = x.shape().dims();
  Dims extent;
  Layout from;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const int64_t multiple = multiples[axis];
    extent.insert(extent.end(), {multiple, dims[axis]});
    from.strides.insert(from.strides.end(), {0, strides[axis]});
    if (multiple < 0 || __builtin_mul_overflow(dims[axis], multiple, &dims[axis])) {
      return Invalid("cannot tile ", multiple, " times");
    }
  }
  if (Shape(dims).num_elements() == 0) return Zeros(TypeLike(x, dims));
  return Extract(x, from, extent, TypeLike(x, dims));
}

absl::StatusOr<std::vector<Tensor>> Split(const Tensor& x, int64_t axis,
                                          std::span<const int64_t> sizes) {
  std::vector<Tensor> parts;
  int64_t begin = 0;
  for (const int64_t size : sizes) {
    GRAFT_ASSIGN_OR_RETURN(parts.emplace_back(), Slice(x, axis, begin, WrappingAdd(begin, size)));
    begin += size;
  }
  if (begin == x.shape()[axis]) return parts;
  return Invalid("parts of ", begin, " in all do not fill axis ", axis, " of ",
                 ToString(x.shape()));
}

absl::StatusOr<Tensor> Stack(std::span<const Tensor> parts, int64_t axis) {
  std::vector<Tensor> slabs;
  for (const Tensor& part : parts) {
    GRAFT_ASSIGN_OR_RETURN(const int at, ResolveAxis(axis, part.shape().rank() + 1));
    Dims dims = part.shape().dims();
    dims.insert(dims.begin() + at, 1);
    GRAFT_ASSIGN_OR_RETURN(slabs.emplace_back(), Reshape(part, dims));
  }
  return Concatenate(slabs, axis);
}

absl::StatusOr<Tensor> Shuffle(const Tensor& x, const Shape& split,
                               std::span<const int64_t> permutation, const Shape& shape) {
  GRAFT_ASSIGN_OR_RETURN(Tensor result, Reshape(x.WithType(TypeLike(x, x.shape())), split));
  GRAFT_ASSIGN_OR_RETURN(result, Transpose(result, permutation));
  return Reshape(result, shape);
}

absl::StatusOr<Tensor> Zeros(const Type& type) {
  const Quantization* quantization = type.quantization();
  if (quantization == nullptr || !IsInteger(type.dtype())) {
    GRAFT_ASSIGN_OR_RETURN(Cells cells, Cells::For(type));
    return std::move(cells).Finish();
  }
  GRAFT_RETURN_IF_ERROR(CheckShape(type.shape()));
  GRAFT_RETURN_IF_ERROR(CheckQuantization(type));
  Dims dims(type.rank(), 1);
  if (!quantization->is_per_tensor()) dims[quantization->axis] = std::ssize(quantization->scales);
  return BroadcastTo(StoreInts(type.WithShape(dims), quantization->zero_points), type.shape());
}

absl::StatusOr<Tensor> Overwrite(const Tensor& x, const Tensor& patch,
                                 std::span<const int64_t> start, std::span<const int64_t> step) {
  GRAFT_RETURN_IF_ERROR(CheckSameDType(x, patch));
  GRAFT_RETURN_IF_ERROR(CheckOnePerAxis(x, start.size(), "positions"));
  GRAFT_RETURN_IF_ERROR(CheckOnePerAxis(patch, start.size(), "positions"));
  if (!step.empty()) GRAFT_RETURN_IF_ERROR(CheckOnePerAxis(x, step.size(), "steps"));
  std::vector<Stride> strides;
  strides.reserve(start.size());
  for (size_t axis = 0; axis < start.size(); ++axis) {
    strides.push_back({start[axis], patch.shape()[axis], step.empty() ? 1 : step[axis]});
  }
  GRAFT_ASSIGN_OR_RETURN(const Layout to, LayoutOf(x.shape(), strides));
  GRAFT_ASSIGN_OR_RETURN(const Cells below, Cells::Of(x));
  GRAFT_ASSIGN_OR_RETURN(const Cells above, Cells::Of(patch));
  GRAFT_ASSIGN_OR_RETURN(Cells result, Cells::For(TypeLike(x, x.shape())));
  result.CopyRun(0, below, 0, x.num_elements());
  result.CopyBlock(to, above, Layout::RowMajor(patch.shape()), patch.shape().dims());
  return std::move(result).Finish();
}

absl::StatusOr<Tensor> Pad(const Tensor& x, std::span<const Padding> padding, const Tensor& value) {
  GRAFT_RETURN_IF_ERROR(CheckSameDType(x, value));
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, PaddedShape(x, padding));
  GRAFT_ASSIGN_OR_RETURN(const Tensor scalar, Reshape(value, {}));
  GRAFT_ASSIGN_OR_RETURN(const Tensor filled, BroadcastTo(scalar, shape));
  Dims start;
  for (const Padding& amounts : padding) start.push_back(amounts.before);
  return Overwrite(filled.WithType(TypeLike(x, shape)), x, start);
}

absl::StatusOr<Tensor> Pad(const Tensor& x, std::span<const Padding> padding, Border border) {
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, PaddedShape(x, padding));
  const int64_t skipped = border == Border::kReflect ? 1 : 0;
  Tensor result = x;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t size = x.shape()[axis];
    if (shape[axis] == size) continue;
    std::vector<int64_t> positions(shape[axis]);
    std::iota(positions.begin(), positions.end(), -padding[axis].before);
    for (int64_t& at : positions) {
      if (at < 0) {
        at = border == Border::kEdge ? 0 : skipped - at - 1;
      } else if (at >= size) {
        at = border == Border::kEdge ? size - 1 : (2 * size) - 1 - skipped - at;
      }
    }
    GRAFT_ASSIGN_OR_RETURN(result, Take(result, axis, positions));
  }
  return result;
}

absl::StatusOr<Tensor> TakeRuns(const Tensor& x, std::span<const int64_t> starts, int64_t length,
                                const Shape& shape) {
  GRAFT_ASSIGN_OR_RETURN(const Cells source, Cells::Of(x));
  GRAFT_ASSIGN_OR_RETURN(Cells result, Cells::For(TypeLike(x, shape)));
  if (length < 0 || Shape({std::ssize(starts), length}).num_elements() != shape.num_elements()) {
    return Invalid(starts.size(), " runs of ", length, " do not fill ", ToString(shape));
  }
  const int64_t num_starts = x.num_elements() - length + 1;
  for (int64_t i = 0; i < std::ssize(starts); ++i) {
    GRAFT_RETURN_IF_ERROR(CheckIndex(starts[i], num_starts));
    result.CopyRun(i * length, source, starts[i], length);
  }
  return std::move(result).Finish();
}

absl::StatusOr<Tensor> Take(const Tensor& x, int64_t axis, std::span<const int64_t> positions) {
  return Gather(x, StoreInts(Type(DType::kInt64, {std::ssize(positions)}), positions), axis);
}

absl::StatusOr<Tensor> Gather(const Tensor& x, const Tensor& indices, int64_t axis,
                              int64_t batch_dims) {
  GRAFT_RETURN_IF_ERROR(CheckData(x));
  GRAFT_ASSIGN_OR_RETURN(const std::vector<int64_t> positions, IndicesIn(indices));
  GRAFT_ASSIGN_OR_RETURN(const int along, ResolveAxis(axis, x.shape().rank()));
  const Dims& from = x.shape().dims();
  const Dims& picks = indices.shape().dims();
  if (batch_dims < 0) batch_dims += std::ssize(picks);
  if (batch_dims < 0 || batch_dims > along || batch_dims > std::ssize(picks) ||
      !std::equal(from.begin(), from.begin() + batch_dims, picks.begin())) {
    return Invalid(ToString(x.shape()), " and ", ToString(indices.shape()), " do not share ",
                   batch_dims, " batch axes before axis ", along);
  }
  Dims dims(from.begin(), from.begin() + along);
  dims.insert(dims.end(), picks.begin() + batch_dims, picks.end());
  dims.insert(dims.end(), from.begin() + along + 1, from.end());
  GRAFT_RETURN_IF_ERROR(CheckShape(dims));

  const AxisSplit split(x.shape(), along);
  for (const int64_t at : positions) GRAFT_RETURN_IF_ERROR(CheckIndex(at, split.size));
  if (Shape(dims).num_elements() == 0) return Zeros(TypeLike(x, dims));
  const int64_t batches = Product(x.shape(), 0, batch_dims);
  const int64_t per_batch = std::ssize(positions) / batches;
  std::vector<int64_t> starts;
  starts.reserve(split.outer * per_batch);
  for (int64_t outer = 0; outer < split.outer; ++outer) {
    const int64_t first = outer / (split.outer / batches) * per_batch;
    for (int64_t i = first; i < first + per_batch; ++i) {
      starts.push_back(((outer * split.size) + positions[i]) * split.inner);
    }
  }
  return TakeRuns(x, starts, split.inner, dims);
}

absl::StatusOr<std::vector<int64_t>> SliceStarts(const Shape& shape, const Tensor& indices) {
  GRAFT_RETURN_IF_ERROR(CheckShape(shape));
  GRAFT_ASSIGN_OR_RETURN(const std::vector<int64_t> coordinates, IndicesIn(indices));
  const int64_t depth = indices.shape()[-1];
  if (depth < 0 || depth > shape.rank()) {
    return Invalid("indices of ", ToString(indices.shape()), " do not fit ", ToString(shape));
  }
  const Dims strides = Layout::RowMajor(shape).strides;
  std::vector<int64_t> starts(Product(indices.shape(), 0, indices.shape().rank() - 1));
  for (int64_t i = 0; i < std::ssize(coordinates); ++i) {
    GRAFT_RETURN_IF_ERROR(CheckIndex(coordinates[i], shape[i % depth]));
    starts[i / depth] += coordinates[i] * strides[i % depth];
  }
  return starts;
}

absl::StatusOr<Tensor> GatherNd(const Tensor& x, const Tensor& indices) {
  GRAFT_ASSIGN_OR_RETURN(const std::vector<int64_t> starts, SliceStarts(x.shape(), indices));
  Dims dims = indices.shape().dims();
  const int depth = static_cast<int>(dims.back());
  dims.pop_back();
  dims.insert(dims.end(), x.shape().dims().begin() + depth, x.shape().dims().end());
  return TakeRuns(x, starts, Product(x.shape(), depth, x.shape().rank()), dims);
}

absl::StatusOr<Tensor> Select(const Tensor& condition, const Tensor& a, const Tensor& b) {
  GRAFT_RETURN_IF_ERROR(CheckSameDType(a, b));
  std::optional<Shape> shape = Broadcast(a.shape(), b.shape());
  if (shape) shape = Broadcast(*shape, condition.shape());
  if (!shape) {
    return Invalid("cannot broadcast ", ToString(condition.shape()), ", ", ToString(a.shape()),
                   " and ", ToString(b.shape()));
  }
  GRAFT_ASSIGN_OR_RETURN(Tensor flags, Cast(condition, DType::kBool));
  GRAFT_ASSIGN_OR_RETURN(flags, BroadcastTo(flags, *shape));
  GRAFT_ASSIGN_OR_RETURN(const Tensor all_a, BroadcastTo(a, *shape));
  GRAFT_ASSIGN_OR_RETURN(const Tensor all_b, BroadcastTo(b, *shape));
  GRAFT_ASSIGN_OR_RETURN(const Cells if_true, Cells::Of(all_a));
  GRAFT_ASSIGN_OR_RETURN(const Cells if_false, Cells::Of(all_b));
  GRAFT_ASSIGN_OR_RETURN(Cells result, Cells::For(TypeLike(a, *shape)));
  const std::span<const std::byte> chosen = flags.bytes();
  for (int64_t i = 0; i < std::ssize(chosen); ++i) {
    result.CopyRun(i, chosen[i] != std::byte{0} ? if_true : if_false, i, 1);
  }
  return std::move(result).Finish();
}

}  // namespace graft::eval
