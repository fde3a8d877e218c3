// Operators that pick or place elements by indices. A negative index counts from the end.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "graft/ir/limits.h"
#include "graft/ir/status.h"
#include "lib/eval/cells.h"
#include "lib/eval/elementwise.h"
#include "lib/eval/movement.h"
#include "lib/eval/numbers.h"
#include "lib/onnx/ops/operands.h"
#include "lib/onnx/ops/table.h"
#include "lib/onnx/opsets.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

using Positions = std::vector<int64_t>;

absl::StatusOr<Positions> IndicesOf(const Tensor& indices) {
  auto ints = indices.ToInts();
  if (!ints) return Invalid("its indices are not integers");
  return *std::move(ints);
}

absl::StatusOr<int64_t> ResolveIndex(int64_t index, int64_t size) {
  if (index < -size || index >= size)
    return Invalid("the index ", index, " is out of range for the size ", size);
  return index < 0 ? index + size : index;
}

absl::StatusOr<Type> InferGather(const OpCall& call) {
  const Shape &data = ShapeOf(call), &indices = ShapeOf(call, 1);
  if (!data.has_rank() || !indices.has_rank()) return Shaped(call, Shape::Unranked());
  GRAFT_ASSIGN_OR_RETURN(const int axis,
                         eval::ResolveAxis(call.attr("axis").as_int(), data.rank()));
  Dims dims = data.dims();
  dims.insert(dims.erase(dims.begin() + axis), indices.dims().begin(), indices.dims().end());
  return Shaped(call, dims);
}

absl::StatusOr<Tensor> RunGather(const OpCall& call) {
  const int64_t axis = call.attr("axis").as_int();
  GRAFT_ASSIGN_OR_RETURN(Positions indices, IndicesOf(In(call, 1)));
  for (int64_t& index : indices) {
    GRAFT_ASSIGN_OR_RETURN(index, ResolveIndex(index, ShapeOf(call)[axis]));
  }
  return eval::Gather(In(call), Tensor::Of(ShapeOf(call, 1), std::move(indices)), axis);
}

// The flat position in the data that each index of GatherElements or ScatterElements names.
absl::StatusOr<Positions> ElementPositions(const OpCall& call) {
  const Shape &data = ShapeOf(call), &picks = ShapeOf(call, 1);
  if (data.rank() != picks.rank()) return Invalid("the ranks of its data and its indices differ");
  GRAFT_ASSIGN_OR_RETURN(const int along,
                         eval::ResolveAxis(call.attr("axis").as_int(), data.rank()));
  GRAFT_ASSIGN_OR_RETURN(Positions positions, IndicesOf(In(call, 1)));
  for (int64_t i = 0; i < std::ssize(positions); ++i) {
    int64_t position = 0, stride = 1, rest = i;
    for (int axis = data.rank(); axis-- > 0; rest /= picks[axis], stride *= data[axis]) {
      GRAFT_ASSIGN_OR_RETURN(
          const int64_t index,
          ResolveIndex(axis == along ? positions[i] : rest % picks[axis], data[axis]));
      position += index * stride;
    }
    positions[i] = position;
  }
  return positions;
}

absl::StatusOr<Tensor> RunGatherElements(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Positions positions, ElementPositions(call));
  return eval::TakeRuns(In(call), positions, 1, ShapeOf(call, 1));
}

absl::StatusOr<Type> InferGatherNd(const OpCall& call) {
  const Shape &data = ShapeOf(call), &indices = ShapeOf(call, 1);
  if (!data.has_rank() || indices[-1] < 0) return Shaped(call, Shape::Unranked());
  const int64_t batch = call.attr("batch_dims").as_int();
  if (batch < 0 || batch >= indices.rank() || batch + indices[-1] > data.rank())
    return Invalid("its indices do not fit its data");
  Dims dims(indices.dims().begin(), indices.dims().end() - 1);
  dims.insert(dims.end(), data.dims().begin() + batch + indices[-1], data.dims().end());
  return Shaped(call, dims);
}

struct Runs {
  Positions starts;
  int64_t length = 1;
};

// The slices of the data that the tuples of GatherND or ScatterND name.
absl::StatusOr<Runs> RunsOfTuples(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(InferGatherNd(call).status());
  const Shape &data = ShapeOf(call), &tuples = ShapeOf(call, 1);
  const auto batch = static_cast<int>(call.attr("batch_dims").as_int()),
             depth = static_cast<int>(tuples[-1]);
  if (depth < 1 ||
      !std::equal(data.dims().begin(), data.dims().begin() + batch, tuples.dims().begin()))
    return Invalid("its indices do not fit its data");
  GRAFT_ASSIGN_OR_RETURN(const Positions indices, IndicesOf(In(call, 1)));
  Runs runs = {.length = eval::Product(data, batch + depth, data.rank())};
  const int64_t per_batch = eval::Product(tuples, batch, tuples.rank() - 1);
  for (int64_t i = 0; i < std::ssize(indices) / depth; ++i) {
    int64_t position = i / per_batch;
    for (int d = 0; d < depth; ++d) {
      GRAFT_ASSIGN_OR_RETURN(const int64_t index,
                             ResolveIndex(indices[(i * depth) + d], data[batch + d]));
      position = (position * data[batch + d]) + index;
    }
    runs.starts.push_back(position * runs.length);
  }
  return runs;
}

absl::StatusOr<Tensor> RunGatherNd(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Runs runs, RunsOfTuples(call));
  return eval::TakeRuns(In(call), runs.starts, runs.length, call.results[0].shape());
}

absl::StatusOr<Tensor> Accumulated(const OpCall& call, const Runs& runs) {
  const std::string_view how = call.attr("reduction").as_string();
  const auto combine = [&](double a, double b) {
    return how == "add"   ? a + b
           : how == "mul" ? a * b
           : how == "max" ? std::max(a, b)
                          : std::min(a, b);
  };
  if (!IsFloat(In(call).dtype()) ||
      std::ranges::count(std::array{"add", "mul", "max", "min"}, how) == 0)
    return Unimplemented("this reduction is not covered");
  std::vector<double> numbers = eval::Doubles(In(call));
  const std::vector<double> updates = eval::Doubles(In(call, 2));
  for (int64_t i = 0; i < std::ssize(updates); ++i) {
    double& number = numbers[runs.starts[i / runs.length] + (i % runs.length)];
    number = combine(number, updates[i]);
  }
  return eval::StoreDoubles(call.type(0), numbers);
}

absl::StatusOr<Tensor> RunScatter(const OpCall& call) {
  Runs runs;
  if (call.op->name == "onnx.ScatterND") {
    GRAFT_ASSIGN_OR_RETURN(runs, RunsOfTuples(call));
  } else {
    GRAFT_ASSIGN_OR_RETURN(runs.starts, ElementPositions(call));
  }
  GRAFT_RETURN_IF_ERROR(eval::CheckSameDType(In(call), In(call, 2)));
  if (eval::WrappingMultiply(std::ssize(runs.starts), runs.length) != In(call, 2).num_elements())
    return Invalid("its updates do not fit its indices");
  if (call.attr("reduction").as_string() != "none") return Accumulated(call, runs);
  GRAFT_ASSIGN_OR_RETURN(const eval::Cells data, eval::Cells::Of(In(call)));
  GRAFT_ASSIGN_OR_RETURN(const eval::Cells updates, eval::Cells::Of(In(call, 2)));
  GRAFT_ASSIGN_OR_RETURN(eval::Cells result, eval::Cells::For(call.type(0)));
  result.CopyRun(0, data, 0, In(call).num_elements());
  for (int64_t i = 0; i < std::ssize(runs.starts); ++i)
    result.CopyRun(runs.starts[i], updates, i * runs.length, runs.length);
  return std::move(result).Finish();
}

absl::StatusOr<Type> InferNonZero(const OpCall& call) {
  const int rank = ShapeOf(call).rank();
  return Type(DType::kInt64, {rank > 0 ? rank : kDynamic, kDynamic});
}

absl::StatusOr<Tensor> RunNonZero(const OpCall& call) {
  const Shape& shape = ShapeOf(call);
  if (shape.rank() == 0) return Unimplemented("runtimes differ on a scalar");
  GRAFT_RETURN_IF_ERROR(eval::CheckNumbers(In(call)));
  const std::vector<double> numbers = eval::Doubles(In(call));
  Positions coordinates;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const eval::AxisSplit split(shape, axis);
    for (int64_t i = 0; i < std::ssize(numbers); ++i) {
      if (numbers[i] != 0) coordinates.push_back(i / split.inner % split.size);
    }
  }
  const Shape result = {shape.rank(), std::ssize(coordinates) / shape.rank()};
  return Tensor::Of(result, std::move(coordinates));
}

absl::StatusOr<Type> InferOneHot(const OpCall& call) {
  if (!ShapeOf(call).has_rank()) return call.type(2).WithShape(Shape::Unranked());
  Dims dims = ShapeOf(call).dims();
  GRAFT_ASSIGN_OR_RETURN(const int axis,
                         eval::ResolveAxis(call.attr("axis").as_int(), ShapeOf(call).rank() + 1));
  const double depth = NumberOf(call, 1).value_or(0);
  dims.insert(dims.begin() + axis,
              depth >= 1 && depth <= kMaxElements ? static_cast<int64_t>(depth) : kDynamic);
  return call.type(2).WithShape(dims);
}

absl::StatusOr<Tensor> RunOneHot(const OpCall& call) {
  const Shape& shape = call.results[0].shape();
  GRAFT_RETURN_IF_ERROR(eval::CheckShape(shape));
  GRAFT_ASSIGN_OR_RETURN(const int axis,
                         eval::ResolveAxis(call.attr("axis").as_int(), shape.rank()));
  GRAFT_ASSIGN_OR_RETURN(const Tensor indices, eval::Cast(In(call), DType::kInt64));
  const eval::AxisSplit split(shape, axis);
  Positions choices(shape.num_elements());
  for (int64_t i = 0; i < indices.num_elements(); ++i) {
    const absl::StatusOr<int64_t> index = ResolveIndex(indices.elements<int64_t>()[i], split.size);
    if (index.ok())
      choices[(((i / split.inner * split.size) + *index) * split.inner) + (i % split.inner)] = 1;
  }
  return eval::Gather(In(call, 2), Tensor::Of(shape, std::move(choices)), 0);
}

absl::StatusOr<Tensor> RunTriangle(const OpCall& call) {
  const Shape& shape = ShapeOf(call);
  if (shape.rank() < 2) return Invalid("it needs matrices");
  const double diagonal = NumberOf(call, 1).value_or(0);
  const bool is_upper = call.attr("upper").as_bool();
  std::vector<uint8_t> keeps(shape[-2] * shape[-1]);
  for (int64_t i = 0; i < std::ssize(keeps); ++i) {
    const int64_t offset = (i % shape[-1]) - (i / shape[-1]);
    keeps[i] = is_upper ? static_cast<double>(offset) >= diagonal
                        : static_cast<double>(offset) <= diagonal;
  }
  GRAFT_ASSIGN_OR_RETURN(const Tensor zero, eval::Zeros(Shaped(call, {})));
  return eval::Select(Tensor::Adopt({DType::kBool, {shape[-2], shape[-1]}}, std::move(keeps)),
                      In(call), zero);
}

absl::StatusOr<Type> InferSparse(const OpCall& call) {
  const Shape shape(call.attr("dims").as_ints());
  if (!shape.is_static()) return Invalid("it has a negative dimension");
  return Shaped(call, shape);
}

// The indices are flat, or else a tuple for each value.
absl::StatusOr<Tensor> RunSparse(const OpCall& call) {
  const Type& type = call.results[0];
  const bool is_flat = ShapeOf(call, 1).rank() == 1;
  GRAFT_ASSIGN_OR_RETURN(
      const Positions positions,
      is_flat ? IndicesOf(In(call, 1)) : eval::SliceStarts(type.shape(), In(call, 1)));
  if (std::ssize(positions) != In(call).num_elements())
    return Invalid("its values do not fit its indices");
  GRAFT_ASSIGN_OR_RETURN(const eval::Cells values, eval::Cells::Of(In(call)));
  GRAFT_ASSIGN_OR_RETURN(eval::Cells dense, eval::Cells::For(type));
  for (int64_t i = 0; i < std::ssize(positions); ++i) {
    GRAFT_ASSIGN_OR_RETURN(const int64_t position,
                           ResolveIndex(positions[i], type.shape().num_elements()));
    dense.CopyRun(position, values, i, 1);
  }
  return std::move(dense).Finish();
}

}  // namespace

void AddIndexing(OpTable& table) {
  constexpr Trait kMoves = Trait::kMovesData;
  const auto like_indices = [](const OpCall& call) -> absl::StatusOr<Type> {
    return Shaped(call, ShapeOf(call, 1));
  };
  table.Add({"Gather", {2, 2}, kMoves, InferGather, RunGather, {{"axis", 0}}, MoveMarksOfFirst});
  table.Add({"GatherElements", {2, 2}, kMoves, like_indices, RunGatherElements, {{"axis", 0}}});
  table.Add({"GatherND", {2, 2}, kMoves, InferGatherNd, RunGatherNd, {{"batch_dims", 0}}});
  table.Add({"ScatterElements",
             {3, 3},
             Trait::kNone,
             InferSame,
             RunScatter,
             {{"axis", 0}, {"reduction", "none"}}});
  table.Add({"ScatterND", {3, 3}, Trait::kNone, InferSame, RunScatter, {{"reduction", "none"}}});
  table.Add({"NonZero", {1, 1}, Trait::kNone, InferNonZero, RunNonZero});
  table.Add({"OneHot", {3, 3}, kMoves, InferOneHot, RunOneHot, {{"axis", -1}}});
  table.Add({"Trilu", {1, 2}, kMoves, InferSame, RunTriangle, {{"upper", 1}}});
  table.Add({kSparse.substr(kPrefix.size()),
             {2, 2},
             Trait::kStorage | Trait::kDecompresses,
             InferSparse,
             RunSparse});
}

}  // namespace graft::onnx
