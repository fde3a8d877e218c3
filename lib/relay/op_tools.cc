#include "lib/relay/op_tools.h"

#include <algorithm>
#include <utility>

#include "graft/eval/evaluator.h"
#include "graft/eval/tensors.h"
#include "graft/ir/limits.h"
#include "lib/eval/numbers.h"
#include "lib/relay/spelling.h"

namespace graft::relay {
namespace {

constexpr int64_t kBeyondLimits = 2 * kMaxElements;

}  // namespace

OpDef& Add(Ops& ops, SimpleOp op) {
  OpDef& def = ops.emplace_back();
  def.name = std::move(op.name);
  def.min_operands = op.operands == OpDef::kAnyNumber ? 1 : op.operands;
  def.max_operands = op.operands;
  def.traits = op.traits | Trait::kPure;
  def.defaults = std::move(op.defaults);
  def.infer = [infer = std::move(op.infer)](const OpCall& call, Types& results) -> absl::Status {
    GRAFT_ASSIGN_OR_RETURN(Type type, infer(call));
    results.push_back(std::move(type));
    return absl::OkStatus();
  };
  if (op.kernel == nullptr) return def;
  def.kernel = [kernel = std::move(op.kernel)](const OpCall& call) -> TensorsOr {
    GRAFT_ASSIGN_OR_RETURN(Tensor result, kernel(call));
    return std::vector<Tensor>{std::move(result)};
  };
  return def;
}

TypeOr SameType(const OpCall& call) { return call.type(0); }

TensorOr Reshaped(const OpCall& call) {
  return eval::Reshape(Operand(call, 0), call.results[0].shape());
}

void MovesShapes(OpDef& op, int count) {
  op.infer_values = [count](const OpCall& call) -> std::vector<Tensor> {
    constexpr int64_t kMaxSize = kMaxRank;
    const auto holds_shapes = [](const Type& type) {
      const int64_t size = type.shape().num_elements();
      return (type.dtype() == DType::kInt32 || type.dtype() == DType::kInt64) && size >= 0 &&
             size <= kMaxSize;
    };
    if (!std::ranges::all_of(call.results, holds_shapes)) return {};
    std::vector<OpCall::Operand> operands(call.operands.begin(), call.operands.end());
    std::vector<Tensor> stand_ins(operands.size());
    for (int i = 0; i < call.num_operands(); ++i) {
      if (operands[i].value != nullptr) continue;
      if (i >= count || !holds_shapes(call.type(i))) return {};
      const Tensor* partial = operands[i].partial_value;
      stand_ins[i] = partial ? *partial : Filled(call.type(i), OpCall::kUnknownElement);
      operands[i].value = &stand_ins[i];
    }
    OpCall moved = call;
    moved.operands = operands;
    return eval::Runtime().Run(moved).value_or(std::vector<Tensor>());
  };
}

std::vector<Tensor> Operands(const OpCall& call, int first, int count) {
  std::vector<Tensor> tensors;
  tensors.reserve(count);
  for (int i = first; i < first + count; ++i) tensors.push_back(Operand(call, i));
  return tensors;
}

std::optional<Ints> KnownInts(const OpCall& call, int index) {
  return call.value(index) != nullptr ? call.value(index)->ToInts() : std::nullopt;
}

absl::StatusOr<Ints> IntsAttr(const OpCall& call, std::string_view key) {
  const Attr& attr = call.attr(key);
  if (attr.kind() == Attr::Kind::kInt) return Ints{attr.as_int()};
  if (attr.kind() != Attr::Kind::kInts && !attr.is_none()) {
    return Invalid(key, " must be integers, not ", ToString(attr));
  }
  return Ints(attr.as_ints().begin(), attr.as_ints().end());
}

absl::StatusOr<Ints> RequiredInts(const OpCall& call, std::string_view key) {
  if (call.attr(key).is_none()) return Invalid("the attribute ", key, " is missing");
  return IntsAttr(call, key);
}

absl::StatusOr<DType> DTypeAttr(const OpCall& call, std::string_view key, DType unset) {
  const std::string_view name = call.attr(key).as_string();
  if (name.empty() || name == "void") return unset;
  if (const std::optional<DType> dtype = ParseElementType(name)) return *dtype;
  return Invalid("the type ", name, " is not supported");
}

absl::StatusOr<DType> CommonDType(const OpCall& call, int first, int count) {
  DType common = DType::kUnknown;
  for (int i = first; i < first + count; ++i) {
    const DType dtype = call.type(i).dtype();
    if (common == DType::kUnknown) common = dtype;
    if (dtype != DType::kUnknown && dtype != common) {
      return Invalid("the operands mix ", ElementTypeName(common), " and ", ElementTypeName(dtype));
    }
  }
  return common;
}

absl::StatusOr<Shape> BroadcastShape(const OpCall& call, int count) {
  Shape shape;
  for (int i = 0; i < count; ++i) {
    std::optional<Shape> both = Broadcast(shape, call.type(i).shape());
    if (!both) {
      return Invalid(ToString(shape), " and ", ToString(call.type(i).shape()), " do not broadcast");
    }
    shape = *std::move(both);
  }
  return shape;
}

absl::Status CheckLimits(const Shape& shape) {
  if (shape.rank() > kMaxRank) return Invalid("the rank is above the limit of ", kMaxRank);
  int64_t count = 1;
  for (const int64_t dim : shape.dims()) {
    if (dim < kDynamic) return Invalid("a dimension is negative");
    count = DimProduct(count, std::max<int64_t>(dim, 1));
  }
  if (count > kMaxElements) return Invalid("the shape has more elements than the limit");
  return absl::OkStatus();
}

std::optional<Type> EitherType(const Type& a, const Type& b) {
  const std::optional<Type> element = Unify(a.WithShape({}), b.WithShape({}));
  if (!element) return std::nullopt;
  if (a.rank() < 0 || b.rank() < 0) return element->WithShape(Shape::Unranked());
  if (a.rank() != b.rank()) return std::nullopt;
  Dims dims = a.shape().dims();
  for (int i = 0; i < a.rank(); ++i) {
    if (dims[i] != b.shape()[i]) dims[i] = kDynamic;
  }
  return element->WithShape(dims);
}

int64_t DimSum(int64_t a, int64_t b) {
  if (a == kDynamic || b == kDynamic) return kDynamic;
  return std::min(std::min(a, kBeyondLimits) + std::min(b, kBeyondLimits), kBeyondLimits);
}

int64_t DimProduct(int64_t a, int64_t b) {
  if (a == kDynamic || b == kDynamic) return kDynamic;
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? kBeyondLimits : std::min(product, kBeyondLimits);
}

absl::StatusOr<Ints> PermutationBetween(std::string_view from, std::string_view to) {
  if (from.size() > kMaxRank || !std::ranges::is_permutation(from, to)) {
    return Unimplemented("the layouts ", from, " and ", to, " do not have the same axes");
  }
  Ints permutation;
  for (const char axis : to) {
    if (from.find(axis) != from.rfind(axis))
      return Invalid("the layout ", from, " repeats an axis");
    permutation.push_back(static_cast<int64_t>(from.find(axis)));
  }
  return permutation;
}

absl::StatusOr<Dims> Relayout(const Shape& shape, std::string_view from, std::string_view to) {
  GRAFT_ASSIGN_OR_RETURN(const Ints permutation, PermutationBetween(from, to));
  if (shape.has_rank() && shape.rank() != std::ssize(permutation)) {
    return Invalid("the shape ", ToString(shape), " does not fit the layout ", from);
  }
  Dims dims;
  for (const int64_t axis : permutation) dims.push_back(shape[axis]);
  return dims;
}

TensorOr Relayout(const Tensor& x, std::string_view from, std::string_view to) {
  if (from == to) return x;
  GRAFT_ASSIGN_OR_RETURN(const Ints permutation, PermutationBetween(from, to));
  return eval::Transpose(x, permutation);
}

TensorOr AlongAxis(const Tensor& vector, int64_t axis, int rank) {
  if (vector.num_elements() == 1) return eval::Reshape(vector, {});
  GRAFT_ASSIGN_OR_RETURN(const int resolved, eval::ResolveAxis(axis, rank));
  Dims dims(rank - resolved, 1);
  dims[0] = vector.num_elements();
  return eval::Reshape(vector, dims);
}

absl::Status CheckVector(const OpCall& call, int index, int64_t axis) {
  const Shape& data = call.type(0).shape();
  if (data.has_rank()) GRAFT_RETURN_IF_ERROR(eval::ResolveAxis(axis, data.rank()).status());
  const Shape& vector = call.type(index).shape();
  if (Unify(vector, Shape{data[axis]})) return absl::OkStatus();
  return Invalid(ToString(vector), " is not a vector along axis ", axis, " of ", ToString(data));
}

Tensor Filled(const Type& type, double number) { return Tensor::FromDoubles(type, {&number, 1}); }

}  // namespace graft::relay
