// Kernels that gather, scatter or search.

#include <array>
#include <numeric>

#include "lib/eval/movement.h"
#include "lib/eval/reduction.h"
#include "lib/tflite/ops/kernels.h"

namespace graft::tflite {
namespace {

using eval::Reduction;

absl::StatusOr<Tensor> Gather(const OpCall& call) {
  return eval::Gather(Stored(call, 0), Stored(call, 1), call.attr("axis").as_int(),
                      call.attr("batch_dims").as_int());
}

absl::StatusOr<Tensor> GatherNd(const OpCall& call) {
  return eval::GatherNd(Stored(call, 0), Stored(call, 1));
}

// A quantized table has a scale for all rows or for each, and its zero points are ignored.
absl::StatusOr<Tensor> EmbeddingLookup(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(Tensor rows, eval::Gather(Stored(call, 1), Stored(call, 0), 0));
  if (rows.dtype() == ResultType(call).dtype()) return rows;
  const Quantization* table = call.type(1).quantization();
  if (table == nullptr || IsUnsigned(rows.dtype()) || !IsFloat(ResultType(call).dtype()) ||
      (!table->is_per_tensor() && table->axis != 0)) {
    return NotCovered(call);
  }
  Quantization picked;
  for (const int64_t row : IntsOf(call, 0)) {
    picked.scales.push_back(table->scales[table->is_per_tensor() ? 0 : row]);
    picked.zero_points.push_back(0);
  }
  GRAFT_ASSIGN_OR_RETURN(rows,
                         eval::Dequantize(rows.WithType(rows.type().WithQuantization(picked))));
  return eval::Cast(rows, ResultType(call).dtype());
}

// Combines each run of `length` numbers with what is at its start. A negative start drops the run.
template <typename Number, typename Combine>
std::vector<Number> CombineRuns(std::vector<Number> result, const std::vector<Number>& numbers,
                                std::span<const int64_t> starts, const Combine& combine) {
  const size_t length = starts.empty() ? 0 : numbers.size() / starts.size();
  for (size_t run = 0; run < starts.size(); ++run) {
    for (size_t i = 0; i < length && starts[run] >= 0; ++i) {
      result[starts[run] + i] = combine(result[starts[run] + i], numbers[(run * length) + i]);
    }
  }
  return result;
}

absl::StatusOr<Tensor> Scatter(const OpCall& call, Reduction reduction, int data,
                               std::span<const int64_t> starts) {
  const Tensor x = Stored(call, data);
  const Type& type = ResultType(call);
  GRAFT_RETURN_IF_ERROR(eval::CheckNumbers(x));
  GRAFT_RETURN_IF_ERROR(eval::CheckShape(type.shape()));
  const size_t count = type.shape().num_elements();
  const auto scatter = [&]<typename Number>(const std::vector<Number>& numbers, Number lowest,
                                            Number highest, auto add, auto multiply) {
    Number initial = reduction == Reduction::kProduct ? 1 : 0;
    if (reduction == Reduction::kMaximum) initial = lowest;
    if (reduction == Reduction::kMinimum) initial = highest;
    return CombineRuns(std::vector(count, initial), numbers, starts, [&](Number a, Number b) {
      if (reduction == Reduction::kMaximum) return std::max(a, b);
      if (reduction == Reduction::kMinimum) return std::min(a, b);
      return reduction == Reduction::kProduct ? multiply(a, b) : add(a, b);
    });
  };
  if (x.dtype() == DType::kFloat32) {
    constexpr double kLargest = std::numeric_limits<float>::max();
    return eval::StoreDoubles(
        type, scatter(eval::Doubles(x), -kLargest, kLargest, std::plus(), std::multiplies()));
  }
  if (IsFloat(x.dtype()) || x.dtype() == DType::kUInt64) return NotCovered(call);
  const eval::IntRange range = eval::RangeOf(x.dtype());
  return eval::StoreInts(type, scatter(eval::Ints(x), range.min, range.max, eval::WrappingAdd,
                                       eval::WrappingMultiply));
}

absl::StatusOr<Tensor> ScatterNd(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const auto starts, eval::SliceStarts(ResultShape(call), Stored(call, 0)));
  return Scatter(call, Reduction::kSum, 1, starts);
}

template <Reduction kReduction>
absl::StatusOr<Tensor> Segments(const OpCall& call) {
  if (IsQuantized(call.type(0)) || !ResultShape(call).is_static()) return NotCovered(call);
  const eval::AxisSplit segments(ResultShape(call), 0);
  std::vector<int64_t> starts = IntsOf(call, 1);
  for (int64_t& id : starts) {
    if (id >= segments.size) return Invalid("there is no segment ", id);
    id = id < 0 ? -1 : id * segments.inner;
  }
  return Scatter(call, kReduction, 0, starts);
}

// The elements of `first` and then those of `second`, at the flat positions `sources`.
absl::StatusOr<Tensor> PickFromBoth(const OpCall& call, const Tensor& first, const Tensor& second,
                                    std::span<const int64_t> sources) {
  Tensors parts = {first, second};
  for (Tensor& part : parts) {
    GRAFT_ASSIGN_OR_RETURN(part, eval::Reshape(part, {part.num_elements()}));
  }
  GRAFT_ASSIGN_OR_RETURN(const Tensor both, eval::Concatenate(parts, 0));
  return eval::TakeRuns(both, sources, 1, ResultShape(call));
}

// The indices are a matrix of coordinates, or positions in a vector.
absl::StatusOr<Tensor> SparseToDense(const OpCall& call) {
  Tensor indices = Stored(call, 0);
  if (indices.shape().rank() < 2) {
    GRAFT_ASSIGN_OR_RETURN(indices, eval::Reshape(indices, {indices.num_elements(), 1}));
  }
  GRAFT_ASSIGN_OR_RETURN(const auto places, eval::SliceStarts(ResultShape(call), indices));
  if (indices.shape()[-1] != ResultShape(call).rank()) return Invalid("coordinates are missing");
  GRAFT_ASSIGN_OR_RETURN(const Tensor values,
                         eval::BroadcastTo(Stored(call, 2), {std::ssize(places)}));
  GRAFT_ASSIGN_OR_RETURN(const Tensor fallback, eval::Reshape(Stored(call, 3), {}));
  std::vector<int64_t> sources(ResultShape(call).num_elements(), std::ssize(places));
  for (int64_t i = 0; i < std::ssize(places); ++i) sources[places[i]] = i;
  return PickFromBoth(call, values, fallback, sources);
}

absl::StatusOr<Tensor> WithDiagonal(const OpCall& call, const Tensor& matrices,
                                    const Tensor& diagonals) {
  const int64_t rows = matrices.shape()[-2];
  const int64_t columns = matrices.shape()[-1];
  const int64_t length = std::min(rows, columns);
  std::vector<int64_t> sources(matrices.num_elements());
  std::iota(sources.begin(), sources.end(), 0);
  for (int64_t i = 0; i < diagonals.num_elements(); ++i) {
    sources[(i / length * rows * columns) + (i % length * (columns + 1))] = std::ssize(sources) + i;
  }
  return PickFromBoth(call, matrices, diagonals, sources);
}

absl::StatusOr<Tensor> MatrixDiag(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Tensor zeros,
                         eval::Zeros(Type(ResultType(call).dtype(), ResultShape(call))));
  return WithDiagonal(call, zeros, Stored(call, 0));
}

absl::StatusOr<Tensor> MatrixSetDiag(const OpCall& call) {
  return WithDiagonal(call, Stored(call, 0), Stored(call, 1));
}

// The patch is moved as far as it takes to fit.
absl::StatusOr<Tensor> DynamicUpdateSlice(const OpCall& call) {
  std::vector<int64_t> start = IntsOf(call, 2);
  for (int axis = 0; axis < std::ssize(start); ++axis) {
    const int64_t last = call.type(0).shape()[axis] - call.type(1).shape()[axis];
    start[axis] = std::clamp<int64_t>(start[axis], 0, last);
  }
  return eval::Overwrite(Stored(call, 0), Stored(call, 1), start);
}

absl::StatusOr<Tensor> Where(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(eval::CheckNumbers(*call.value(0)));
  const Shape& shape = call.type(0).shape();
  const std::vector<double> flags = eval::Doubles(*call.value(0));
  std::vector<int64_t> coordinates;
  for (int64_t i = 0; i < std::ssize(flags); ++i) {
    if (flags[i] == 0) continue;
    int64_t stride = std::ssize(flags);
    for (const int64_t dim : shape.dims()) coordinates.push_back(i / (stride /= dim) % dim);
  }
  return eval::StoreInts(ResultType(call), coordinates);
}

constexpr auto kIndexingKernels = std::to_array<KernelEntry>({
    {"gather", Gather},
    {"gather_nd", GatherNd},
    {"embedding_lookup", EmbeddingLookup},
    {"scatter_nd", ScatterNd},
    {"segment_sum unsorted_segment_sum", Segments<Reduction::kSum>},
    {"unsorted_segment_prod", Segments<Reduction::kProduct>},
    {"unsorted_segment_max", Segments<Reduction::kMaximum>},
    {"unsorted_segment_min", Segments<Reduction::kMinimum>},
    {"sparse_to_dense", SparseToDense},
    {"matrix_diag", MatrixDiag},
    {"matrix_set_diag", MatrixSetDiag},
    {"dynamic_update_slice", DynamicUpdateSlice},
    {"where", Where},
});

}  // namespace

std::span<const KernelEntry> IndexingKernels() { return kIndexingKernels; }

}  // namespace graft::tflite
