#include "lib/onnx/ops/quantizers.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "graft/ir/status.h"
#include "lib/eval/elementwise.h"
#include "lib/eval/movement.h"
#include "lib/eval/numbers.h"
#include "lib/onnx/ops/operands.h"
#include "lib/onnx/ops/table.h"
#include "lib/onnx/types.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

// Scales or zero points as `dtype`, so that they broadcast against `data`.
absl::StatusOr<Tensor> LinedUp(const OpCall& call, int index, DType dtype, const Shape& data,
                               int64_t along) {
  GRAFT_ASSIGN_OR_RETURN(const Tensor list, eval::Cast(In(call, index), dtype));
  const int64_t block = call.attr("block_size").as_int();
  if (list.num_elements() == 1) return eval::Reshape(list, {});
  GRAFT_ASSIGN_OR_RETURN(const int axis, eval::ResolveAxis(along, data.rank()));
  if (block > 0) {
    std::vector<int64_t> blocks(data[axis]);
    for (int64_t i = 0; i < data[axis]; ++i) blocks[i] = i / block;
    GRAFT_ASSIGN_OR_RETURN(const Tensor spread, eval::Take(list, axis, blocks));
    return eval::BroadcastTo(spread, data);
  }
  Dims dims(data.rank() - axis, 1);
  dims[0] = data[axis];
  return list.shape().rank() == 1 ? eval::Reshape(list, dims) : eval::BroadcastTo(list, data);
}

absl::StatusOr<Type> InferQuantize(const OpCall& call) {
  const int64_t code = call.attr("output_dtype").as_int();
  const Type elements = call.has_operand(2) ? call.type(2)
                        : code != 0         ? ElementsOf(code)
                                            : Type(DType::kUInt8, {});
  return elements.WithShape(ShapeOf(call));
}

absl::StatusOr<Tensor> Quantized(const Tensor& x, const Tensor& scale, const Tensor& zero_point,
                                 const Type& type) {
  if (!IsInteger(type.dtype())) return Unimplemented("it does not give integers");
  GRAFT_ASSIGN_OR_RETURN(Tensor steps, eval::Binary(eval::BinaryOp::kDivide, x, scale));
  GRAFT_ASSIGN_OR_RETURN(steps, eval::Cast(steps, DType::kFloat64));
  GRAFT_ASSIGN_OR_RETURN(steps, eval::ZipFloats(steps, zero_point, [](double a, double zero) {
                           return std::nearbyint(a) + zero;
                         }));
  return Tensor::FromDoubles(type, eval::Doubles(steps));
}

absl::StatusOr<Tensor> RunQuantize(const OpCall& call) {
  const int64_t axis = call.attr("axis").as_int();
  const DType precision = In(call, 1).dtype();
  if (!IsFloat(precision) || call.attr("precision").as_bool())
    return Unimplemented("its precision is not covered");
  GRAFT_ASSIGN_OR_RETURN(const Tensor x, eval::Cast(In(call), precision));
  GRAFT_ASSIGN_OR_RETURN(const Tensor scale, LinedUp(call, 1, precision, x.shape(), axis));
  GRAFT_ASSIGN_OR_RETURN(const Tensor zero_point,
                         call.has_operand(2) ? LinedUp(call, 2, DType::kFloat64, x.shape(), axis)
                                             : Tensor::Scalar(0.0));
  return Quantized(x, scale, zero_point, call.results[0]);
}

absl::StatusOr<Type> InferDequantize(const OpCall& call) {
  const int64_t code = call.attr("output_dtype").as_int();
  return (code != 0 ? ElementsOf(code) : call.type(1)).WithShape(ShapeOf(call));
}

absl::StatusOr<Tensor> RunDequantize(const OpCall& call) {
  const int64_t axis = call.attr("axis").as_int();
  GRAFT_ASSIGN_OR_RETURN(Tensor x,
                         IsInteger(In(call).dtype()) ? LessZeroPoint(call, 0, 2, axis) : In(call));
  GRAFT_ASSIGN_OR_RETURN(x, eval::Cast(x, DType::kFloat32));
  GRAFT_ASSIGN_OR_RETURN(const Tensor scale, LinedUp(call, 1, DType::kFloat32, x.shape(), axis));
  GRAFT_ASSIGN_OR_RETURN(x, eval::Multiply(x, scale));
  return eval::Cast(x, call.results[0].dtype());
}

absl::StatusOr<Types> InferDynamicQuantize(const OpCall& call) {
  return Types{Type(DType::kUInt8, ShapeOf(call)), Type(DType::kFloat32, {}),
               Type(DType::kUInt8, {})};
}

absl::StatusOr<Tensors> RunDynamicQuantize(const OpCall& call) {
  float low = 0, high = 0;
  for (const float x : In(call).elements<float>()) low = std::min(low, x), high = std::max(high, x);
  const float scale = high == low ? 1 : (high - low) / 255;
  const double zero_point = std::nearbyint(std::clamp(-low / scale, 0.0F, 255.0F));
  GRAFT_ASSIGN_OR_RETURN(Tensor steps, Quantized(In(call), Tensor::Scalar(scale),
                                                 Tensor::Scalar(zero_point), call.results[0]));
  return Tensors{std::move(steps), Tensor::Scalar(scale),
                 Tensor::FromDoubles(call.results[2], {&zero_point, 1})};
}

absl::StatusOr<Type> InferRequantized(const OpCall& call) {
  return call.type(7).WithShape(Shape::Unranked());
}

}  // namespace

absl::StatusOr<Tensor> LessZeroPoint(const OpCall& call, int index, int zero_point, int64_t axis) {
  GRAFT_ASSIGN_OR_RETURN(Tensor x, eval::Cast(In(call, index), DType::kInt32));
  if (!call.has_operand(zero_point)) return x;
  GRAFT_ASSIGN_OR_RETURN(const Tensor zero,
                         LinedUp(call, zero_point, DType::kInt32, x.shape(), axis));
  return eval::Binary(eval::BinaryOp::kSubtract, x, zero);
}

void AddQuantizers(OpTable& table) {
  const Attrs defaults = {{"axis", 1}, {"block_size", 0}, {"output_dtype", 0}};
  table.Add({"QuantizeLinear", {2, 3}, Trait::kQuantizes, InferQuantize, RunQuantize, defaults});
  table.Add(
      {"DequantizeLinear", {2, 3}, Trait::kDecompresses, InferDequantize, RunDequantize, defaults});
  table.Add({"DynamicQuantizeLinear",
             {1, 1},
             Trait::kQuantizes,
             InferDynamicQuantize,
             RunDynamicQuantize});
  table.Add({"QLinearConv QLinearMatMul", {8, 9}, Trait::kQuantizes, InferRequantized});
  table.Add({"DequantizePacked Unpack", {1, 2}, Trait::kDecompresses});
}

}  // namespace graft::onnx
