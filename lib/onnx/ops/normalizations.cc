// Softmax, and the operators that scale by statistics.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "graft/eval/tensors.h"
#include "graft/ir/status.h"
#include "lib/eval/elementwise.h"
#include "lib/eval/numbers.h"
#include "lib/eval/reduction.h"
#include "lib/onnx/ops/operands.h"
#include "lib/onnx/ops/readings.h"
#include "lib/onnx/ops/table.h"
#include "lib/onnx/opsets.h"
#include "lib/onnx/types.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

constexpr int64_t kOpsetOfSingleAxis = 13;

// `x` as a matrix whose rows start at `axis`.
absl::StatusOr<Tensor> AsRows(const Tensor& x, int64_t axis) {
  const Shape& shape = x.shape();
  GRAFT_ASSIGN_OR_RETURN(const int first, eval::ResolveAxis(axis, shape.rank()));
  return eval::Reshape(x,
                       {eval::Product(shape, 0, first), eval::Product(shape, first, shape.rank())});
}

absl::StatusOr<Tensor> RunSoftmax(const OpCall& call) {
  Tensor x = In(call);
  int64_t axis = SoftmaxAxis(call);
  if (OpsetOf(call.module) < kOpsetOfSingleAxis) {
    GRAFT_ASSIGN_OR_RETURN(x, AsRows(x, std::exchange(axis, 1)));
  }
  GRAFT_ASSIGN_OR_RETURN(
      x, call.op->name == "onnx.Softmax" ? eval::Softmax(x, axis) : eval::LogSoftmax(x, axis));
  return x.WithType(call.type(0));
}

// As float64: each row less its mean, if it is `centered`, over the root of its mean square.
absl::StatusOr<Tensor> Standardized(const OpCall& call, int64_t axis, bool centered) {
  GRAFT_ASSIGN_OR_RETURN(Tensor x, eval::Cast(In(call), DType::kFloat64));
  GRAFT_ASSIGN_OR_RETURN(x, AsRows(x, axis));
  const double epsilon = call.attr("epsilon").as_float();
  GRAFT_ASSIGN_OR_RETURN(x, eval::MapLines(x, 1, [&](std::span<double> row) {
                           const auto count = static_cast<double>(row.size());
                           const double mean =
                               centered ? std::reduce(row.begin(), row.end()) / count : 0;
                           double squares = 0;
                           for (double& number : row) number -= mean, squares += number * number;
                           for (double& number : row)
                             number /= std::sqrt((squares / count) + epsilon);
                         }));
  return eval::Reshape(x, ShapeOf(call));
}

// An operand as float64, lined up with axis 1 of the data if it is `by_channel`.
absl::StatusOr<Tensor> Parameter(const OpCall& call, int index, bool by_channel) {
  GRAFT_ASSIGN_OR_RETURN(Tensor wide, eval::Cast(In(call, index), DType::kFloat64));
  if (!by_channel) return wide;
  Dims dims = wide.shape().dims();
  dims.resize(std::max(ShapeOf(call).rank() - 1, 1), 1);
  return eval::Reshape(wide, dims);
}

// x * operand 1 + operand 2, as the result's type.
absl::StatusOr<Tensor> ScaledAndShifted(Tensor x, const OpCall& call, bool by_channel) {
  for (int i = 1; i <= 2 && call.has_operand(i); ++i) {
    GRAFT_ASSIGN_OR_RETURN(const Tensor parameter, Parameter(call, i, by_channel));
    GRAFT_ASSIGN_OR_RETURN(x, i == 1 ? eval::Multiply(x, parameter) : eval::Add(x, parameter));
  }
  if (x.shape() != ShapeOf(call)) return Invalid("its parameters do not fit its data");
  return eval::Cast(x, call.results[0].dtype());
}

absl::StatusOr<Types> InferBatchNorm(const OpCall& call) {
  return FirstOf({call.type(0), call.type(3), call.type(4), call.type(3), call.type(4)}, call);
}

absl::StatusOr<Tensor> RunBatchNorm(const OpCall& call) {
  if (call.results.size() > 1 || call.attr("training_mode").as_bool())
    return Unimplemented("training is not covered");
  GRAFT_ASSIGN_OR_RETURN(Tensor x, eval::Cast(In(call), DType::kFloat64));
  GRAFT_ASSIGN_OR_RETURN(const Tensor mean, Parameter(call, 3, true));
  GRAFT_ASSIGN_OR_RETURN(const Tensor variance, Parameter(call, 4, true));
  GRAFT_ASSIGN_OR_RETURN(x, eval::Binary(eval::BinaryOp::kSubtract, x, mean));
  const double epsilon = call.attr("epsilon").as_float();
  GRAFT_ASSIGN_OR_RETURN(x, eval::ZipFloats(x, variance, [&](double a, double b) {
                           return a / std::sqrt(b + epsilon);
                         }));
  return ScaledAndShifted(x, call, true);
}

absl::StatusOr<Tensor> RunInstanceNorm(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Tensor x, Standardized(call, 2, true));
  return ScaledAndShifted(x, call, true);
}

absl::StatusOr<Types> InferLayerNorm(const OpCall& call) {
  Shape statistics = ShapeOf(call);
  if (statistics.has_rank()) {
    GRAFT_ASSIGN_OR_RETURN(const int axis,
                           eval::ResolveAxis(call.attr("axis").as_int(), statistics.rank()));
    Dims dims = statistics.dims();
    std::fill(dims.begin() + axis, dims.end(), 1);
    statistics = dims;
  }
  const Type stashed = ElementsOf(call.attr("stash_type").as_int()).WithShape(statistics);
  return FirstOf({call.type(0), stashed, stashed}, call);
}

absl::StatusOr<Tensors> RunLayerNorm(const OpCall& call) {
  const int64_t axis = call.attr("axis").as_int();
  GRAFT_ASSIGN_OR_RETURN(const Tensor x,
                         Standardized(call, axis, call.op->name != "onnx.RMSNormalization"));
  Tensors results(1);
  GRAFT_ASSIGN_OR_RETURN(results[0], ScaledAndShifted(x, call, false));
  if (call.results.size() == 1) return results;
  GRAFT_ASSIGN_OR_RETURN(const Tensor rows, AsRows(In(call), axis));
  GRAFT_ASSIGN_OR_RETURN(const Tensor mean,
                         eval::Reduce(eval::Reduction::kMean, rows, Dims{1}, true));
  GRAFT_ASSIGN_OR_RETURN(Tensor spread,
                         eval::Binary(eval::BinaryOp::kSquaredDifference, rows, mean));
  GRAFT_ASSIGN_OR_RETURN(spread, eval::Reduce(eval::Reduction::kMean, spread, Dims{1}, true));
  std::vector<double> inverses = eval::Doubles(spread);
  for (double& number : inverses) number = 1 / std::sqrt(number + call.attr("epsilon").as_float());
  results.push_back(Tensor::FromDoubles(call.results[1], eval::Doubles(mean)));
  results.push_back(Tensor::FromDoubles(call.results[1], inverses));
  return FirstOf(results, call);
}

absl::StatusOr<Tensor> RunResponseNorm(const OpCall& call) {
  const int64_t size = call.attr("size").as_int();
  if (size < 1 || size % 2 == 0) return Unimplemented("its window has no middle");
  return eval::LocalResponseNormalization(In(call), 1, size / 2, call.attr("bias").as_float(),
                                          call.attr("alpha").as_float() / static_cast<double>(size),
                                          call.attr("beta").as_float());
}

}  // namespace

int64_t SoftmaxAxis(const OpCall& call) {
  const Attr& axis = call.attr("axis");
  return !axis.is_none() ? axis.as_int() : OpsetOf(call.module) < kOpsetOfSingleAxis ? 1 : -1;
}

void AddNormalizations(OpTable& table) {
  const Attrs epsilon = {{"epsilon", 1e-5F}},
              last = epsilon.With({{"axis", -1}, {"stash_type", 1}});
  const auto like_scale = [](const OpCall& call) -> absl::StatusOr<Type> {
    return call.type(1).WithShape(ShapeOf(call));
  };
  table.Add({"LogSoftmax Softmax", {1, 1}, Trait::kNone, InferSame, RunSoftmax});
  table.Add({"BatchNormalization",
             {5, 5},
             Trait::kNone,
             InferBatchNorm,
             RunBatchNorm,
             epsilon.With({{"momentum", 0.9F}, {"training_mode", 0}})});
  table.Add({"InstanceNormalization", {3, 3}, Trait::kNone, InferSame, RunInstanceNorm, epsilon});
  table.Add({"LayerNormalization", {2, 3}, Trait::kNone, InferLayerNorm, RunLayerNorm, last});
  table.Add({"RMSNormalization", {2, 2}, Trait::kNone, like_scale, RunLayerNorm, last});
  table.Add({"LRN",
             {1, 1},
             Trait::kNone,
             InferSame,
             RunResponseNorm,
             {{"alpha", 1e-4F}, {"beta", 0.75F}, {"bias", 1.0F}}});
}

}  // namespace graft::onnx
