// Rewrites that skip or move a rounding to integers. They change results, so they run on request.

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "graft/eval/tensors.h"
#include "graft/ir/status.h"
#include "tflite/families.h"

namespace graft::patterns::tfl {
namespace {

ValuePattern bytes() { return wildcard().where("quantized to 8 bits", IsQuantizedByte); }

NodePattern quantize(const Pattern& x) {
  return is_op("tfl.quantize")(x).where("quantized to 8 bits", IsQuantizedByte);
}

float ScaleOf(Value value) { return value.type().quantization()->scales[0]; }

// Converters drop a RELU where the range of a type does its work. So a step may be skipped only
// if what follows clips at least as tightly.
bool ClipsAsTightly(const Bounds& next, Value skipped) {
  const Bounds range = RangeOf(skipped.type());
  const double step = ScaleOf(skipped);
  return next.low >= range.low - step && next.high <= range.high + step;
}

// quantize(dequantize(x)) -> quantize(x) and quantize(quantize(x)) -> quantize(x)
Rule MergeQuantizations() {
  auto x = wildcard();
  auto first = quantize(x);
  auto floats = is_op("tfl.dequantize")(x.where("quantized to 8 bits", IsQuantizedByte)).shared();
  return Rule(
      "MergeQuantizations", quantize(first | floats),
      [=](const Match& match, Edit& edit) -> Outcome {
        const Node root = match.root();
        if (match.has(first) && !ClipsAsTightly(RangeOf(root.type()), match[first])) {
          return Decline("the first step clips");
        }
        return ReplaceByClone(edit, root, root, {match[x]});
      },
      kLossy);
}

// quantize(op(x)) -> op(x) with the new quantization
Rule AbsorbRequantization() {
  auto op = is_op({"tfl.conv_2d", "tfl.depthwise_conv_2d", "tfl.transpose_conv",
                   "tfl.fully_connected", "tfl.add", "tfl.sub", "tfl.mul"})
                .has_dtype(DType::kInt8)
                .where("quantized to 8 bits", IsQuantizedByte);
  return Rule(
      "AbsorbRequantization", quantize(op).has_dtype(DType::kInt8),
      [=](const Match& match, Edit& edit) -> Outcome {
        const Bounds clamp = FusedBounds(match[op]).value_or(Bounds());
        if (!ClipsAsTightly(clamp.Then(RangeOf(match.root().type())), match[op])) {
          return Decline("the operator's own range clips");
        }
        return ReplaceByClone(edit, match.root(), match[op], match[op].operands());
      },
      kLossy);
}

// The kernels of LOGISTIC and TANH have one output quantization each.
bool HasQuantizedKernel(Node op, const Type& result) {
  const int64_t middle = IsUnsigned(result.dtype()) ? 128 : 0;
  const Quantization& wanted = *result.quantization();
  if (op.is("tfl.logistic")) return wanted == Quantization::PerTensor(1.0F / 256, middle - 128);
  return !op.is("tfl.tanh") || wanted == Quantization::PerTensor(1.0F / 128, middle);
}

// quantize(f(dequantize(x))) -> f(x)
Rule QuantizeUnary() {
  auto x = bytes();
  auto op = is_op({"tfl.logistic", "tfl.tanh", "tfl.relu", "tfl.relu6", "tfl.leaky_relu",
                   "tfl.gelu"})(is_op("tfl.dequantize")(x).shared());
  return Rule(
      "QuantizeUnary", quantize(op),
      [=](const Match& match, Edit& edit) -> Outcome {
        const Type& result = match.root().type();
        if (result.dtype() != match[x].dtype() || !HasQuantizedKernel(match[op], result)) {
          return Decline("no kernel gives this quantization");
        }
        return ReplaceByOp(edit, match.root(), match[op].op().name, {match[x]}, match[op].attrs());
      },
      kLossy);
}

// mean(mean(x, a), b) -> mean(x, a ∪ b)
Rule MergeQuantizedMeans() {
  auto inner = is_a<Reduce>({Reduce::kMean}, bytes()), outer = is_a<Reduce>({Reduce::kMean}, inner);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const std::optional<Reduce> both = Compose(match[inner], match[outer]);
    if (!both) return Decline("only one keeps its dimensions");
    return ReplaceByClone(edit, match.root(), match.root(),
                          {both->input, Int32s(edit, both->axes)});
  };
  return Rule("MergeQuantizedMeans", outer, rewrite, kLossy);
}

// An int8 operator whose weights and bias are constants.
std::optional<Clamped<Linear>> Int8Layer(Node node) {
  const auto op = AsClamped<Linear>(node);
  const auto is_int8 = [](Value value) {
    return value.dtype() == DType::kInt8 && value.type().is_quantized();
  };
  const bool fits = op && IsQuantizedByte(node) && is_int8(op->input) && !IsPerChannel(op->input) &&
                    op->weights.constant() && is_int8(op->weights) &&
                    (!op->bias || (op->bias.constant() && op->bias.dtype() == DType::kInt32 &&
                                   op->bias.shape().num_elements() == op->outputs));
  return fits ? op : std::nullopt;
}

auto int8_layer() { return extract<Int8Layer>(op_for<Linear>(), "made of int8 constants"); }

// The real numbers that the bias stands for. Kernels assume its scale, whatever it states.
std::vector<double> RealBias(const Linear& op) {
  if (!op.bias) return std::vector<double>(op.outputs);
  std::vector<double> bias = *op.bias.constant()->ToDoubles();
  const std::vector<float>& scales = op.weights.type().quantization()->scales;
  for (size_t i = 0; i < bias.size(); ++i) {
    bias[i] *= double{ScaleOf(op.input)} * scales[i % scales.size()];
  }
  return bias;
}

Outcome ReplaceWithParameters(Edit& edit, Node root, Clamped<Linear> op, const Tensor& weights,
                              std::vector<double> bias) {
  Quantization steps = *weights.type().quantization();
  steps.axis = 0;
  for (float& scale : steps.scales) scale *= ScaleOf(op.input);
  std::ranges::fill(steps.zero_points, 0);
  for (size_t i = 0; i < bias.size(); ++i) {
    bias[i] = std::round(bias[i] / steps.scales[i % steps.scales.size()]);
    if (!(std::abs(bias[i]) < 0x1p30)) return Decline("the bias would overflow");
  }
  const Tensor stored = Tensor::FromDoubles(Type(DType::kInt32, {op.outputs}, steps), bias);
  op.weights = edit.Constant(weights), op.bias = edit.Constant(stored);
  const Value result = Build(edit, op);
  edit.SetType(result, root.type());
  return edit.Replace(root, result);
}

// linear(x, w, b) + c -> linear(x, w, b + c), and
// linear(x, w, b) * c -> linear(x, w * c, b * c), where c > 0 goes into the scales
Rule FoldQuantizedConstant() {
  auto inner = int8_layer().where("unclamped", HasNoActivation);
  auto c = is_constant().is_quantized();
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    Clamped<Linear> op = match[inner];
    GRAFT_ASSIGN_OR_RETURN(const Tensor reals, eval::Dequantize(match[c].tensor()));
    const auto values = PerChannel(reals, -1, op.outputs);
    if (!values || Enlarges(match[c], op.like)) return Decline("the constant is not per channel");
    if (RangeOf(op.like.type()).low >= 0) return Decline("the operator's own range is a RELU");
    if (!FusedBounds(root)) return Decline("the activation is no clamp");
    std::vector<double> bias = RealBias(op);
    Quantization scaled = *op.weights.type().quantization();
    const bool adds = root.is("tfl.add");
    if (!adds && (std::ranges::min(*values) <= 0 || (scaled.is_per_tensor() && !reals.splat()))) {
      return Decline("the scales of the weights cannot take the factor");
    }
    for (size_t i = 0; i < bias.size(); ++i) {
      bias[i] = adds ? bias[i] + (*values)[i] : bias[i] * (*values)[i];
      if (!adds && i < scaled.scales.size()) scaled.scales[i] *= (*values)[i];
    }
    const Tensor weights =
        op.weights.constant()->WithType(op.weights.type().WithQuantization(scaled));
    op.clamp = *FusedBounds(root);
    return ReplaceWithParameters(edit, root, op, weights, std::move(bias));
  };
  return Rule("FoldQuantizedConstant", is_op({"tfl.add", "tfl.mul"})(inner, c), rewrite, kLossy);
}

// linear(x, w with a zero point) -> linear(x, w without one)
Rule CentreWeights() {
  auto layer = int8_layer();
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Clamped<Linear> op = match[layer];
    Quantization centred = *op.weights.type().quantization();
    const auto is_zero = [](int64_t zero_point) { return zero_point == 0; };
    if (std::ranges::all_of(centred.zero_points, is_zero)) return Decline("they are symmetric");
    GRAFT_ASSIGN_OR_RETURN(const Tensor reals, eval::Dequantize(*op.weights.constant()));
    // A channel keeps its scale, and so its exact values, unless it would overflow.
    centred.scales.resize(op.outputs, centred.scales.front());
    centred.zero_points.assign(op.outputs, 0);
    centred.axis = op.weights_output_axis;
    op.ForEachWeight([&, all = reals.elements<float>()](int64_t i, int64_t, int64_t output) {
      centred.scales[output] = std::max(centred.scales[output], std::abs(all[i]) / 127);
    });
    GRAFT_ASSIGN_OR_RETURN(const Tensor weights,
                           eval::Quantize(reals, op.weights.type().WithQuantization(centred)));
    return ReplaceWithParameters(edit, match.root(), op, weights, RealBias(op));
  };
  return Rule("CentreWeights", layer, rewrite, kLossy);
}

// dequantize(quantize(x)) -> x and fake_quant(x) -> x
Rule RemoveQuantizationRoundTrip() {
  auto x = wildcard().has_dtype(DType::kFloat32);
  auto round_trip = is_op("tfl.dequantize")(is_op("tfl.quantize")(x).shared());
  return Equation("RemoveQuantizationRoundTrip", round_trip | is_op("tfl.fake_quant")(x), x,
                  kLossy);
}

}  // namespace

Pass FuseQuantizedArithmetic() {
  return {
      .name = "FuseQuantizedArithmetic",
      .index = 130,
      .description = "Merges quantized operators, so that results are rounded less often",
      .stages = {ForTflite({MergeQuantizations(), AbsorbRequantization(), QuantizeUnary(),
                            MergeQuantizedMeans(), FoldQuantizedConstant()})},
  };
}

Pass SymmetrizeWeights() {
  Stage stage = ForTflite({CentreWeights()});
  stage.max_growth.reset();
  return {
      .name = "SymmetrizeWeights",
      .index = 131,
      .description = "Requantizes int8 weights that have a zero point, which most kernels ignore",
      .stages = {stage},
  };
}

Pass RemoveSimulatedQuantization() {
  return {
      .name = "RemoveSimulatedQuantization",
      .index = 132,
      .description = "Removes FAKE_QUANT, and QUANTIZE followed by DEQUANTIZE, with their clipping",
      .stages = {ForTflite({RemoveQuantizationRoundTrip()})},
  };
}

}  // namespace graft::patterns::tfl
