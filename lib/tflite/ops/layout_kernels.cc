// Kernels that reshape, reorder, join, cut or pad. They copy stored elements, as the runtime does
// even where operand and result are quantized differently.

#include <array>
#include <cmath>
#include <numeric>

#include "lib/eval/elementwise.h"
#include "lib/eval/movement.h"
#include "lib/tflite/ops/geometry.h"
#include "lib/tflite/ops/kernels.h"

namespace graft::tflite {
namespace {

absl::StatusOr<Tensor> Shaped(const OpCall& call, const absl::StatusOr<Tensor>& elements) {
  return elements.ok() ? eval::Reshape(*elements, ResultShape(call)) : elements;
}

absl::StatusOr<Tensor> Reshape(const OpCall& call) { return Shaped(call, Stored(call, 0)); }

absl::StatusOr<Tensor> Transpose(const OpCall& call) {
  return eval::Transpose(Stored(call, 0), IntsOf(call, 1));
}

absl::StatusOr<Tensor> Rescaled(const Tensor& part, const Type& result) {
  GRAFT_ASSIGN_OR_RETURN(const Affine in, Affine::Of(part.type()));
  GRAFT_ASSIGN_OR_RETURN(const Affine out, Affine::Of(result));
  const float factor = in.scale * (1 / out.scale);
  const float offset = static_cast<float>(-in.zero) * factor;
  return eval::MapInts(part, part.dtype(), [&](int64_t x) {
    return out.ElementAt(std::round((static_cast<float>(x) * factor) + offset));
  });
}

absl::StatusOr<Tensor> Concatenation(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckNoActivation(call));
  Tensors parts = AllStored(call);
  for (int i = 0; i < call.num_operands(); ++i) {
    if (IsQuantized(call.type(i)) && !SameElements(call.type(i), ResultType(call))) {
      if (call.type(i).dtype() != DType::kUInt8) return Invalid("the parts are scaled differently");
      GRAFT_ASSIGN_OR_RETURN(parts[i], Rescaled(*call.value(i), ResultType(call)));
    }
    if (call.type(i).rank() == 0) parts[i] = parts[i].WithType(Type(parts[i].dtype(), {1}));
  }
  return eval::Concatenate(parts, call.attr("axis").as_int());
}

absl::StatusOr<Tensor> Pack(const OpCall& call) {
  return eval::Stack(AllStored(call), call.attr("axis").as_int());
}

absl::StatusOr<Tensors> Unpack(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(Tensors parts, eval::Split(Stored(call, 0), call.attr("axis").as_int(),
                                                    Dims(call.results.size(), 1)));
  for (Tensor& part : parts) {
    GRAFT_ASSIGN_OR_RETURN(part, Shaped(call, part));
  }
  return parts;
}

template <int kData, int kAxis>
absl::StatusOr<Tensors> Split(const OpCall& call) {
  const int64_t axis = IntsOf(call, kAxis)[0];
  Dims sizes;
  for (const Type& part : call.results) sizes.push_back(part.shape()[axis]);
  return eval::Split(Stored(call, kData), axis, sizes);
}

absl::StatusOr<Tensor> Slice(const OpCall& call) {
  std::vector<eval::Stride> strides;
  for (const int64_t begin : IntsOf(call, 1)) {
    strides.push_back({.start = begin, .count = ResultShape(call)[std::ssize(strides)]});
  }
  return eval::StridedSlice(Stored(call, 0), strides);
}

absl::StatusOr<Tensor> StridedSlice(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const SlicePlan plan, PlanStridedSlice(call));
  return Shaped(call, eval::StridedSlice(Stored(call, 0), plan.strides));
}

// The amounts in an operand, for the axes from `first` on. Other axes get none.
std::vector<eval::Padding> PaddingIn(const OpCall& call, int operand, int first = 0) {
  const std::vector<int64_t> amounts = IntsOf(call, operand);
  std::vector<eval::Padding> padding(call.type(0).rank());
  for (size_t i = 0; i < amounts.size() / 2; ++i) {
    padding[first + i] = {.before = amounts[2 * i], .after = amounts[(2 * i) + 1]};
  }
  return padding;
}

absl::StatusOr<Tensor> PaddedWithZeros(const OpCall& call, std::span<const eval::Padding> padding) {
  const Type& type = ResultType(call);
  GRAFT_ASSIGN_OR_RETURN(
      const Tensor zero,
      eval::Zeros(IsQuantized(type) ? type.WithShape({}) : Type(type.dtype(), {})));
  return eval::Pad(Stored(call, 0), padding, zero);
}

absl::StatusOr<Tensor> Pad(const OpCall& call) {
  if (!call.has_operand(2)) return PaddedWithZeros(call, PaddingIn(call, 1));
  return eval::Pad(Stored(call, 0), PaddingIn(call, 1), Stored(call, 2));
}

absl::StatusOr<Tensor> MirrorPad(const OpCall& call) {
  const bool reflects = call.attr("mode").as_string() == "REFLECT";
  return eval::Pad(Stored(call, 0), PaddingIn(call, 1),
                   reflects ? eval::Border::kReflect : eval::Border::kSymmetric);
}

absl::StatusOr<Tensor> Tile(const OpCall& call) {
  return eval::Tile(Stored(call, 0), IntsOf(call, 1));
}

template <int kData>
absl::StatusOr<Tensor> Broadcast(const OpCall& call) {
  return eval::BroadcastTo(Stored(call, kData), ResultShape(call));
}

absl::StatusOr<Tensor> Reverse(const OpCall& call) {
  return eval::Reverse(Stored(call, 0), IntsOf(call, 1));
}

absl::StatusOr<Tensor> ReverseSequence(const OpCall& call) {
  const Shape& shape = ResultShape(call);
  GRAFT_ASSIGN_OR_RETURN(const int time,
                         eval::ResolveAxis(call.attr("seq_dim").as_int(), shape.rank()));
  GRAFT_ASSIGN_OR_RETURN(const int batch,
                         eval::ResolveAxis(call.attr("batch_dim").as_int(), shape.rank()));
  const std::vector<int64_t> lengths = IntsOf(call, 1);
  if (time == batch || std::ssize(lengths) != shape[batch] || std::ranges::min(lengths) < 0 ||
      std::ranges::max(lengths) > shape[time]) {
    return Invalid("the lengths do not fit axes ", batch, " and ", time, " of ", ToString(shape));
  }
  const eval::AxisSplit steps(shape, time);
  const eval::AxisSplit sequences(shape, batch);
  std::vector<int64_t> sources(shape.num_elements());
  for (int64_t i = 0; i < std::ssize(sources); ++i) {
    const int64_t step = i / steps.inner % steps.size;
    const int64_t length = lengths[i / sequences.inner % sequences.size];
    sources[i] = step < length ? i + ((length - 1 - (2 * step)) * steps.inner) : i;
  }
  return eval::TakeRuns(Stored(call, 0), sources, 1, shape);
}

constexpr std::array<int64_t, 6> kSwapMiddle = {0, 1, 3, 2, 4, 5};

absl::StatusOr<Tensor> SpaceToDepth(const OpCall& call) {
  const int64_t block = call.attr("block_size").as_int();
  const Shape& shape = ResultShape(call);
  return eval::Shuffle(Stored(call, 0),
                       {shape[0], shape[1], block, shape[2], block, call.type(0).shape()[3]},
                       kSwapMiddle, shape);
}

absl::StatusOr<Tensor> DepthToSpace(const OpCall& call) {
  const int64_t block = call.attr("block_size").as_int();
  const Shape& shape = call.type(0).shape();
  return eval::Shuffle(Stored(call, 0),
                       {shape[0], shape[1], shape[2], block, block, ResultShape(call)[3]},
                       kSwapMiddle, ResultShape(call));
}

// [batch, size / block, block, ..., channels] -> [block..., batch, size / block..., channels]
absl::StatusOr<Tensor> SpaceToBatch(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Tensor padded, PaddedWithZeros(call, PaddingIn(call, 2, 1)));
  const std::vector<int64_t> blocks = IntsOf(call, 1);
  const int64_t spatial = std::ssize(blocks);
  Dims split = {padded.shape()[0]};
  Dims order((2 * spatial) + 2, 0);
  for (int64_t i = 0; i < spatial; ++i) {
    split.insert(split.end(), {ResultShape(call)[i + 1], blocks[i]});
    order[i] = (2 * i) + 2;
    order[spatial + 1 + i] = (2 * i) + 1;
  }
  split.push_back(padded.shape()[-1]);
  order.back() = -1;
  return eval::Shuffle(padded, split, order, ResultShape(call));
}

// The reverse, and then the crop.
absl::StatusOr<Tensor> BatchToSpace(const OpCall& call) {
  const Shape& shape = call.type(0).shape();
  const std::vector<int64_t> blocks = IntsOf(call, 1);
  const int64_t spatial = std::ssize(blocks);
  Dims whole = shape.dims();
  whole[0] = ResultShape(call)[0];
  Dims split(blocks.begin(), blocks.end());
  split.insert(split.end(), whole.begin(), whole.end());
  Dims order = {spatial};
  for (int64_t i = 0; i < spatial; ++i) {
    order.insert(order.end(), {spatial + 1 + i, i});
    whole[i + 1] *= blocks[i];
  }
  order.push_back(-1);
  GRAFT_ASSIGN_OR_RETURN(const Tensor image, eval::Shuffle(Stored(call, 0), split, order, whole));
  std::vector<eval::Stride> kept;
  for (const eval::Padding& crop : PaddingIn(call, 2, 1)) {
    kept.push_back({.start = crop.before, .count = ResultShape(call)[std::ssize(kept)]});
  }
  return eval::StridedSlice(image, kept);
}

absl::StatusOr<Tensor> Dilate(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Tensor value, eval::Reshape(Stored(call, 2), {}));
  GRAFT_ASSIGN_OR_RETURN(const Tensor filled, eval::BroadcastTo(value, ResultShape(call)));
  return eval::Overwrite(filled, Stored(call, 0), Dims(call.type(0).rank(), 0), IntsOf(call, 1));
}

absl::StatusOr<Tensor> OneHot(const OpCall& call) {
  const Shape& shape = ResultShape(call);
  GRAFT_ASSIGN_OR_RETURN(const int axis,
                         eval::ResolveAxis(call.attr("axis").as_int(), shape.rank()));
  const eval::AxisSplit split(shape, axis);
  const std::vector<int64_t> indices = IntsOf(call, 0);
  std::vector<uint8_t> flags(shape.num_elements());
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    if (indices[i] < 0 || indices[i] >= split.size) continue;
    flags[(((i / split.inner * split.size) + indices[i]) * split.inner) + (i % split.inner)] = 1;
  }
  GRAFT_ASSIGN_OR_RETURN(const Tensor on, eval::Reshape(Stored(call, 2), {}));
  GRAFT_ASSIGN_OR_RETURN(const Tensor off, eval::Reshape(Stored(call, 3), {}));
  return eval::Select(Tensor::Adopt(Type(DType::kBool, shape), std::move(flags)), on, off);
}

constexpr auto kLayoutKernels = std::to_array<KernelEntry>({
    {"expand_dims reshape squeeze", Reshape},
    {"transpose", Transpose},
    {"concatenation", Concatenation},
    {"pack", Pack},
    {"unpack", Unpack},
    {"split", Split<1, 0>},
    {"split_v", Split<0, 2>},
    {"slice", Slice},
    {"strided_slice", StridedSlice},
    {"pad padv2", Pad},
    {"mirror_pad", MirrorPad},
    {"tile", Tile},
    {"broadcast_to", Broadcast<0>},
    {"fill", Broadcast<1>},
    {"reverse_v2", Reverse},
    {"reverse_sequence", ReverseSequence},
    {"space_to_depth", SpaceToDepth},
    {"depth_to_space", DepthToSpace},
    {"space_to_batch_nd", SpaceToBatch},
    {"batch_to_space_nd", BatchToSpace},
    {"dilate", Dilate},
    {"one_hot", OneHot},
});

}  // namespace

std::span<const KernelEntry> LayoutKernels() { return kLayoutKernels; }

}  // namespace graft::tflite
