// Operators that combine or order the elements along axes.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "graft/ir/status.h"
#include "graft/meaning/guards.h"
#include "lib/eval/elementwise.h"
#include "lib/eval/movement.h"
#include "lib/eval/numbers.h"
#include "lib/eval/reduction.h"
#include "lib/onnx/ops/operands.h"
#include "lib/onnx/ops/readings.h"
#include "lib/onnx/ops/table.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

using eval::Reduction;
using eval::UnaryOp;

Shape WithoutAxes(const Shape& shape, const Dims& axes, bool keeps) {
  Dims dims;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const bool is_reduced = std::ranges::count(axes, axis) > 0;
    if (keeps || !is_reduced) dims.push_back(is_reduced ? 1 : shape[axis]);
  }
  return dims;
}

absl::StatusOr<Type> InferReduce(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const std::optional<Dims> axes, ReducedAxes(call));
  const bool keeps = call.attr("keepdims").as_bool();
  if (!axes) return Shaped(call, AnySizes(keeps ? ShapeOf(call).rank() : -1));
  return Shaped(call, WithoutAxes(ShapeOf(call), *axes, keeps));
}

struct Reducer {
  std::string_view type;
  Reduction reduction;
  std::optional<UnaryOp> before = std::nullopt;
  std::optional<UnaryOp> after = std::nullopt;
};

constexpr auto kReducers = std::to_array<Reducer>({
    {"ReduceL1", Reduction::kSum, UnaryOp::kAbs},
    {"ReduceL2", Reduction::kSum, UnaryOp::kSquare, UnaryOp::kSqrt},
    {"ReduceLogSum", Reduction::kSum, std::nullopt, UnaryOp::kLog},
    {"ReduceLogSumExp", Reduction::kSum, UnaryOp::kExp, UnaryOp::kLog},
    {"ReduceMax", Reduction::kMaximum},
    {"ReduceMean", Reduction::kMean},
    {"ReduceMin", Reduction::kMinimum},
    {"ReduceProd", Reduction::kProduct},
    {"ReduceSum", Reduction::kSum},
    {"ReduceSumSquare", Reduction::kSum, UnaryOp::kSquare},
});

absl::StatusOr<Tensor> RunReduce(const Reducer& reducer, const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const std::optional<Dims> axes, ReducedAxes(call));
  if (!axes) return Invalid("its axes are not integers");
  Tensor x = In(call);
  if (IsFloat(x.dtype())) {
    GRAFT_ASSIGN_OR_RETURN(x, eval::Cast(x, DType::kFloat64));
  }
  const auto is_huge = [](double number) {
    return std::abs(number) > 700 && std::isfinite(number);
  };
  if (reducer.before == UnaryOp::kExp && std::ranges::any_of(x.elements<double>(), is_huge))
    return Unimplemented("the exponentials would overflow");
  if (reducer.before) {
    GRAFT_ASSIGN_OR_RETURN(x, eval::Unary(*reducer.before, x));
  }
  GRAFT_ASSIGN_OR_RETURN(
      x, eval::Reduce(reducer.reduction, x, *axes, call.attr("keepdims").as_bool()));
  if (reducer.after) {
    GRAFT_ASSIGN_OR_RETURN(x, eval::Unary(*reducer.after, x));
  }
  return eval::Cast(x, In(call).dtype());
}

Dims SpatialAxes(const Shape& shape) {
  Dims axes;
  for (int axis = 2; axis < shape.rank(); ++axis) axes.push_back(axis);
  return axes;
}

absl::StatusOr<Type> InferGlobalPool(const OpCall& call) {
  const Shape& shape = ShapeOf(call);
  return Shaped(call, shape.has_rank() ? WithoutAxes(shape, SpatialAxes(shape), true) : shape);
}

absl::StatusOr<Tensor> RunGlobalPool(const OpCall& call) {
  const bool is_maximum = call.op->name == "onnx.GlobalMaxPool";
  return eval::Reduce(is_maximum ? Reduction::kMaximum : Reduction::kMean, In(call),
                      SpatialAxes(ShapeOf(call)), true);
}

absl::StatusOr<Type> InferPosition(const OpCall& call) {
  const Shape& shape = ShapeOf(call);
  if (!shape.has_rank()) return Type(DType::kInt64, shape);
  GRAFT_ASSIGN_OR_RETURN(const int axis,
                         eval::ResolveAxis(call.attr("axis").as_int(), shape.rank()));
  return Type(DType::kInt64, WithoutAxes(shape, {axis}, call.attr("keepdims").as_bool()));
}

absl::StatusOr<Tensor> RunPosition(const OpCall& call) {
  const int64_t axis = call.attr("axis").as_int(), last = ShapeOf(call)[axis] - 1;
  const bool is_backward = call.attr("select_last_index").as_bool();
  GRAFT_ASSIGN_OR_RETURN(Tensor x, eval::Reverse(In(call), is_backward ? Dims{axis} : Dims()));
  GRAFT_ASSIGN_OR_RETURN(x,
                         eval::ArgExtreme(x, axis, call.op->name == "onnx.ArgMax", DType::kInt64));
  return eval::MapInts(x.WithType(call.results[0]), DType::kInt64,
                       [&](int64_t i) { return is_backward ? last - i : i; });
}

absl::StatusOr<Types> InferTopK(const OpCall& call) {
  Shape shape = ShapeOf(call);
  if (shape.has_rank()) {
    GRAFT_ASSIGN_OR_RETURN(const int axis,
                           eval::ResolveAxis(call.attr("axis").as_int(), shape.rank()));
    const Dims k = ListOf(call, 1, "k").ints.value_or(Dims());
    Dims dims = shape.dims();
    dims[axis] = k.size() == 1 ? std::max(k[0], kDynamic) : kDynamic;
    shape = dims;
  }
  return Types{Shaped(call, shape), Type(DType::kInt64, shape)};
}

absl::StatusOr<Tensors> RunTopK(const OpCall& call) {
  const Shape& shape = call.results[0].shape();
  GRAFT_ASSIGN_OR_RETURN(const int axis,
                         eval::ResolveAxis(call.attr("axis").as_int(), shape.rank()));
  if (!call.attr("sorted").as_bool()) return Unimplemented("its order is the runtime's choice");
  Dims swap = Permutation::Identity(shape.rank()).axes();
  std::swap(swap[axis], swap.back());
  // Both reverse the order of numbers, and undo themselves.
  const auto turn = [&](const Tensor& x) -> absl::StatusOr<Tensor> {
    if (call.attr("largest").as_bool()) return x;
    return eval::Unary(IsFloat(x.dtype()) ? UnaryOp::kNegate : UnaryOp::kNot, x);
  };
  GRAFT_ASSIGN_OR_RETURN(Tensor x, eval::Transpose(In(call), swap));
  GRAFT_ASSIGN_OR_RETURN(x, turn(x));
  GRAFT_ASSIGN_OR_RETURN(const auto top, eval::TopK(x, shape[axis]));
  GRAFT_ASSIGN_OR_RETURN(x, turn(top.first));
  GRAFT_ASSIGN_OR_RETURN(Tensor values, eval::Transpose(x, swap));
  GRAFT_ASSIGN_OR_RETURN(Tensor positions, eval::Transpose(top.second, swap));
  return Tensors{std::move(values), std::move(positions)};
}

absl::StatusOr<Tensor> RunCumulativeSum(const OpCall& call) {
  const Dims axis = ListOf(call, 1).ints.value_or(Dims());
  if (axis.size() != 1) return Invalid("it needs one axis");
  return eval::CumulativeSum(In(call), axis[0], call.attr("exclusive").as_bool(),
                             call.attr("reverse").as_bool());
}

}  // namespace

absl::StatusOr<std::optional<Dims>> ReducedAxes(const OpCall& call) {
  const int rank = ShapeOf(call).rank();
  const IntList list = ListOf(call, 1, "axes");
  if (rank < 0 || (!list.ints && list.count != 0)) return std::nullopt;
  if (list.count == 0)
    return call.attr("noop_with_empty_axes").as_bool() ? Dims()
                                                       : Permutation::Identity(rank).axes();
  std::optional<Dims> axes = kit::NormalizeAxes(list.ints, rank);
  if (!axes) return Invalid("an axis is out of range for the rank ", rank);
  return axes;
}

void AddReductions(OpTable& table) {
  for (const Reducer& reducer : kReducers) {
    table.Add({reducer.type,
               {1, 2},
               Trait::kNone,
               InferReduce,
               [&reducer](const OpCall& call) { return RunReduce(reducer, call); },
               {{"keepdims", 1}, {"noop_with_empty_axes", 0}}});
  }
  table.Add(
      {"GlobalAveragePool GlobalMaxPool", {1, 1}, Trait::kNone, InferGlobalPool, RunGlobalPool});
  table.Add({"ArgMax ArgMin",
             {1, 1},
             Trait::kNone,
             InferPosition,
             RunPosition,
             {{"axis", 0}, {"keepdims", 1}, {"select_last_index", 0}}});
  table.Add({"TopK",
             {1, 2},
             Trait::kNone,
             InferTopK,
             RunTopK,
             {{"axis", -1}, {"largest", 1}, {"sorted", 1}}});
  table.Add({"CumSum",
             {2, 2},
             Trait::kNone,
             InferSame,
             RunCumulativeSum,
             {{"exclusive", 0}, {"reverse", 0}}});
}

}  // namespace graft::onnx
