// The `qnn` operators that change scales. They take scales and zero points as operands.
//
// Where the text leaves the rounding to the build, these do what TVM does by default: they compute
// in int64 and round ties upward.

#include <algorithm>
#include <cmath>
#include <utility>

#include "graft/eval/tensors.h"
#include "lib/eval/elementwise.h"
#include "lib/eval/fixed_point.h"
#include "lib/eval/numbers.h"
#include "lib/relay/op_tools.h"

namespace graft::relay {
namespace {

using eval::BinaryOp;

struct Scale {
  Tensor scale;
  Tensor zero;

  // Operand `index`, and the one after it.
  static Scale At(const OpCall& call, int index) {
    return {Operand(call, index), Operand(call, index + 1)};
  }

  absl::Status Check() const {
    if (scale.dtype() == DType::kFloat32 && zero.dtype() == DType::kInt32) return absl::OkStatus();
    return Invalid("a scale must be float32, and a zero point int32");
  }
};

TensorOr Saturated(const Tensor& x, DType dtype) {
  if (!IsInteger(dtype)) return Invalid("the result must hold integers");
  const eval::IntRange range = eval::RangeOf(dtype);
  GRAFT_ASSIGN_OR_RETURN(Tensor wide, eval::Cast(x, DType::kFloat64));
  GRAFT_ASSIGN_OR_RETURN(wide, eval::Clamp(wide, range.min, range.max));
  return eval::Cast(wide, dtype);
}

// x op vector, where the vector lies along `axis` and takes the element type of `x`.
TensorOr Apply(BinaryOp op, const Tensor& x, const Tensor& vector, int64_t axis) {
  GRAFT_ASSIGN_OR_RETURN(Tensor other, AlongAxis(vector, axis, x.type().rank()));
  GRAFT_ASSIGN_OR_RETURN(other, eval::Cast(other, x.dtype()));
  return eval::Binary(op, x, other);
}

TensorOr LessZero(const Tensor& x, const Tensor& zero, int64_t axis) {
  GRAFT_ASSIGN_OR_RETURN(const Tensor wide, eval::Cast(x, DType::kInt32));
  return Apply(BinaryOp::kSubtract, wide, zero, axis);
}

TensorOr Quantize(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(Tensor x,
                         Apply(BinaryOp::kDivide, Operand(call, 0), Operand(call, 1), Axis(call)));
  GRAFT_ASSIGN_OR_RETURN(x, eval::Unary(eval::UnaryOp::kRoundAway, x));
  GRAFT_ASSIGN_OR_RETURN(x, Apply(BinaryOp::kAdd, x, Operand(call, 2), Axis(call)));
  return Saturated(x, call.results[0].dtype());
}

TensorOr Dequantize(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(Tensor x, LessZero(Operand(call, 0), Operand(call, 2), Axis(call)));
  GRAFT_ASSIGN_OR_RETURN(x, eval::Cast(x, DType::kFloat32));
  GRAFT_ASSIGN_OR_RETURN(x, Apply(BinaryOp::kMultiply, x, Operand(call, 1), Axis(call)));
  return eval::Cast(x, call.results[0].dtype());
}

struct Requantizer {
  int64_t axis = -1;
  bool ties_away = false;
  DType compute = DType::kInt64;

  int64_t Scaled(int64_t x, eval::Multiplier multiplier) const {
    const int64_t shifted =
        eval::WrappingMultiply(x, int64_t{1} << std::clamp(multiplier.exponent, 0, 62));
    const int64_t product = eval::WrappingMultiply(shifted, multiplier.mantissa);
    const int bits = 31 + std::max(-multiplier.exponent, 0);
    const int64_t half = (int64_t{1} << (bits - 1)) - (ties_away && product < 0 ? 1 : 0);
    return eval::WrappingAdd(product, half) >> bits;
  }

  TensorOr InIntegers(const Tensor& x, const Scale& from, const Scale& to,
                      const std::vector<double>& ratios) const {
    GRAFT_ASSIGN_OR_RETURN(const Tensor centered, LessZero(x, from.zero, axis));
    Ints values = eval::Ints(centered);
    int64_t run = std::ssize(values);
    if (ratios.size() > 1) {
      GRAFT_ASSIGN_OR_RETURN(const int resolved, eval::ResolveAxis(axis, centered.type().rank()));
      if (centered.shape()[resolved] != std::ssize(ratios)) return Invalid("the scales do not fit");
      run = eval::AxisSplit(centered.shape(), resolved).inner;
    }
    std::vector<eval::Multiplier> multipliers(ratios.size());
    std::ranges::transform(ratios, multipliers.begin(), eval::Multiplier::Of);
    const int64_t zero = eval::Ints(to.zero)[0];
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const size_t channel = (i / run) % ratios.size();
      values[i] =
          (ratios[channel] == 1 ? values[i] : Scaled(values[i], multipliers[channel])) + zero;
    }
    return eval::StoreInts(centered.type(), values);
  }

  TensorOr InFloats(const Tensor& x, const Scale& from, const Scale& to,
                    const std::vector<double>& ratios) const {
    GRAFT_ASSIGN_OR_RETURN(Tensor y, eval::Cast(x, compute));
    GRAFT_ASSIGN_OR_RETURN(y, Apply(BinaryOp::kSubtract, y, from.zero, axis));
    GRAFT_ASSIGN_OR_RETURN(
        y, Apply(BinaryOp::kMultiply, y, Tensor::Of({std::ssize(ratios)}, ratios), axis));
    GRAFT_ASSIGN_OR_RETURN(y, Apply(BinaryOp::kAdd, y, to.zero, axis));
    if (ties_away) return eval::Unary(eval::UnaryOp::kRoundAway, y);
    GRAFT_ASSIGN_OR_RETURN(y, Apply(BinaryOp::kAdd, y, Tensor::Scalar(0.5), axis));
    return eval::Unary(eval::UnaryOp::kFloor, y);
  }

  TensorOr Run(const Tensor& x, const Scale& from, const Scale& to, DType dtype) const {
    GRAFT_RETURN_IF_ERROR(from.Check());
    GRAFT_RETURN_IF_ERROR(to.Check());
    if (to.scale.num_elements() != 1 || to.zero.num_elements() != 1 ||
        from.scale.num_elements() == 0) {
      return Invalid("the result needs one scale and one zero point");
    }
    std::vector<double> ratios = eval::Doubles(from.scale);
    for (double& ratio : ratios) ratio /= to.scale.elements<float>()[0];
    GRAFT_ASSIGN_OR_RETURN(const Tensor y, IsFloat(compute) ? InFloats(x, from, to, ratios)
                                                            : InIntegers(x, from, to, ratios));
    return Saturated(y, dtype);
  }
};

TensorOr Requantize(const OpCall& call) {
  Requantizer requantizer = {Axis(call), call.attr("rounding").as_string() == "TONEAREST"};
  if (call.attr("compute_dtype").as_string() != "None") {
    GRAFT_ASSIGN_OR_RETURN(requantizer.compute, DTypeAttr(call, "compute_dtype", DType::kInt64));
  }
  return requantizer.Run(Operand(call, 0), Scale::At(call, 1), Scale::At(call, 3),
                         call.results[0].dtype());
}

int64_t SideAxis(const OpCall& call, int side) {
  return call.attr(side == 0 ? "lhs_axis" : "rhs_axis").as_int();
}

// Each side is rounded on its own, and brings the result's zero point along.
template <BinaryOp kOp, BinaryOp kZeroCorrection>
TensorOr Sum(const OpCall& call) {
  const Scale to = Scale::At(call, 6);
  const auto side = [&](int i) {
    return Requantizer{SideAxis(call, i)}.Run(Operand(call, i), Scale::At(call, 2 + (2 * i)), to,
                                              DType::kInt32);
  };
  GRAFT_ASSIGN_OR_RETURN(const Tensor a, side(0));
  GRAFT_ASSIGN_OR_RETURN(const Tensor b, side(1));
  GRAFT_ASSIGN_OR_RETURN(Tensor sum, eval::Binary(kOp, a, b));
  GRAFT_ASSIGN_OR_RETURN(sum, Apply(kZeroCorrection, sum, to.zero, -1));
  return Saturated(sum, call.results[0].dtype());
}

TensorOr Multiply(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Tensor a,
                         LessZero(Operand(call, 0), Operand(call, 3), SideAxis(call, 0)));
  GRAFT_ASSIGN_OR_RETURN(const Tensor b,
                         LessZero(Operand(call, 1), Operand(call, 5), SideAxis(call, 1)));
  GRAFT_ASSIGN_OR_RETURN(const Tensor product, eval::Multiply(a, b));
  GRAFT_ASSIGN_OR_RETURN(const Tensor scale, eval::Multiply(Operand(call, 2), Operand(call, 4)));
  if (scale.num_elements() > 1 &&
      (SideAxis(call, 0) != SideAxis(call, 1) || a.shape() != b.shape())) {
    return Unimplemented("there is no kernel for scales along different axes");
  }
  return Requantizer{SideAxis(call, 0)}.Run(product, {scale, Tensor::Scalar(0)}, Scale::At(call, 6),
                                            call.results[0].dtype());
}

TypeOr QuantizedBinaryType(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(Shape shape, BroadcastShape(call, 2));
  return call.type(0).WithShape(std::move(shape));
}

TypeOr QuantizedConcatenateType(const OpCall& call) {
  if (call.num_operands() % 3 != 2) return Invalid("each part needs a scale and a zero point");
  return JoinedType(call, call.num_operands() / 3);
}

TensorOr QuantizedConcatenate(const OpCall& call) {
  const int count = call.num_operands() / 3;
  std::vector<Tensor> parts = Operands(call, 0, count);
  for (int i = 0; i < count; ++i) {
    const Scale from = {Operand(call, count + i), Operand(call, (2 * count) + i)};
    GRAFT_ASSIGN_OR_RETURN(
        parts[i], Requantizer().Run(parts[i], from, Scale::At(call, 3 * count), parts[i].dtype()));
  }
  return eval::Concatenate(parts, Axis(call));
}

TypeOr ConvertedType(const OpCall& call, DType unset) {
  GRAFT_ASSIGN_OR_RETURN(const DType dtype, DTypeAttr(call, "out_dtype", unset));
  return Type(dtype, call.type(0).shape());
}
TypeOr QuantizedType(const OpCall& call) {
  if (call.attr("out_dtype").is_none()) return Invalid("the attribute out_dtype is missing");
  return ConvertedType(call, call.type(0).dtype());
}
TypeOr DequantizedType(const OpCall& call) { return ConvertedType(call, DType::kFloat32); }

}  // namespace

void AddQuantizingOps(Ops& ops) {
  const Attrs last_axis = {{"axis", -1}};
  Add(ops, {"qnn.quantize", 3, QuantizedType, Quantize, last_axis, Trait::kQuantizes});
  Add(ops, {"qnn.dequantize", 3, DequantizedType, Dequantize, last_axis, Trait::kDecompresses});
  Add(ops, {"qnn.requantize", 5, QuantizedType, Requantize,
            last_axis.With({{"rounding", "None"}, {"compute_dtype", "None"}, {"out_dtype", ""}})});
  const Attrs sides = {{"lhs_axis", -1}, {"rhs_axis", -1}};
  Add(ops, {"qnn.add", 8, QuantizedBinaryType, Sum<BinaryOp::kAdd, BinaryOp::kSubtract>, sides});
  Add(ops,
      {"qnn.subtract", 8, QuantizedBinaryType, Sum<BinaryOp::kSubtract, BinaryOp::kAdd>, sides});
  Add(ops, {"qnn.mul", 8, QuantizedBinaryType, Multiply, sides});
  Add(ops, {"qnn.concatenate",
            OpDef::kAnyNumber,
            QuantizedConcatenateType,
            QuantizedConcatenate,
            {{"axis", 0}}})
      .min_operands = 5;
}

}  // namespace graft::relay
