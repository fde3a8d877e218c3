// Convolutions and products in simpler forms.

#include <algorithm>
#include <cmath>
#include <vector>

#include "generic/lowerings/lowerings.h"
#include "graft/eval/tensors.h"
#include "graft/ir/status.h"

namespace graft::patterns {
namespace {

// Such a layer quantizes its input as it runs, by the range that it finds there.
bool IsHybrid(Value input, Value weights) {
  return IsFloat(input.dtype()) && IsInteger(weights.dtype());
}

// conv(x, padding) -> conv(pad(x))
Rule PadExplicitly() {
  auto op = is_a<Windowed>({Windowed::kSum});
  const auto lower = [=](const Match& match, Edit& edit) -> Outcome {
    Windowed window = match[op];
    const Margins none(window.padding.size());
    if (window.padding == none) return Decline("it does not pad");
    if (IsHybrid(window.input, match.root().operand(1))) return Decline("it is hybrid");
    const Tensor* weights = StoredConstant(match.root().operand(1));
    if (weights == nullptr || !AllNumbers(*weights, [](double w) { return std::isfinite(w); }))
      return Decline("a weight may be infinite, which would not ignore the padding");
    window.input = Build(edit, Pad{window.input, window.padding, window.fill});
    window.padding = none;
    return Forward(edit, match.root(), Build(edit, window), ExactUnlessFloat(match.root()));
  };
  // The last resort, as compilers tend to fold the padding back into what they have just refused.
  return Rule("PadExplicitly", op, lower, {.exactness = Exactness::kRounding, .priority = -1});
}

// conv(x, w, groups) -> concat(conv(slice(x), slice(w)), ...)
Rule SeparateGroups() {
  auto op = or_clamped<Linear>(op_for<Linear>());
  const auto lower = [=](const Match& match, Edit& edit) -> Outcome {
    const Clamped<Linear> whole = match[op];
    if (whole.groups < 2 || whole.groups > kMostPieces || whole.inputs_span_groups)
      return Decline("it has one group, or too many");
    if (IsHybrid(whole.input, whole.weights)) return Decline("it is hybrid");
    const int64_t inputs = whole.inputs / whole.groups, outputs = whole.outputs / whole.groups;
    Concat all = {.axis = match.root().type().rank() + whole.output_axis};
    for (int64_t group = 0; group < whole.groups; ++group) {
      Clamped<Linear> one = whole;
      one.input = SlicedAlong(edit, whole.input, whole.input_axis, group * inputs, inputs);
      one.weights =
          SlicedAlong(edit, whole.weights, whole.weights_output_axis, group * outputs, outputs);
      if (whole.bias) one.bias = SlicedAlong(edit, whole.bias, -1, group * outputs, outputs);
      one.inputs = inputs, one.outputs = outputs, one.groups = 1;
      all.inputs.push_back(Build(edit, one));
    }
    // Runtimes have a kernel of its own for groups, which rounds quantized results differently.
    return Forward(
        edit, match.root(), Build(edit, all),
        whole.input.type().is_quantized() ? Exactness::kLossy : ExactUnlessFloat(match.root()));
  };
  return Rule("SeparateGroups", op, lower, kRounding);
}

// matmul(a, b) -> concat(matmul(a[0], b[0]), matmul(a[1], b[1]), ...), along one axis of the batch
Rule UnbatchMatMul() {
  auto op = is_a<MatMul>();
  const auto lower = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    const Value a = match[op].a, b = match[op].b;
    int axis = -b.rank();
    while (axis < -2 && b.shape()[axis] == 1) ++axis;
    const int64_t count = b.shape()[axis];
    if (b.rank() < 3 || axis >= -2 || count < 2 || count > kMostPieces || !a.shape().is_static())
      return Decline("it has one right matrix, or too many");
    if (IsHybrid(a, b)) return Decline("it is hybrid");
    const bool shares_a = a.rank() < -axis || a.shape()[axis] == 1;
    Concat all = {.axis = root.type().rank() + axis};
    for (int64_t i = 0; i < count; ++i) {
      const Value left = shares_a ? a : SlicedAlong(edit, a, axis, i, 1);
      all.inputs.push_back(edit.Clone(root, {left, SlicedAlong(edit, b, axis, i, 1)}));
    }
    return Forward(edit, root, Build(edit, all), ExactUnlessFloat(root));
  };
  return Rule("UnbatchMatMul", op, lower, kRounding);
}

// A layer with quantized weights on floats -> the same with float weights
Rule DequantizeHybridWeights() {
  auto op = or_clamped<Linear>(op_for<Linear>());
  const auto lower = [=](const Match& match, Edit& edit) -> Outcome {
    Clamped<Linear> layer = match[op];
    const Tensor* weights = layer.weights.constant();
    if (!IsFloat32(layer.input) || weights == nullptr || !weights->type().is_quantized())
      return Decline("it is not hybrid");
    GRAFT_ASSIGN_OR_RETURN(const Tensor real, eval::Dequantize(*weights));
    layer.weights = edit.Constant(real);
    return Forward(edit, match.root(), Build(edit, layer));
  };
  return Rule("DequantizeHybridWeights", op, lower, kLossy);
}

}  // namespace

std::vector<Rule> LayerLowerings() {
  return {PadExplicitly(), SeparateGroups(), UnbatchMatMul(), DequantizeHybridWeights()};
}

}  // namespace graft::patterns
