// The functions of graft/eval/tensors.h that move elements.

#include "graft/eval/tensors.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "graft/ir/status.h"
#include "lib/eval/cells.h"
#include "lib/eval/numbers.h"
#include "lib/support/strings.h"

namespace graft::eval {
namespace {

// Null unless there are several scales.
const Quantization* ChannelsOf(const Tensor& x) {
  const Quantization* quantization = x.type().quantization();
  return quantization != nullptr && !quantization->is_per_tensor() ? quantization : nullptr;
}

absl::Status Check(const Tensor& x) {
  GRAFT_RETURN_IF_ERROR(CheckData(x));
  return CheckQuantization(x.type());
}

// The type of `x` under another shape, with its channels, if it has any, along `axis`.
Type Moved(const Tensor& x, const Shape& shape, int axis) {
  if (ChannelsOf(x) == nullptr) return x.type().WithShape(shape);
  Quantization moved = *ChannelsOf(x);
  moved.axis = axis;
  return {x.dtype(), shape, std::move(moved)};
}

absl::StatusOr<Type> JoinedType(std::span<const Tensor> parts, int axis, const Shape& shape) {
  const auto is_like_first = [&](const Tensor& part) {
    return SameElements(part.type(), parts[0].type()) &&
           (ChannelsOf(part) == nullptr || ChannelsOf(part)->axis != axis);
  };
  if (std::ranges::all_of(parts, is_like_first)) return parts[0].type().WithShape(shape);
  Quantization joined = {.axis = axis};
  for (const Tensor& part : parts) {
    const Quantization* own = part.type().quantization();
    if (part.dtype() != parts[0].dtype() || own == nullptr ||
        (!own->is_per_tensor() && own->axis != axis)) {
      return Invalid("cannot join ", ToString(parts[0].type()), " and ", ToString(part.type()));
    }
    for (int64_t i = 0; i < part.shape()[axis]; ++i) {
      joined.scales.push_back(own->scales[own->is_per_tensor() ? 0 : i]);
      joined.zero_points.push_back(own->zero_points[own->is_per_tensor() ? 0 : i]);
    }
  }
  return Type(parts[0].dtype(), shape, std::move(joined));
}

}  // namespace

absl::StatusOr<Tensor> Transpose(const Tensor& x, std::span<const int64_t> permutation) {
  GRAFT_RETURN_IF_ERROR(Check(x));
  const int rank = x.shape().rank();
  const Dims strides = Layout::RowMajor(x.shape()).strides;
  std::vector<bool> seen(rank);
  Layout from;
  Dims dims;
  int channel_axis = 0;
  for (const int64_t entry : permutation) {
    GRAFT_ASSIGN_OR_RETURN(const int axis, ResolveAxis(entry, rank));
    if (ChannelsOf(x) != nullptr && ChannelsOf(x)->axis == axis) channel_axis = std::ssize(dims);
    seen[axis] = true;
    dims.push_back(x.shape()[axis]);
    from.strides.push_back(strides[axis]);
  }
  if (std::ssize(dims) != rank || std::count(seen.begin(), seen.end(), true) != rank) {
    return Invalid("[", absl::StrJoin(permutation, ","), "] is no permutation of ", rank, " axes");
  }
  if (std::ranges::equal(from.strides, strides) && dims == x.shape().dims()) {
    return x.WithType(Moved(x, dims, channel_axis));
  }
  return Extract(x, from, dims, Moved(x, dims, channel_axis));
}

absl::StatusOr<Tensor> Reshape(const Tensor& x, const Shape& shape) {
  GRAFT_RETURN_IF_ERROR(Check(x));
  GRAFT_RETURN_IF_ERROR(CheckShape(shape));
  if (shape.num_elements() != x.num_elements()) {
    return Invalid("cannot reshape ", ToString(x.shape()), " to ", ToString(shape));
  }
  if (ChannelsOf(x) == nullptr) return x.WithType(x.type().WithShape(shape));
  const AxisSplit channels(x.shape(), ChannelsOf(x)->axis);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const AxisSplit split(shape, axis);
    if (split.size == channels.size && split.inner == channels.inner) {
      return x.WithType(Moved(x, shape, axis));
    }
  }
  return Invalid("no axis of ", ToString(shape), " holds the channels of ", ToString(x.shape()));
}

absl::StatusOr<Tensor> Slice(const Tensor& x, int64_t axis, int64_t begin, int64_t end) {
  GRAFT_RETURN_IF_ERROR(Check(x));
  GRAFT_ASSIGN_OR_RETURN(const int along, ResolveAxis(axis, x.shape().rank()));
  if (begin < 0 || begin > end || end > x.shape()[along]) {
    return Invalid("axis ", along, " of ", ToString(x.shape()), " has no range ", begin, ":", end);
  }
  Dims dims = x.shape().dims();
  dims[along] = end - begin;
  Type type = x.type().WithShape(dims);
  if (const Quantization* all = ChannelsOf(x); all != nullptr && all->axis == along) {
    type = type.WithQuantization(
        {.scales = {all->scales.begin() + begin, all->scales.begin() + end},
         .zero_points = {all->zero_points.begin() + begin, all->zero_points.begin() + end},
         .axis = along});
  }
  Layout from = Layout::RowMajor(x.shape());
  from.offset = begin * from.strides[along];
  return Extract(x, from, dims, type);
}

absl::StatusOr<Tensor> Concatenate(std::span<const Tensor> parts, int64_t axis) {
  if (parts.empty()) return Invalid("there is nothing to join");
  GRAFT_ASSIGN_OR_RETURN(const int along, ResolveAxis(axis, parts[0].shape().rank()));
  Dims dims = parts[0].shape().dims();
  dims[along] = 0;
  for (const Tensor& part : parts) {
    GRAFT_RETURN_IF_ERROR(Check(part));
    Dims expected = dims;
    expected[along] = part.shape()[along];
    if (part.shape().dims() != expected) {
      return Invalid("cannot join ", ToString(parts[0].shape()), " and ", ToString(part.shape()),
                     " along axis ", along);
    }
    dims[along] += part.shape()[along];
  }
  GRAFT_ASSIGN_OR_RETURN(const Type type, JoinedType(parts, along, dims));
  GRAFT_ASSIGN_OR_RETURN(Cells result, Cells::For(type));
  Layout to = Layout::RowMajor(dims);
  for (const Tensor& part : parts) {
    GRAFT_ASSIGN_OR_RETURN(const Cells source, Cells::Of(part));
    result.CopyBlock(to, source, Layout::RowMajor(part.shape()), part.shape().dims());
    to.offset += part.shape()[along] * to.strides[along];
  }
  return std::move(result).Finish();
}

absl::StatusOr<Tensor> BroadcastTo(const Tensor& x, const Shape& shape) {
  GRAFT_RETURN_IF_ERROR(Check(x));
  GRAFT_RETURN_IF_ERROR(CheckShape(shape));
  if (x.shape() == shape) return x;
  if (Broadcast(x.shape(), shape) != shape) {
    return Invalid("cannot broadcast ", ToString(x.shape()), " to ", ToString(shape));
  }
  const int added = shape.rank() - x.shape().rank();
  Layout from = Layout::RowMajor(x.shape());
  for (int axis = 0; axis < x.shape().rank(); ++axis) {
    if (x.shape()[axis] == 1) from.strides[axis] = 0;
  }
  from.strides.insert(from.strides.begin(), added, 0);
  const int channel_axis = ChannelsOf(x) != nullptr ? ChannelsOf(x)->axis + added : 0;
  return Extract(x, from, shape.dims(), Moved(x, shape, channel_axis));
}

}  // namespace graft::eval
