// Layers as other layers. The quantized kernels of products and convolutions do not round alike.

#include <algorithm>
#include <cstring>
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

// fully_connected(x, int4 weights with a scale for each block) -> the same with float weights
Rule DequantizeBlocks() {
  auto bytes = is_constant(), scales = is_constant().has_rank(2);
  auto w = is_op("tfl.encoded_constant")(bytes, scales).has_dtype(DType::kInt4).has_rank(2);
  auto x = wildcard().has_dtype(DType::kFloat32);
  const auto lower = [=](const Match& match, Edit& edit) -> Outcome {
    const Node packed = match[w];
    const Shape& shape = packed.type().shape();
    const int64_t block = packed.attr("block_size").as_int();
    const auto levels = match[bytes].tensor().WithType(Type(DType::kInt4, shape));
    const auto steps = match[scales].tensor().ToDoubles();
    if (block <= 0 || packed.attrs().size() != 1 || shape[1] % block != 0 || !steps ||
        match[scales].shape() != Shape{shape[0], shape[1] / block} || levels.is_opaque() ||
        !levels.is_well_formed()) {
      return Decline("its blocks do not lie along the rows");
    }
    std::vector<double> real = *levels.ToDoubles();
    for (size_t i = 0; i < real.size(); ++i) real[i] *= (*steps)[i / block];
    const Value weights = edit.Constant(Tensor::FromDoubles(Type(DType::kFloat32, shape), real));
    return ReplaceByClone(edit, match.root(), match.root(), WithOperand(match.root(), 1, weights));
  };
  return Rule("DequantizeBlocks", is_op("tfl.fully_connected")(x, w.shared(), variadic()), lower,
              kLossy);
}

// MediaPipe's Convolution2DTransposeBias(x, w, b) -> transpose_conv(w, x, b), if it crops nothing
Rule RespellTransposeConv() {
  const auto floats = [](int rank) {
    return wildcard().has_dtype(DType::kFloat32).has_rank(rank).has_static_shape();
  };
  auto x = floats(4), w = floats(4), bias = floats(1);
  const auto lower = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    struct {
      int32_t padding, stride_w, stride_h;
    } options = {};
    const std::string_view stored = root.attr("custom_options").as_string();
    if (stored.size() != sizeof(options)) return Decline("its options are unknown");
    std::memcpy(&options, stored.data(), sizeof(options));
    const Shape &image = match[x].shape(), &kernel = match[w].shape();
    const Dims full = {image[0], ((image[1] - 1) * options.stride_h) + kernel[1],
                       ((image[2] - 1) * options.stride_w) + kernel[2], kernel[0]};
    if (kernel[3] != image[3] || match[bias].shape()[0] != kernel[0] || options.stride_h < 1 ||
        options.stride_w < 1)
      return Decline("its operands do not fit each other");
    if (root.type() != Type(DType::kFloat32, full)) return Decline("it crops its result");
    return ReplaceByOp(
        edit, root, "tfl.transpose_conv", {Int32s(edit, full), match[w], match[x], match[bias]},
        {{"padding", "VALID"}, {"stride_h", options.stride_h}, {"stride_w", options.stride_w}});
  };
  return Rule("RespellTransposeConv", is_op("tfl.custom.Convolution2DTransposeBias")(x, w, bias),
              lower, kRounding);
}

}  // namespace

std::vector<Rule> ProductLowerings() {
  return {FullyConnectedAsConvolution(), MatMulAsFullyConnected(), DequantizeBlocks(),
          RespellTransposeConv()};
}

}  // namespace graft::patterns::tfl
