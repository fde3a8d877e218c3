// Matrix products as convolutions. Their quantized kernels do not round alike.

#include <algorithm>
#include <numeric>
#include <vector>

#include "graft/eval/tensors.h"
#include "tflite/families.h"

namespace graft::patterns::tfl {
namespace {

// Whether a product of these is one that convolutions have too.
bool IsPlainProduct(Value x, Value weights, Value result) {
  if (x.dtype() != result.dtype()) return false;
  if (IsFloat32(x)) return IsFloat32(weights);
  const Quantization* steps = weights.type().quantization();
  if (steps == nullptr || !x.type().is_quantized()) return false;
  if (x.dtype() == DType::kUInt8) return weights.dtype() == DType::kUInt8;
  return weights.dtype() == DType::kInt8 &&
         std::ranges::count(steps->zero_points, 0) == std::ssize(steps->zero_points);
}

Exactness LossyIfQuantized(Value result) {
  return result.type().is_quantized() ? Exactness::kLossy : Exactness::kRounding;
}

// fully_connected(x, w) -> reshape(conv(reshape(x), w)), with a pixel for each row
Rule FullyConnectedAsConvolution() {
  auto op = or_clamped<Linear>(is_op("tfl.fully_connected"));
  const auto lower = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    const Linear layer = match[op];
    if (!IsPlainProduct(layer.input, layer.weights, root)) return Decline("it mixes types");
    const int64_t width = layer.weights.shape()[1], count = layer.input.shape().num_elements();
    if (count == 0 || (count > 0 && count % width != 0)) return Decline("it has no whole rows");
    const int64_t rows = count == kDynamic ? kDynamic : count / width;
    const Value image = Reshaped(edit, layer.input, {1, rows, 1, width});
    const Value kernel = ReshapedOrFolded(edit, layer.weights, {layer.outputs, 1, 1, width});
    const Value bias = layer.bias ? ReshapedOrFolded(edit, layer.bias, {layer.outputs})
                                  : ZeroBias(edit, layer.input, layer.weights, layer.outputs);
    const Node conv = edit.Op("tfl.conv_2d", {image, kernel, bias},
                              {{"padding", "VALID"},
                               {"stride_h", 1},
                               {"stride_w", 1},
                               {kActivation, root.attr(kActivation)}},
                              root.type().WithShape({1, rows, 1, layer.outputs}));
    return Forward(edit, root, Reshaped(edit, conv, root.type().shape()), LossyIfQuantized(root));
  };
  return Rule("FullyConnectedAsConvolution", op, lower, kRounding);
}

// batch_matmul(a, b) -> reshape(fully_connected(a, bᵀ)), for one matrix b
Rule MatMulAsFullyConnected() {
  auto op = is_a<MatMul>();
  const auto lower = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    auto [a, b, transposes_a, transposes_b] = match[op];
    const Shape matrix = {b.shape()[-2], b.shape()[-1]};
    if (a.rank() < 2 || matrix.num_elements() <= 0 ||
        matrix.num_elements() != b.shape().num_elements()) {
      return Decline("the right operand is not one matrix");
    }
    if (!IsPlainProduct(a, b, root) || IsPerChannel(b)) return Decline("it mixes types");
    const int64_t outputs = matrix[transposes_b ? 0 : 1];
    const auto flipped = [&](Value x) {
      Dims axes(x.rank());
      std::iota(axes.begin(), axes.end(), 0);
      std::swap(axes[x.rank() - 2], axes[x.rank() - 1]);
      return x.constant() != nullptr
                 ? Value(edit.Constant(eval::Transpose(*x.constant(), axes).value_or(Tensor())))
                 : Transposed(edit, x, Permutation::Of(axes).value_or(Permutation()));
    };
    b = ReshapedOrFolded(edit, b, matrix);
    if (!b) return edit.status();
    if (transposes_a) a = flipped(a);
    const Node product = edit.Op("tfl.fully_connected", {a, transposes_b ? b : flipped(b), Value()},
                                 {}, root.type().WithShape({kDynamic, outputs}));
    return Forward(edit, root, Reshaped(edit, product, root.type().shape()),
                   LossyIfQuantized(root));
  };
  return Rule("MatMulAsFullyConnected", op, lower, kRounding);
}

}  // namespace

std::vector<Rule> ProductLowerings() {
  return {FullyConnectedAsConvolution(), MatMulAsFullyConnected()};
}

}  // namespace graft::patterns::tfl
