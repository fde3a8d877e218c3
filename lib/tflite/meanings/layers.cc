// Convolutions, products and pools.

#include <algorithm>
#include <optional>

#include "lib/tflite/meanings/meanings.h"

namespace graft::tflite {
namespace {

int DataIndex(Node layer) { return layer.is("tfl.transpose_conv") ? 2 : 0; }
int BiasIndex(Node layer) { return layer.is("tfl.transpose_conv") ? 3 : 2; }

std::optional<Linear> ReadLinear(Node node) {
  const Value weights = node.operand(1);
  const Shape& kernel = weights.shape();
  const bool is_matrix = node.is("tfl.fully_connected");
  if (kernel.rank() != (is_matrix ? 2 : 4) || kernel.num_elements() <= 0 ||
      weights.node().has(Trait::kStorage) ||
      (is_matrix && node.attr("weights_format").as_string() != "DEFAULT")) {
    return std::nullopt;
  }
  Linear op = {node.operand(DataIndex(node)), weights, node.operand(BiasIndex(node)), node};
  const bool is_depthwise = node.is("tfl.depthwise_conv_2d");
  op.weights_output_axis = is_depthwise ? 3 : 0;
  op.weights_input_axis = is_depthwise ? 0 : kernel.rank() - 1;
  op.outputs = kernel[op.weights_output_axis];
  const int64_t channels = op.input.shape()[-1], width = kernel[op.weights_input_axis];
  const int64_t groups = is_matrix || DataIndex(node) != 0 ? 1 : channels / width;
  if (groups > 0 && groups * width == channels && op.outputs % groups == 0) {
    op.inputs = channels, op.groups = groups;
  }
  const bool is_pointwise = kernel[1] == 1 && kernel[2] == 1;
  op.pads = !is_matrix && (DataIndex(node) != 0 ||
                           (node.attr("padding").as_string() != "VALID" && !is_pointwise));
  op.takes_bias = true;
  return op;
}

Value BuildLinear(Edit& edit, const Linear& wanted, std::string_view activation) {
  const Node like = wanted.like;
  // These two state their number of channels elsewhere too.
  const Shape& kernel = wanted.weights.shape();
  if (like.is("tfl.transpose_conv") && kernel != like.operand(1).shape()) return {};
  if (like.is("tfl.depthwise_conv_2d") && kernel != like.operand(1).shape() &&
      kernel[3] != wanted.input.shape()[3] * like.attr("depth_multiplier").as_int()) {
    return {};
  }
  Values operands = kit::WithOperand(like, DataIndex(like), wanted.input);
  operands[1] = wanted.weights;
  if (wanted.bias) operands.resize(BiasIndex(like) + 1);
  if (std::ssize(operands) > BiasIndex(like)) operands[BiasIndex(like)] = wanted.bias;
  return edit.Clone(like, operands, {{kActivation, activation}});
}

std::optional<MatMul> ReadMatMul(Node node) {
  return MatMul{node.operand(0), node.operand(1), node.attr("adj_x").as_bool(),
                node.attr("adj_y").as_bool()};
}

// With quantized operands, the operator has further options.
Value BuildMatMul(Edit& edit, const MatMul& wanted) {
  if (!kit::IsFloat32(wanted.a) || !kit::IsFloat32(wanted.b)) return {};
  return edit.Op("tfl.batch_matmul", {wanted.a, wanted.b},
                 {{"adj_x", wanted.transposes_a}, {"adj_y", wanted.transposes_b}});
}

// The size of a window along the height (1) or the width (2), and its stride.
std::pair<int64_t, int64_t> SlideOf(Node node, int axis) {
  const auto attr = [&](const char* h, const char* w) {
    return node.attr(axis == 1 ? h : w).as_int();
  };
  const int64_t stride = attr("stride_h", "stride_w"), taps = node.operand(1).shape()[axis];
  if (node.num_operands() == 1) return {attr("filter_height", "filter_width"), stride};
  const int64_t gap = std::max<int64_t>(attr("dilation_h_factor", "dilation_w_factor"), 1);
  return {taps < 1 ? 0 : ((taps - 1) * gap) + 1, stride};
}

std::optional<Windowed> ReadWindowed(Node node) {
  Windowed op = {Windowed::kSum, node.operand(0), node, Margins(4)};
  if (node.num_operands() == 1)
    op.kind = node.is("tfl.max_pool_2d") ? Windowed::kMaximum : Windowed::kMean;
  const std::optional<Bounds> clamp = FusedBounds(node);
  if (op.input.rank() != 4 || !clamp) return std::nullopt;
  op.clamp = *clamp;
  for (int axis = 1; axis <= 2; ++axis) {
    const auto [reach, stride] = SlideOf(node, axis);
    if (reach > 0 && stride > 0) op.slides.push_back({axis, reach, stride});
    if (node.attr("padding").as_string() == "VALID") continue;
    const int64_t size = op.input.shape()[axis];
    if (reach < 1 || (size == kDynamic && stride != 1)) return std::nullopt;
    op.padding[axis] = kit::SamePadding(std::max<int64_t>(size, 1), reach, stride);
  }
  // SAME leaves the padding out of an average's divisor.
  return op.kind == Windowed::kMean && op.padding != Margins(4) ? std::nullopt : std::optional(op);
}

Value BuildWindowed(Edit& edit, const Windowed& wanted) {
  const Node like = wanted.like;
  const Margins& margins = wanted.padding;
  if (margins.size() != 4 || margins[0] != Margin() || margins[3] != Margin()) return {};
  const auto is_same = [&](int axis) {
    const auto [reach, stride] = SlideOf(like, axis);
    return kit::IsSamePadding(wanted.input.shape()[axis], reach, stride, margins[axis]);
  };
  const bool pads = margins != Margins(4);
  if (pads && (wanted.kind == Windowed::kMean || !is_same(1) || !is_same(2))) return {};
  return edit.Clone(like, kit::WithOperand(like, 0, wanted.input),
                    {{"padding", pads ? "SAME" : "VALID"}});
}

}  // namespace

void DefineLayers(internal::Definitions& all) {
  AddFusing<Linear>(all, "conv_2d depthwise_conv_2d fully_connected", ReadLinear);
  AddFusing<Linear>(all, "transpose_conv", ReadLinear, {2, 1, 3});
  AddFusingBuilder(all, BuildLinear);
  all.Add<MatMul>("batch_matmul", {.read = ReadMatMul, .build = BuildMatMul});
  all.Add<Windowed>("conv_2d depthwise_conv_2d",
                    {.read = ReadWindowed, .build = BuildWindowed, .kind = Windowed::kSum});
  all.Add<Windowed>("max_pool_2d", {.read = ReadWindowed, .kind = Windowed::kMaximum});
  all.Add<Windowed>("average_pool_2d", {.read = ReadWindowed, .kind = Windowed::kMean});
}

}  // namespace graft::tflite
