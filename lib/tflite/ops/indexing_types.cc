// Type rules of operators that gather, scatter or search.

#include <algorithm>
#include <array>

#include "graft/ir/status.h"
#include "lib/eval/numbers.h"
#include "lib/support/strings.h"
#include "lib/tflite/ops/operands.h"
#include "lib/tflite/ops/tables.h"

namespace graft::tflite {
namespace {

using enum DType;

// `head`, and then the dimensions of `shape` from `first` on.
Shape Joined(Dims head, const Shape& shape, int64_t first) {
  if (!shape.has_rank()) return shape;
  head.insert(head.end(), shape.dims().begin() + first, shape.dims().end());
  return head;
}

absl::StatusOr<Type> Gather(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckIndices(call, 1));
  const Shape& from = call.type(0).shape();
  const Shape& picks = call.type(1).shape();
  if (!from.has_rank() || !picks.has_rank()) return Copied(call, 0, Shape::Unranked());
  GRAFT_ASSIGN_OR_RETURN(const int axis,
                         eval::ResolveAxis(call.attr("axis").as_int(), from.rank()));
  int64_t batch_dims = call.attr("batch_dims").as_int();
  if (batch_dims < 0) batch_dims += picks.rank();
  if (batch_dims < 0 || batch_dims > std::min(axis, picks.rank())) {
    return Invalid("batch_dims cannot be ", call.attr("batch_dims").as_int());
  }
  Dims dims(from.dims().begin(), from.dims().begin() + axis);
  for (int i = 0; i < batch_dims; ++i) {
    GRAFT_ASSIGN_OR_RETURN(dims[i], Agree(dims[i], picks[i], "the batch sizes"));
  }
  return Copied(call, 0, Joined(Joined(dims, picks, batch_dims).dims(), from, axis + 1));
}

// The shape of the slices of `whole` that the coordinates in `indices` name.
absl::StatusOr<Shape> SlicesOf(const Shape& whole, const Shape& indices) {
  if (indices.rank() == 0 || (whole.has_rank() && indices[-1] > whole.rank())) {
    return Invalid("indices of ", ToString(indices), " do not fit ", ToString(whole));
  }
  if (indices[-1] == kDynamic) return Shape::Unranked();
  return Joined(Dims(indices.dims().begin(), indices.dims().end() - 1), whole, indices[-1]);
}

absl::StatusOr<Type> GatherNd(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckIndices(call, 1));
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, SlicesOf(call.type(0).shape(), call.type(1).shape()));
  return Copied(call, 0, shape);
}

absl::StatusOr<Type> ScatterNd(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckIndices(call, 0));
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, ShapeIn(call, 2));
  GRAFT_ASSIGN_OR_RETURN(const Shape slices, SlicesOf(shape, call.type(0).shape()));
  GRAFT_RETURN_IF_ERROR(Agree(slices, call.type(1).shape()).status());
  return Type(call.type(1).dtype(), shape);
}

absl::StatusOr<Type> SparseToDense(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckIndices(call, 0));
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, ShapeIn(call, 1));
  return Copied(call, 2, 3, shape);
}

absl::StatusOr<Shape> RowsOf(const OpCall& call, int keys, int table) {
  GRAFT_RETURN_IF_ERROR(CheckIndices(call, keys));
  GRAFT_RETURN_IF_ERROR(CheckMinRank(call, table, 1));
  GRAFT_ASSIGN_OR_RETURN(const Dims count, DimsOf(call, keys, 1));
  return Joined(count, call.type(table).shape(), 1);
}

// A quantized table may give floats.
absl::StatusOr<Type> EmbeddingLookup(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, RowsOf(call, 0, 1));
  return Type(StatedDType(call, call.type(1).dtype()), shape);
}

absl::StatusOr<Type> EmbeddingLookupSparse(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckMinRank(call, 4, 1));
  GRAFT_ASSIGN_OR_RETURN(const Shape dense, ShapeIn(call, 2));
  if (dense.rank() < 1) return Type(kFloat32, Shape::Unranked());
  const Dims groups(dense.dims().begin(), dense.dims().end() - 1);
  return Type(kFloat32, Joined(groups, call.type(4).shape(), 1));
}

absl::StatusOr<Types> HashtableLookup(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, RowsOf(call, 0, 2));
  return Types{Type(call.type(2).dtype(), shape), Type(kUInt8, {call.type(0).shape()[0]})};
}

absl::StatusOr<Type> LshProjection(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Dims hash, DimsOf(call, 0, 2));
  const bool is_dense = call.attr("type").as_string() == "DENSE";
  return Type(kInt32, {is_dense ? Times(hash[0], hash[1]) : hash[0]});
}

absl::StatusOr<Type> SegmentSum(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, RowsOf(call, 1, 0));
  GRAFT_RETURN_IF_ERROR(Agree(shape, call.type(0).shape()).status());
  const auto ids = call.value(1) != nullptr ? call.value(1)->ToInts() : std::nullopt;
  int64_t count = kDynamic;
  if (ids) {
    if (!std::ranges::is_sorted(*ids) || (!ids->empty() && ids->front() < 0)) {
      return Invalid("the segment ids are negative or not sorted");
    }
    count = ids->empty() ? 0 : Plus(ids->back(), 1);
  }
  return Type(call.type(0).dtype(), Joined({count}, shape, 1));
}

absl::StatusOr<Type> UnsortedSegment(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckIndices(call, 1));
  GRAFT_ASSIGN_OR_RETURN(const MaybeInt stated, ScalarOf(call, 2));
  GRAFT_ASSIGN_OR_RETURN(const int64_t count, SizeIn(stated));
  const Shape& data = call.type(0).shape();
  const Shape& ids = call.type(1).shape();
  if (!ids.has_rank()) return Type(call.type(0).dtype(), ids);
  GRAFT_RETURN_IF_ERROR(CheckMinRank(call, 0, ids.rank()));
  GRAFT_RETURN_IF_ERROR(Agree(data, Joined(ids.dims(), data, ids.rank())).status());
  return Type(call.type(0).dtype(), Joined({count}, data, ids.rank()));
}

absl::StatusOr<Type> DynamicUpdateSlice(const OpCall& call) {
  const Shape& shape = call.type(0).shape();
  if (shape.has_rank()) {
    GRAFT_ASSIGN_OR_RETURN(const Dims patch, DimsOf(call, 1, shape.rank()));
    GRAFT_RETURN_IF_ERROR(ElementsOf(call, 2, shape.rank()).status());
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] == kDynamic || patch[axis] <= shape[axis]) continue;
      return Invalid(ToString(Shape(patch)), " does not fit in ", ToString(shape));
    }
  }
  return Copied(call, 0, 1, shape);
}

absl::StatusOr<Type> MatrixDiag(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckMinRank(call, 0, 1));
  const Shape& shape = call.type(0).shape();
  return Copied(call, 0, Joined(shape.dims(), shape, shape.rank() - 1));
}

absl::StatusOr<Type> MatrixSetDiag(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckMinRank(call, 0, 2));
  const Shape& shape = call.type(0).shape();
  if (shape.has_rank()) {
    Dims diagonal(shape.dims().begin(), shape.dims().end() - 1);
    diagonal.back() = std::min(shape[-2], shape[-1]);
    GRAFT_RETURN_IF_ERROR(Agree(diagonal, call.type(1).shape()).status());
  }
  return Copied(call, 0, 1, shape);
}

absl::StatusOr<Type> Where(const OpCall& call) {
  int64_t count = kDynamic;
  if (const auto flags = call.value(0) != nullptr ? call.value(0)->ToDoubles() : std::nullopt) {
    count = std::ssize(*flags) - std::ranges::count(*flags, 0.0);
  }
  return Type(kInt64, {count, call.type(0).rank()});
}

// Version 5 has one operand more, and gives the scores too.
absl::StatusOr<Types> NonMaxSuppression(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckDType(call, 0, {kFloat32}));
  GRAFT_RETURN_IF_ERROR(CheckDType(call, 1, {kFloat32}));
  GRAFT_ASSIGN_OR_RETURN(const Dims scores, DimsOf(call, 1, 1));
  GRAFT_RETURN_IF_ERROR(Agree(call.type(0).shape(), {scores[0], 4}).status());
  GRAFT_ASSIGN_OR_RETURN(const MaybeInt stated, ScalarOf(call, 2));
  GRAFT_ASSIGN_OR_RETURN(const int64_t most, SizeIn(stated));
  Types results = {Type(kInt32, {most})};
  if (call.num_operands() == 6) results.push_back(Type(kFloat32, {most}));
  results.push_back(Type(kInt32, {}));
  return results;
}

absl::StatusOr<Type> StablehloGather(const OpCall& call) {
  const Shape& indices = call.type(1).shape();
  if (!indices.has_rank()) return Copied(call, 0, indices);
  Dims dims = indices.dims();
  if (const int64_t axis = call.attr("index_vector_dim").as_int();
      axis >= 0 && axis < indices.rank()) {
    dims.erase(dims.begin() + axis);
  }
  const std::span<const int64_t> sizes = call.attr("slice_sizes").as_ints();
  const std::span<const int64_t> collapsed = call.attr("collapsed_slice_dims").as_ints();
  std::span<const int64_t> places = call.attr("offset_dims").as_ints();
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    if (std::ranges::count(collapsed, axis) != 0) continue;
    if (places.empty() || places[0] < 0 || places[0] > std::ssize(dims) || sizes[axis] < 0) {
      return Invalid("offset_dims does not fit slice_sizes");
    }
    dims.insert(dims.begin() + places[0], sizes[axis]);
    places = places.subspan(1);
  }
  return Copied(call, 0, dims);
}

// The operands are the arrays, the indices, and an update for each array.
absl::StatusOr<Types> StablehloScatter(const OpCall& call) {
  Types results;
  for (int i = 0; i < call.num_operands() / 2; ++i) results.push_back(call.type(i));
  return results;
}

constexpr auto kIndexingRules = std::to_array<RuleEntry>({
    {"gather", Gather},
    {"gather_nd", GatherNd},
    {"scatter_nd", ScatterNd},
    {"sparse_to_dense", SparseToDense},
    {"embedding_lookup", EmbeddingLookup},
    {"embedding_lookup_sparse", EmbeddingLookupSparse},
    {"hashtable_lookup", HashtableLookup},
    {"lsh_projection", LshProjection},
    {"segment_sum", SegmentSum},
    {"unsorted_segment_max unsorted_segment_min unsorted_segment_prod unsorted_segment_sum",
     UnsortedSegment},
    {"dynamic_update_slice", DynamicUpdateSlice},
    {"matrix_diag", MatrixDiag},
    {"matrix_set_diag", MatrixSetDiag},
    {"where", Where},
    {"non_max_suppression_v4 non_max_suppression_v5", NonMaxSuppression},
    {"stablehlo_gather", StablehloGather},
    {"stablehlo_scatter", StablehloScatter},
});

}  // namespace

std::span<const RuleEntry> IndexingRules() { return kIndexingRules; }

}  // namespace graft::tflite
