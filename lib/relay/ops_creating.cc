// Operators that make a tensor from a shape, or a shape from a tensor.

#include <algorithm>
#include <cmath>
#include <utility>

#include "graft/eval/tensors.h"
#include "graft/ir/limits.h"
#include "lib/eval/numbers.h"
#include "lib/relay/op_tools.h"

namespace graft::relay {
namespace {

TypeOr FilledType(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Ints dims, RequiredInts(call, "shape"));
  GRAFT_ASSIGN_OR_RETURN(const DType dtype, DTypeAttr(call, "dtype", call.type(0).dtype()));
  return Type(dtype, Shape(dims));
}

TensorOr Zeros(const OpCall& call) { return Filled(call.results[0], 0); }
TensorOr Ones(const OpCall& call) { return Filled(call.results[0], 1); }

// The last operand holds the value.
TensorOr Full(const OpCall& call) {
  const Type& type = call.results[0];
  GRAFT_ASSIGN_OR_RETURN(const Tensor value,
                         eval::Cast(Operand(call, call.num_operands() - 1), type.dtype()));
  return eval::BroadcastTo(value, type.shape());
}

// Start, stop and step, or fewer if one is not known.
std::vector<double> RangeOf(const OpCall& call) {
  std::vector<double> range;
  for (int i = 0; i < 3; ++i) {
    const auto numbers = call.value(i) ? call.value(i)->ToDoubles() : std::nullopt;
    if (numbers && numbers->size() == 1) range.push_back(numbers->front());
  }
  return range;
}

TypeOr ArangeType(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const DType dtype, DTypeAttr(call, "dtype", call.type(0).dtype()));
  const std::vector<double> range = RangeOf(call);
  if (range.size() < 3) return Type(dtype, {kDynamic});
  const double count = std::ceil((range[1] - range[0]) / range[2]);
  if (!std::isfinite(count) || count > kMaxElements) return Invalid("the range does not end");
  return Type(dtype, {static_cast<int64_t>(std::max(count, 0.0))});
}

TensorOr Arange(const OpCall& call) {
  const Type& type = call.results[0];
  const std::vector<double> range = RangeOf(call);
  if (range.size() < 3) return Invalid("start, stop and step must be single numbers");
  std::vector<double> numbers(type.shape()[0]);
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = range[0] + (range[2] * i);
  return eval::Cast(Tensor::Of(type.shape(), std::move(numbers)), type.dtype());
}

TypeOr ShapeOfType(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const DType dtype, DTypeAttr(call, "dtype", DType::kInt32));
  return Type(dtype, {call.type(0).shape().has_rank() ? call.type(0).rank() : kDynamic});
}

TensorOr ShapeOf(const OpCall& call) {
  return Tensor::FromInts(call.results[0], call.type(0).shape().dims());
}

std::vector<Tensor> KnownPartOfShape(const OpCall& call) {
  const Shape& shape = call.type(0).shape();
  const DType dtype = call.results[0].dtype();
  if (!shape.has_rank() || (dtype != DType::kInt32 && dtype != DType::kInt64)) return {};
  Dims dims = shape.dims();
  std::ranges::replace(dims, kDynamic, OpCall::kUnknownElement);
  return {Tensor::FromInts(call.results[0], dims)};
}

}  // namespace

void AddCreatingOps(Ops& ops) {
  const Attrs untyped = {{"dtype", ""}};
  Add(ops, {"zeros", 0, FilledType, Zeros, untyped});
  Add(ops, {"ones", 0, FilledType, Ones, untyped});
  Add(ops, {"full", 1, FilledType, Full, untyped});
  Add(ops, {"zeros_like", 1, SameType, Zeros});
  Add(ops, {"ones_like", 1, SameType, Ones});
  Add(ops, {"full_like", 2, SameType, Full});
  Add(ops, {"arange", 3, ArangeType, Arange});
  Add(ops, {"shape_of", 1, ShapeOfType, ShapeOf, untyped}).infer_values = KnownPartOfShape;
}

}  // namespace graft::relay
