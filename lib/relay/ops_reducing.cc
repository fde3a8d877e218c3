// Reductions, and the normalizations and losses that are built on them.

#include <algorithm>
#include <cmath>
#include <utility>

#include "graft/eval/tensors.h"
#include "lib/eval/elementwise.h"
#include "lib/eval/movement.h"
#include "lib/eval/numbers.h"
#include "lib/eval/reduction.h"
#include "lib/relay/op_tools.h"

namespace graft::relay {
namespace {

using eval::BinaryOp;
using eval::Reduction;

// In ascending order. No axes, like None, stand for all.
absl::StatusOr<Ints> ReducedAxes(const OpCall& call) {
  const int rank = call.type(0).rank();
  GRAFT_ASSIGN_OR_RETURN(Ints named, IntsAttr(call, "axis"));
  for (int64_t& axis : named) {
    GRAFT_ASSIGN_OR_RETURN(axis, eval::ResolveAxis(axis, rank));
  }
  Ints axes;
  for (int axis = 0; axis < rank; ++axis) {
    const bool is_named = std::ranges::find(named, axis) != named.end();
    if (named.empty() || is_named != call.attr("exclude").as_bool()) axes.push_back(axis);
  }
  return axes;
}

bool KeepsDims(const OpCall& call) { return call.attr("keepdims").as_bool(); }

TypeOr ReducedType(const OpCall& call) {
  if (!call.type(0).shape().has_rank()) return call.type(0);
  GRAFT_ASSIGN_OR_RETURN(const Ints axes, ReducedAxes(call));
  GRAFT_ASSIGN_OR_RETURN(Shape shape,
                         eval::ReducedShape(call.type(0).shape(), axes, KeepsDims(call)));
  return call.type(0).WithShape(std::move(shape));
}

TypeOr PositionType(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Type type, ReducedType(call));
  return Type(DType::kInt32, type.shape());
}

TensorOr Position(const OpCall& call, bool of_largest) {
  GRAFT_ASSIGN_OR_RETURN(const Ints axes, ReducedAxes(call));
  GRAFT_ASSIGN_OR_RETURN(Tensor rows, eval::ReductionRows(Operand(call, 0), axes));
  const bool last = call.attr("select_last_index").as_bool();
  if (last) {
    GRAFT_ASSIGN_OR_RETURN(rows, eval::Reverse(rows, Ints{1}));
  }
  GRAFT_ASSIGN_OR_RETURN(const Tensor found, eval::ArgExtreme(rows, 1, of_largest, DType::kInt64));
  Ints positions = eval::Ints(found);
  for (int64_t& position : positions) position = last ? rows.shape()[1] - 1 - position : position;
  return Tensor::FromInts(call.results[0], positions);
}

TensorOr MeanSquaredDistance(const Tensor& x, const Tensor& mean, const Ints& axes,
                             bool keep_dims) {
  GRAFT_ASSIGN_OR_RETURN(const Tensor squares, eval::Binary(BinaryOp::kSquaredDifference, x, mean));
  return eval::Reduce(Reduction::kMean, squares, axes, keep_dims);
}

TensorOr Variance(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Ints axes, ReducedAxes(call));
  GRAFT_ASSIGN_OR_RETURN(Tensor variance, MeanSquaredDistance(Operand(call, 0), Operand(call, 1),
                                                              axes, KeepsDims(call)));
  if (!call.attr("unbiased").as_bool()) return variance;
  const double count =
      static_cast<double>(Operand(call, 0).num_elements()) / variance.num_elements();
  return eval::MapFloats(variance, [&](double biased) { return biased * count / (count - 1); });
}

TypeOr TypeAlongAxis(const OpCall& call) {
  const Type& type = call.type(0);
  if (type.shape().has_rank())
    GRAFT_RETURN_IF_ERROR(eval::ResolveAxis(Axis(call), type.rank()).status());
  for (int i = 1; i < call.num_operands(); ++i)
    GRAFT_RETURN_IF_ERROR(CheckVector(call, i, Axis(call)));
  return type;
}

TensorOr Softmax(const OpCall& call) { return eval::Softmax(Operand(call, 0), Axis(call)); }
TensorOr LogSoftmax(const OpCall& call) { return eval::LogSoftmax(Operand(call, 0), Axis(call)); }

TensorOr Lrn(const OpCall& call) {
  const int64_t size = call.attr("size").as_int();
  if (size % 2 != 1) return Invalid("the size must be odd");
  return eval::LocalResponseNormalization(
      Operand(call, 0), Axis(call), size / 2, call.attr("bias").as_float(),
      call.attr("alpha").as_float() / size, call.attr("beta").as_float());
}

TensorOr Vector(const OpCall& call, int index) {
  return AlongAxis(Operand(call, index), Axis(call), call.type(0).rank());
}

// (x - mean) / sqrt(variance + epsilon) * gamma + beta
TensorOr Normalize(const OpCall& call, const Tensor& mean, const Tensor& variance) {
  const double epsilon = call.attr("epsilon").as_float();
  GRAFT_ASSIGN_OR_RETURN(Tensor x, eval::Binary(BinaryOp::kSubtract, Operand(call, 0), mean));
  GRAFT_ASSIGN_OR_RETURN(x, eval::ZipFloats(x, variance, [&](double a, double v) {
                           return a / std::sqrt(v + epsilon);
                         }));
  if (call.attr("scale").as_bool()) {
    GRAFT_ASSIGN_OR_RETURN(const Tensor gamma, Vector(call, 1));
    GRAFT_ASSIGN_OR_RETURN(x, eval::Multiply(x, gamma));
  }
  if (!call.attr("center").as_bool()) return x;
  GRAFT_ASSIGN_OR_RETURN(const Tensor beta, Vector(call, 2));
  return eval::Add(x, beta);
}

TensorOr NormalizeOver(const OpCall& call, const Ints& axes) {
  const Tensor& x = Operand(call, 0);
  GRAFT_ASSIGN_OR_RETURN(const Tensor mean, eval::Reduce(Reduction::kMean, x, axes, true));
  GRAFT_ASSIGN_OR_RETURN(const Tensor variance, MeanSquaredDistance(x, mean, axes, true));
  return Normalize(call, mean, variance);
}

TensorOr LayerNorm(const OpCall& call) { return NormalizeOver(call, {Axis(call)}); }

TensorOr InstanceNorm(const OpCall& call) {
  const int rank = call.type(0).rank();
  Ints axes;
  for (int axis = 1; axis < rank; ++axis) {
    if (axis != Axis(call) && axis != Axis(call) + rank) axes.push_back(axis);
  }
  return NormalizeOver(call, axes);
}

absl::Status BatchNormTypes(const OpCall& call, Types& results) {
  GRAFT_ASSIGN_OR_RETURN(const Type type, TypeAlongAxis(call));
  const Type vector = type.WithShape({type.shape()[Axis(call)]});
  results = {type, vector, vector};
  return absl::OkStatus();
}

TensorsOr BatchNorm(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Tensor mean, Vector(call, 3));
  GRAFT_ASSIGN_OR_RETURN(const Tensor variance, Vector(call, 4));
  GRAFT_ASSIGN_OR_RETURN(const Tensor result, Normalize(call, mean, variance));
  return std::vector<Tensor>{result, Operand(call, 3), Operand(call, 4)};
}

TypeOr LossType(const OpCall& call) { return call.type(0).WithShape({}); }

TensorOr CrossEntropyWithLogits(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Tensor terms, eval::Multiply(Operand(call, 0), Operand(call, 1)));
  GRAFT_ASSIGN_OR_RETURN(const Tensor sum, eval::Reduce(Reduction::kSum, terms, Ints{0, 1}, false));
  return eval::MapFloats(sum, [&](double total) { return -total / terms.shape()[0]; });
}

}  // namespace

void AddReducingOps(Ops& ops) {
  const Attrs reducing = {{"axis", Attr()}, {"keepdims", false}, {"exclude", false}};
  using Entry = std::pair<const char*, Reduction>;
  for (const Entry& entry : std::initializer_list<Entry>{{"sum", Reduction::kSum},
                                                         {"mean", Reduction::kMean},
                                                         {"prod", Reduction::kProduct},
                                                         {"max", Reduction::kMaximum},
                                                         {"min", Reduction::kMinimum},
                                                         {"any", Reduction::kMaximum},
                                                         {"all", Reduction::kMinimum}}) {
    const auto kernel = [reduction = entry.second](const OpCall& call) -> TensorOr {
      GRAFT_ASSIGN_OR_RETURN(const Ints axes, ReducedAxes(call));
      return eval::Reduce(reduction, Operand(call, 0), axes, KeepsDims(call));
    };
    Add(ops, {entry.first, 1, ReducedType, kernel, reducing});
  }
  for (const bool largest : {true, false}) {
    Add(ops, {largest ? "argmax" : "argmin", 1, PositionType,
              [=](const OpCall& call) { return Position(call, largest); },
              reducing.With({{"select_last_index", false}})});
  }
  Add(ops, {"variance", 2, ReducedType, Variance, reducing.With({{"unbiased", false}})});

  Add(ops, {"nn.softmax", 1, TypeAlongAxis, Softmax, {{"axis", -1}}});
  Add(ops, {"nn.log_softmax", 1, TypeAlongAxis, LogSoftmax, {{"axis", -1}}});
  const Attrs lrn = {{"size", 5}, {"axis", 1}, {"bias", 2.0}, {"alpha", 0.0001}, {"beta", 0.75}};
  Add(ops, {"nn.lrn", 1, TypeAlongAxis, Lrn, lrn});
  const Attrs norm = {{"axis", 1}, {"epsilon", 1e-5}, {"center", true}, {"scale", true}};
  Add(ops, {"nn.layer_norm", 3, TypeAlongAxis, LayerNorm, norm.With({{"axis", -1}})});
  Add(ops, {"nn.instance_norm", 3, TypeAlongAxis, InstanceNorm, norm});
  ops.push_back({"nn.batch_norm", 5, 5, Trait::kPure, norm, BatchNormTypes, BatchNorm});
  Add(ops, {"nn.cross_entropy_with_logits", 2, LossType, CrossEntropyWithLogits});
}

}  // namespace graft::relay
