// Convolutions, matrix products, pools and batch normalization.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "graft/onnx/onnx.h"
#include "lib/onnx/meanings/meanings.h"
#include "lib/onnx/ops/operands.h"
#include "lib/onnx/ops/readings.h"

namespace graft::onnx {
namespace {

constexpr int64_t kOpsetOfOptionalBias = 11;

std::vector<Slide> SlidesOfNode(Node node) {
  return SlidesOf(NodeCall(node)).value_or(std::vector<Slide>());
}

bool IsPlainGemm(Node node) {
  return node.attr("alpha").as_float() == 1 &&
         (!node.operand(2) || node.attr("beta").as_float() == 1) && node.type().rank() == 2;
}

std::optional<Linear> ReadConvolution(Node node) {
  const std::vector<Slide> slides = SlidesOfNode(node);
  const bool is_transposed = node.is("onnx.ConvTranspose");
  Linear op = {node.operand(0), node.operand(1), node.operand(2), node};
  const Shape& kernel = op.weights.shape();
  op.groups = node.attr("group").as_int();
  if (slides.empty() || kernel.num_elements() <= 0 || op.groups < 1 || kernel[0] % op.groups != 0 ||
      node.type().rank() != kernel.rank())
    return std::nullopt;
  op.input_axis = op.output_axis = 1 - kernel.rank();
  op.outputs = kernel[0], op.inputs = kernel[1] * op.groups;
  if (is_transposed)
    std::swap(op.inputs, op.outputs), std::swap(op.weights_input_axis, op.weights_output_axis);
  op.inputs_span_groups = is_transposed;
  op.pads = is_transposed || std::ranges::any_of(slides, [](const Slide& slide) {
              return slide.padding != 0 || slide.padding_after != 0;
            });
  op.takes_bias = true;
  return op;
}

std::optional<Linear> ReadDense(Node node) {
  Linear op = {node.operand(0), node.operand(1), node.operand(2), node};
  const Shape& kernel = op.weights.shape();
  const bool is_gemm = node.is("onnx.Gemm");
  if (kernel.rank() != 2 || kernel.num_elements() <= 0 || op.input.rank() < 1 ||
      (is_gemm && (!IsPlainGemm(node) || node.attr("transA").as_bool()))) {
    return std::nullopt;
  }
  if (!node.attr("transB").as_bool()) std::swap(op.weights_input_axis, op.weights_output_axis);
  op.inputs = kernel[op.weights_input_axis], op.outputs = kernel[op.weights_output_axis];
  op.takes_bias = is_gemm || (op.input.rank() == 2 && IsCommonFloat(op.input));
  return !op.bias || op.bias.shape() == Shape{op.outputs} ? std::optional(op) : std::nullopt;
}

Value BuildLinear(Edit& edit, const Linear& wanted) {
  const Node like = wanted.like;
  Values operands = {wanted.input, wanted.weights};
  if (wanted.bias) operands.push_back(wanted.bias);
  if (like.is("onnx.MatMul") && wanted.bias) {
    if (wanted.input.rank() == 2 && IsCommonFloat(wanted.input))
      return StageOp(edit, "Gemm", operands);
    return StageOp(edit, "Add", {edit.Clone(like, {wanted.input, wanted.weights}), wanted.bias});
  }
  if (!like.is("onnx.Gemm"))
    return edit.Clone(like, operands,
                      like.is("onnx.MatMul") ? Attrs() : Attrs{{"group", wanted.groups}});
  if (!wanted.bias && OpsetOf(edit.graph()) < kOpsetOfOptionalBias) return {};
  return edit.Clone(like, operands, {{"beta", 1.0}});
}

std::optional<MatMul> ReadMatMul(Node node) {
  const MatMul op = {node.operand(0), node.operand(1), node.attr("transA").as_bool(),
                     node.attr("transB").as_bool()};
  const bool has_more = node.is("onnx.Gemm") && (node.operand(2) || !IsPlainGemm(node));
  return op.a.rank() >= 2 && op.b.rank() >= 2 && !has_more ? std::optional(op) : std::nullopt;
}

Value BuildMatMul(Edit& edit, const MatMul& wanted) {
  const auto& [a, b, transposes_a, transposes_b] = wanted;
  if (!transposes_a && !transposes_b) return StageOp(edit, "MatMul", {a, b});
  if (a.rank() != 2 || b.rank() != 2 || !IsCommonFloat(a) ||
      OpsetOf(edit.graph()) < kOpsetOfOptionalBias)
    return {};
  return StageOp(edit, "Gemm", {a, b},
                 {{"transA", int{transposes_a}}, {"transB", int{transposes_b}}});
}

// Runtimes refuse a pool that pads by as much as its window has taps.
bool PadsLessThanWindow(const Margin& margin, const Slide& slide) {
  return slide.dilation == 1 && std::max(margin.before, margin.after) < slide.size;
}

std::optional<Windowed> ReadWindowed(Node node, Windowed::Kind kind) {
  const std::vector<Slide> slides = SlidesOfNode(node);
  if (slides.empty() || node.num_results() != 1 || node.attr("ceil_mode").as_bool())
    return std::nullopt;
  Windowed op = {kind, node.operand(0), node, Margins(2)};
  for (const Slide& slide : slides) {
    const Margin margin = {slide.padding, slide.padding_after};
    const bool is_left_out =
        kind == Windowed::kMean && margin != Margin() && !node.attr("count_include_pad").as_bool();
    if (margin.before < 0 || is_left_out ||
        (kind != Windowed::kSum && !PadsLessThanWindow(margin, slide)))
      return std::nullopt;
    op.slides.push_back({std::ssize(op.padding), slide.reach(), slide.stride});
    op.padding.push_back(margin);
  }
  return op;
}

Value BuildWindowed(Edit& edit, const Windowed& wanted) {
  const std::vector<Slide> slides = SlidesOfNode(wanted.like);
  if (wanted.padding.size() != slides.size() + 2 || wanted.padding[0] != Margin() ||
      wanted.padding[1] != Margin())
    return {};
  std::vector<int64_t> pads(2 * slides.size());
  for (size_t i = 0; i < slides.size(); ++i) {
    const Margin& margin = wanted.padding[i + 2];
    if (wanted.kind != Windowed::kSum ? !PadsLessThanWindow(margin, slides[i])
                                      : std::max(margin.before, margin.after) > INT16_MAX)
      return {};
    pads[i] = margin.before, pads[i + slides.size()] = margin.after;
  }
  Attrs changes = {{"auto_pad", "NOTSET"}, {"pads", pads}};
  if (wanted.kind == Windowed::kMean) changes.Set("count_include_pad", 1);
  return edit.Clone(wanted.like, kit::WithOperand(wanted.like, 0, wanted.input), changes);
}

std::optional<Affine> ReadBatchNorm(Node node) {
  const Value x = node.operand(0);
  if (node.num_results() != 1 || node.attr("training_mode").as_bool() || x.rank() < 2)
    return std::nullopt;
  std::array<std::vector<double>, 4> lists;
  for (int i = 0; i < 4; ++i) {
    const Value list = node.operand(i + 1);
    if (list.constant() == nullptr || !IsFloat(list.dtype()) || list.shape() != Shape{x.shape()[1]})
      return std::nullopt;
    lists[i] = *list.constant()->ToDoubles();
  }
  auto& [scale, shift, mean, variance] = lists;
  for (size_t c = 0; c < scale.size(); ++c) {
    scale[c] /= std::sqrt(variance[c] + node.attr("epsilon").as_float());
    shift[c] -= mean[c] * scale[c];
    if (!std::isfinite(scale[c] + shift[c])) return std::nullopt;
  }
  Dims dims(x.rank() - 1, 1);
  dims[0] = x.shape()[1];
  return Affine{x, Tensor::FromDoubles({x.dtype(), dims}, scale),
                Tensor::FromDoubles({x.dtype(), dims}, shift)};
}

}  // namespace

void DefineLayers(internal::Definitions& all) {
  all.Add<Linear>("Conv ConvTranspose", {.read = ReadConvolution, .build = BuildLinear});
  all.Add<Linear>("Gemm MatMul", {.read = ReadDense});
  all.Add<MatMul>("Gemm MatMul", {.read = ReadMatMul, .build = BuildMatMul});
  for (const auto& [type, kind] : {std::pair("Conv", Windowed::kSum),
                                   {"MaxPool", Windowed::kMaximum},
                                   {"AveragePool", Windowed::kMean}}) {
    const auto read = [own = kind](Node node) { return ReadWindowed(node, own); };
    all.Add<Windowed>(type, {.read = read, .kind = kind});
  }
  all.Add<Windowed>("", {.build = BuildWindowed});
  all.Add<Affine>("BatchNormalization", {.read = ReadBatchNorm});
}

}  // namespace graft::onnx
