// Matrix products.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "graft/eval/tensors.h"
#include "graft/ir/status.h"
#include "lib/eval/convolution.h"
#include "lib/eval/elementwise.h"
#include "lib/eval/numbers.h"
#include "lib/onnx/ops/operands.h"
#include "lib/onnx/ops/quantizers.h"
#include "lib/onnx/ops/table.h"
#include "lib/onnx/opsets.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

// A vector is a row on the left and a column on the right, and the result lacks that axis.
absl::StatusOr<Shape> ProductShape(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return Shape::Unranked();
  if (a.rank() == 0 || b.rank() == 0) return Invalid("a scalar is no matrix");
  GRAFT_RETURN_IF_ERROR(Meet(a[-1], b[b.rank() > 1 ? -2 : 0]).status());
  const auto batch_of = [](const Shape& shape) {
    return Shape(std::span(shape.dims()).first(std::max(shape.rank() - 2, 0)));
  };
  const std::optional<Shape> batch = Broadcast(batch_of(a), batch_of(b));
  if (!batch) return Invalid("the batches of ", ToString(a), " and ", ToString(b), " differ");
  Dims dims = batch->dims();
  if (a.rank() > 1) dims.push_back(a[-2]);
  if (b.rank() > 1) dims.push_back(b[-1]);
  return Shape(dims);
}

absl::StatusOr<Tensor> Multiplied(Tensor a, Tensor b, bool swap_a, bool swap_b,
                                  const Type& result) {
  if (a.shape().rank() == 1)
    a = a.WithType(a.type().WithShape({1, a.num_elements()})), swap_a = false;
  if (b.shape().rank() == 1) b = b.WithType(b.type().WithShape({b.num_elements(), 1}));
  GRAFT_ASSIGN_OR_RETURN(const Tensor product, eval::MatMul(a, b, swap_a, swap_b, result.dtype()));
  return eval::Reshape(product, result.shape());
}

absl::StatusOr<Type> InferMatMul(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Type elements, CommonElements(call, 0, 2));
  GRAFT_ASSIGN_OR_RETURN(Shape shape, ProductShape(ShapeOf(call), ShapeOf(call, 1)));
  return elements.WithShape(std::move(shape));
}

absl::StatusOr<Tensor> RunMatMul(const OpCall& call) {
  return Multiplied(In(call), In(call, 1), false, false, call.results[0]);
}

absl::StatusOr<Type> InferIntegerMatMul(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(Shape shape, ProductShape(ShapeOf(call), ShapeOf(call, 1)));
  return Type(DType::kInt32, std::move(shape));
}

absl::StatusOr<Tensor> RunIntegerMatMul(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Tensor a, LessZeroPoint(call, 0, 2, -2));
  GRAFT_ASSIGN_OR_RETURN(const Tensor b, LessZeroPoint(call, 1, 3, -1));
  return Multiplied(a, b, false, false, call.results[0]);
}

absl::StatusOr<Type> InferGemm(const OpCall& call) {
  constexpr int64_t kOpsetOfAnyRank = 29;
  const auto turned = [&](int index, const char* flag) {
    const bool is_matrix = index == 1 || OpsetOf(call.module) < kOpsetOfAnyRank;
    Shape shape =
        !ShapeOf(call, index).has_rank() && is_matrix ? AnySizes(2) : ShapeOf(call, index);
    if (shape.rank() < 2 || !call.attr(flag).as_bool()) return shape;
    Dims dims = shape.dims();
    std::swap(dims.end()[-1], dims.end()[-2]);
    return Shape(dims);
  };
  GRAFT_ASSIGN_OR_RETURN(const Type elements, CommonElements(call, 0, call.num_operands()));
  GRAFT_ASSIGN_OR_RETURN(Shape shape, ProductShape(turned(0, "transA"), turned(1, "transB")));
  return elements.WithShape(std::move(shape));
}

absl::StatusOr<Tensor> RunGemm(const OpCall& call) {
  const double alpha = call.attr("alpha").as_float(),
               beta = call.has_operand(2) ? call.attr("beta").as_float() : 0;
  GRAFT_ASSIGN_OR_RETURN(const Tensor product,
                         Multiplied(In(call), In(call, 1), call.attr("transA").as_bool(),
                                    call.attr("transB").as_bool(), call.results[0]));
  if (beta == 0) return eval::MapFloats(product, [&](double x) { return alpha * x; });
  GRAFT_ASSIGN_OR_RETURN(const Tensor bias, eval::BroadcastTo(In(call, 2), product.shape()));
  return eval::ZipFloats(product, bias,
                         [&](double x, double c) { return (alpha * x) + (beta * c); });
}

double WorkOfProduct(const OpCall& call) {
  const int64_t depth = ShapeOf(call)[call.attr("transA").as_bool() ? -2 : -1];
  return static_cast<double>(call.results[0].shape().num_elements()) * static_cast<double>(depth);
}

}  // namespace

void AddProducts(OpTable& table) {
  table.Add({.types = "MatMul",
             .operands = {2, 2},
             .infer = InferMatMul,
             .kernel = RunMatMul,
             .work = WorkOfProduct});
  table.Add({.types = "MatMulInteger",
             .operands = {2, 4},
             .infer = InferIntegerMatMul,
             .kernel = RunIntegerMatMul,
             .work = WorkOfProduct});
  table.Add({.types = "Gemm",
             .operands = {2, 3},
             .infer = InferGemm,
             .kernel = RunGemm,
             .defaults = {{"alpha", 1.0}, {"beta", 1.0}, {"transA", 0}, {"transB", 0}},
             .work = WorkOfProduct});
}

}  // namespace graft::onnx
