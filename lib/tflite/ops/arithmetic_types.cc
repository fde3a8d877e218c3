// Type rules of elementwise operators, conversions and reductions.

#include <algorithm>
#include <array>
#include <cmath>

#include "graft/ir/limits.h"
#include "graft/ir/status.h"
#include "lib/eval/numbers.h"
#include "lib/eval/reduction.h"
#include "lib/support/strings.h"
#include "lib/tflite/ops/operands.h"
#include "lib/tflite/ops/tables.h"

namespace graft::tflite {
namespace {

using enum DType;

absl::Status CheckNumeric(const OpCall& call) {
  const DType dtype = call.type(0).dtype();
  if (dtype == kUnknown || (dtype != kBool && BitWidth(dtype) != 0)) return absl::OkStatus();
  return Invalid("operand 0 cannot be ", DTypeName(dtype));
}

absl::StatusOr<Type> Unary(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckNumeric(call));
  return Type(call.type(0).dtype(), call.type(0).shape());
}

absl::StatusOr<Type> AlongLastAxis(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckMinRank(call, 0, 1));
  return Unary(call);
}

// int8 gives int16 too.
absl::StatusOr<Type> Softmax(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Type type, AlongLastAxis(call));
  return Type(ProductDType(call, 0), type.shape());
}

absl::StatusOr<Type> Elementwise(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const DType dtype, CommonDType(call, 0, call.num_operands() - 1));
  Shape shape = call.type(0).shape();
  for (int i = 1; i < call.num_operands(); ++i) {
    GRAFT_ASSIGN_OR_RETURN(shape, Broadcasted(shape, call.type(i).shape()));
  }
  return Type(dtype, shape);
}

absl::StatusOr<Type> Arithmetic(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckNumeric(call));
  return Elementwise(call);
}

// int16 gives 8 bits too.
absl::StatusOr<Type> Mul(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(Type type, Arithmetic(call));
  return type.dtype() == kInt16 ? Type(ProductDType(call, 0), type.shape()) : type;
}

absl::StatusOr<Type> Extreme(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Type type, Elementwise(call));
  return Copied(call, 0, 1, type.shape());
}

absl::StatusOr<Type> Comparison(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Type type, Elementwise(call));
  return Type(kBool, type.shape());
}

absl::StatusOr<Type> Logical(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckDType(call, 0, {kBool}));
  return Comparison(call);
}

absl::StatusOr<Type> AddN(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Type type, Arithmetic(call));
  Shape shape = type.shape();
  for (int i = 0; i < call.num_operands(); ++i) {
    GRAFT_ASSIGN_OR_RETURN(shape, Agree(shape, call.type(i).shape()));
  }
  return type.WithShape(shape);
}

// The slopes of int16 values may be int8.
absl::StatusOr<Type> Prelu(const OpCall& call) {
  if (!call.type(0).is_quantized()) return Arithmetic(call);
  GRAFT_ASSIGN_OR_RETURN(const Shape shape,
                         Broadcasted(call.type(0).shape(), call.type(1).shape()));
  return Type(call.type(0).dtype(), shape);
}

// The condition is a scalar, a flag per row, or a flag per element.
absl::StatusOr<Type> Select(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckDType(call, 0, {kBool}));
  const Shape& flags = call.type(0).shape();
  const auto is_single = [&](int i) { return call.type(i).shape().num_elements() == 1; };
  if (is_single(0) && is_single(1) && is_single(2)) {
    // The runtime lets the ranks differ here, and keeps the stated shape.
    const bool is_stated = !call.results.empty() && call.results[0].shape().num_elements() == 1;
    return Copied(call, 1, 2, is_stated ? call.results[0].shape() : call.type(1).shape());
  }
  GRAFT_ASSIGN_OR_RETURN(Shape shape, Agree(call.type(1).shape(), call.type(2).shape()));
  if (flags.rank() == 1) {
    GRAFT_RETURN_IF_ERROR(CheckMinRank(call, 1, 1));
    GRAFT_RETURN_IF_ERROR(Agree(flags[0], shape[0], "the numbers of rows").status());
  } else if (flags.rank() > 1) {
    GRAFT_ASSIGN_OR_RETURN(shape, Agree(shape, flags));
  }
  return Copied(call, 1, 2, shape);
}

absl::StatusOr<Type> SelectV2(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckDType(call, 0, {kBool}));
  GRAFT_ASSIGN_OR_RETURN(Shape shape, Broadcasted(call.type(1).shape(), call.type(2).shape()));
  GRAFT_ASSIGN_OR_RETURN(shape, Broadcasted(shape, call.type(0).shape()));
  return Copied(call, 1, 2, shape);
}

// The runtime goes by the result's type, and converters seldom fill in the option.
absl::StatusOr<Type> Cast(const OpCall& call) {
  return Type(StatedDType(call, DTypeAttr(call, "out_data_type")), call.type(0).shape());
}

absl::StatusOr<Type> Quantize(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckNumeric(call));
  return Type(StatedDType(call), call.type(0).shape());
}

absl::StatusOr<Type> Dequantize(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckNumeric(call));
  return Type(kFloat32, call.type(0).shape());
}

absl::StatusOr<Type> Bitcast(const OpCall& call) {
  const DType dtype = StatedDType(call);
  const int from = BitWidth(call.type(0).dtype());
  const int to = BitWidth(dtype);
  if (from == 0 || to == 0 || !call.type(0).shape().has_rank()) {
    return Type(dtype, Shape::Unranked());
  }
  Dims dims = call.type(0).shape().dims();
  if (from > to) dims.push_back(from / to);
  if (from < to) {
    GRAFT_RETURN_IF_ERROR(CheckMinRank(call, 0, 1));
    GRAFT_RETURN_IF_ERROR(Agree(dims.back(), to / from, "the parts of an element").status());
    dims.pop_back();
  }
  return Type(dtype, dims);
}

absl::StatusOr<Type> PartOfComplex(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckDType(call, 0, {kComplex64, kComplex128}));
  const DType dtype = call.type(0).dtype();
  if (dtype == kUnknown) return call.type(0);
  return Type(dtype == kComplex64 ? kFloat32 : kFloat64, call.type(0).shape());
}

absl::StatusOr<Type> Bucketize(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckNumeric(call));
  return Type(kInt32, call.type(0).shape());
}

absl::StatusOr<Type> SameType(const OpCall& call) { return call.type(0); }

absl::StatusOr<Type> ZerosLike(const OpCall& call) {
  return Type(call.type(0).dtype(), call.type(0).shape());
}

absl::StatusOr<Shape> ReducedShape(const OpCall& call, bool keep_dims) {
  GRAFT_ASSIGN_OR_RETURN(const std::optional<MaybeInts> axes, ElementsOf(call, 1));
  const Shape& shape = call.type(0).shape();
  if (shape.rank() <= 0) return shape;
  Dims known;
  for (const MaybeInt axis : axes.value_or(MaybeInts())) {
    if (axis) known.push_back(*axis);
  }
  if (axes && known.size() == axes->size()) return eval::ReducedShape(shape, known, keep_dims);
  // Several unknown axes may be the same one.
  if (!keep_dims) return OfRank(axes && axes->size() == 1 ? shape.rank() - 1 : -1);
  Dims dims = shape.dims();
  std::ranges::replace_if(dims, [](int64_t dim) { return dim != 1; }, kDynamic);
  return eval::ReducedShape(dims, known, true);
}

absl::StatusOr<Type> Reduce(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckNumeric(call));
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, ReducedShape(call, call.attr("keep_dims").as_bool()));
  return Type(call.type(0).dtype(), shape);
}

absl::StatusOr<Type> ReduceToOneOf(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, ReducedShape(call, call.attr("keep_dims").as_bool()));
  return Copied(call, 0, shape);
}

absl::StatusOr<Type> ReduceFlags(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckDType(call, 0, {kBool}));
  return ReduceToOneOf(call);
}

// An option that names no index type leaves the choice to the stated result.
DType IndexDType(const OpCall& call, std::string_view key, int result = 0) {
  const DType dtype = DTypeAttr(call, key);
  return dtype == kInt32 || dtype == kInt64 ? dtype : StatedDType(call, kInt32, result);
}

absl::StatusOr<Type> ArgExtreme(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckMinRank(call, 0, 1));
  GRAFT_RETURN_IF_ERROR(ScalarOf(call, 1).status());
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, ReducedShape(call, false));
  return Type(IndexDType(call, "output_type"), shape);
}

absl::StatusOr<Type> Cumsum(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(ScalarOf(call, 1).status());
  return AlongLastAxis(call);
}

absl::StatusOr<Types> TopK(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckMinRank(call, 0, 1));
  GRAFT_ASSIGN_OR_RETURN(const MaybeInt k, ScalarOf(call, 1));
  Shape shape = call.type(0).shape();
  if (shape.has_rank()) {
    Dims dims = shape.dims();
    GRAFT_ASSIGN_OR_RETURN(dims.back(), SizeIn(k));
    if (shape[-1] != kDynamic && dims.back() > shape[-1]) {
      return Invalid("cannot take the ", *k, " largest of ", ToString(shape));
    }
    shape = dims;
  }
  GRAFT_ASSIGN_OR_RETURN(const Type values, Copied(call, 0, shape));
  return Types{values, Type(StatedDType(call, kInt32, 1), shape)};
}

absl::StatusOr<Types> Unique(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Dims dims, DimsOf(call, 0, 1));
  GRAFT_ASSIGN_OR_RETURN(const Type values, Copied(call, 0, {kDynamic}));
  return Types{values, Type(IndexDType(call, "idx_out_type", 1), dims)};
}

absl::StatusOr<Type> ShapeOf(const OpCall& call) {
  return Type(IndexDType(call, "out_type"), {call.type(0).rank()});
}

absl::StatusOr<Type> RankOf(const OpCall& /*call*/) { return Type(kInt32, OfRank(0)); }

absl::StatusOr<Type> RangeType(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckDType(call, 0, {kInt32, kInt64, kFloat32}));
  GRAFT_ASSIGN_OR_RETURN(const DType dtype, CommonDType(call, 0, 2));
  std::array<double, 3> numbers = {};
  for (int i = 0; i < 3; ++i) {
    GRAFT_RETURN_IF_ERROR(
        Agree(call.type(i).shape().num_elements(), 1, "the sizes of a scalar").status());
    const auto value = call.value(i) != nullptr ? call.value(i)->ToDoubles() : std::nullopt;
    const bool is_exact =
        value && value->size() == 1 && (dtype == kFloat32 || std::abs(value->front()) < 0x1p52);
    if (!is_exact) return Type(dtype, {kDynamic});
    numbers[i] = value->front();
  }
  const auto [start, limit, delta] = numbers;
  const double steps = dtype == kFloat32
                           ? static_cast<float>(limit - start) / static_cast<float>(delta)
                           : (limit - start) / delta;
  const bool is_reachable = steps >= 0 && steps <= kMaxElements;
  if (!is_reachable) return Invalid("steps of ", delta, " do not lead from ", start, " to ", limit);
  return Type(dtype, {static_cast<int64_t>(std::ceil(steps))});
}

constexpr auto kArithmeticRules = std::to_array<RuleEntry>({
    {"abs ceil cos elu exp fake_quant floor gelu hard_swish leaky_relu log logistic neg relu "
     "relu6 relu_0_to_1 relu_n1_to_1 round rsqrt sign sin sqrt square tanh",
     Unary},
    {"l2_normalization local_response_normalization log_softmax", AlongLastAxis},
    {"softmax", Softmax},
    {"add atan2 bitwise_xor div floor_div floor_mod pow right_shift squared_difference sub",
     Arithmetic},
    {"mul", Mul},
    {"maximum minimum", Extreme},
    {"equal greater greater_equal less less_equal not_equal", Comparison},
    {"logical_and logical_not logical_or", Logical},
    {"stablehlo_add stablehlo_and stablehlo_maximum stablehlo_minimum stablehlo_multiply "
     "stablehlo_shift_left",
     Elementwise},
    {"add_n", AddN},
    {"prelu", Prelu},
    {"select", Select},
    {"select_v2", SelectV2},
    {"cast", Cast},
    {"quantize", Quantize},
    {"dequantize", Dequantize},
    {"bitcast", Bitcast},
    {"complex_abs imag real", PartOfComplex},
    {"bucketize", Bucketize},
    {"densify", SameType},
    {"zeros_like", ZerosLike},
    {"mean reduce_prod sum", Reduce},
    {"reduce_max reduce_min", ReduceToOneOf},
    {"reduce_all reduce_any", ReduceFlags},
    {"arg_max arg_min", ArgExtreme},
    {"cumsum", Cumsum},
    {"topk_v2", TopK},
    {"unique", Unique},
    {"shape", ShapeOf},
    {"rank", RankOf},
    {"range", RangeType},
});

}  // namespace

std::span<const RuleEntry> ArithmeticRules() { return kArithmeticRules; }

}  // namespace graft::tflite
