// Folds what scales or shifts the channels next to a convolution or a dense layer into it.

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>

#include "relay/linear.h"
#include "relay/passes.h"
#include "relay/support.h"

namespace graft::patterns::relay {
namespace {

constexpr RuleOptions kRounds = {.exactness = Exactness::kRounding};

OpPattern is_linear() {
  return is_op({"nn.conv1d", "nn.conv2d", "nn.conv3d", "nn.conv2d_transpose", "nn.dense"});
}

// y = scale * x + shift, by channel. A part that is missing does nothing.
struct Affine {
  std::optional<Channels> scale;
  std::optional<Channels> shift;
};

Channels Mapped(Channels numbers, const std::function<double(double)>& f) {
  std::ranges::transform(numbers, numbers.begin(), f);
  return numbers;
}

std::optional<Affine> OfBatchNorm(Node norm, const ChannelAxis& channels) {
  if (!channels.Is(norm.attr("axis").as_int())) return std::nullopt;
  std::vector<Channels> vectors;
  for (int i = 1; i <= 4; ++i) {
    std::optional<Channels> vector = channels.OfVector(*norm.operand(i).constant());
    if (!vector) return std::nullopt;
    vectors.push_back(*std::move(vector));
  }
  Channels scale(channels.size);
  Channels shift(channels.size);
  for (int64_t c = 0; c < channels.size; ++c) {
    const double gamma = norm.attr("scale").as_bool() ? vectors[0][c] : 1;
    const double beta = norm.attr("center").as_bool() ? vectors[1][c] : 0;
    scale[c] = gamma / std::sqrt(vectors[3][c] + norm.attr("epsilon").as_float());
    shift[c] = beta - (vectors[2][c] * scale[c]);
  }
  return Affine{scale, shift};
}

// What `node`, whose other operands are constants at hand, does to the channels of `x`.
std::optional<Affine> AffineOf(Node node, Value x, const ChannelAxis& channels) {
  if (node.is("nn.batch_norm")) return OfBatchNorm(node, channels);
  const Tensor& constant = *node.operand(node.operand(0) == x ? 1 : 0).constant();
  if (node.is("nn.bias_add")) {
    const std::optional<Channels> bias = channels.OfVector(constant);
    if (!bias || !channels.Is(node.attr("axis").as_int())) return std::nullopt;
    return Affine{.shift = bias};
  }
  const std::optional<Channels> numbers = channels.OfBroadcast(constant);
  if (!numbers) return std::nullopt;
  if (node.is("add")) return Affine{.shift = numbers};
  if (node.is("subtract")) return Affine{.shift = Mapped(*numbers, std::negate<>())};
  if (node.is("multiply")) return Affine{.scale = numbers};
  return Affine{.scale = Mapped(*numbers, [](double divisor) { return 1 / divisor; })};
}

NodePattern Scaling(const Pattern& x) { return (x * known_constant()) | (x / known_constant()); }

NodePattern Shifting(const Pattern& x) {
  return is_op("nn.bias_add")(x, known_constant()) | (x + known_constant()) |
         (x - known_constant());
}

NodePattern Normalizing(const Pattern& x) {
  return is_op("nn.batch_norm")(x, known_constant(), known_constant(), known_constant(),
                                known_constant());
}

// Replaces the root, which is `node` and then `first` and `second`, by `node` and at most a bias.
Outcome Fold(Edit& edit, Node node, const Linear& linear, const Affine& first, const Affine& second,
             Node root) {
  if (root.num_results() > 1 && (root.result(1).has_uses() || root.result(2).has_uses())) {
    return Decline("the statistics of the batch norm are used");
  }
  Value result = node;
  if (second.scale) {
    const std::optional<Tensor> weights = linear.ScaleOutputs(*second.scale);
    if (!weights) return Decline("a weight would not be finite");
    result = edit.Clone(node, {node.operand(0), edit.Constant(*weights)});
  }
  if (first.shift || second.shift) {
    Channels shift = first.shift.value_or(Channels(linear.outputs().size));
    for (size_t c = 0; c < shift.size(); ++c) {
      if (second.scale) shift[c] *= (*second.scale)[c];
      if (second.shift) shift[c] += (*second.shift)[c];
    }
    const std::optional<Tensor> bias =
        FiniteTensor(node.type().WithShape({std::ssize(shift)}), shift);
    if (!bias) return Decline("a bias would not be finite");
    result =
        edit.Op("nn.bias_add", {result, edit.Constant(*bias)}, {{"axis", linear.outputs().axis}});
  }
  return edit.Replace(root.result(0), result);
}

// linear(x, w) * s -> linear(x, w * s)
// batch_norm(linear(x, w)) -> linear(x, w * s) + t
Rule FoldScaleIntoWeights() {
  auto layer = is_linear()(wildcard(), known_constant());
  return Rule(
      "FoldScaleIntoWeights", Scaling(layer) | Normalizing(layer),
      [=](const Match& match, Edit& edit) -> Outcome {
        const std::optional<Linear> linear = Linear::Of(match[layer]);
        if (!linear) return Decline("the layer is not known to be float32 or float64");
        const auto affine = AffineOf(match.root(), match[layer], linear->outputs());
        if (!affine) return Decline("the constant does not vary along output channels alone");
        return Fold(edit, match[layer], *linear, {}, *affine, match.root());
      },
      kRounds);
}

// (linear(x, w) + b) * s + t -> linear(x, w * s) + (b * s + t), where either step may be missing
Rule FoldAffineIntoBias() {
  auto layer = is_linear()(wildcard(), known_constant());
  auto biased = Shifting(layer);
  return Rule(
      "FoldAffineIntoBias", Scaling(biased) | Shifting(biased) | Normalizing(biased),
      [=](const Match& match, Edit& edit) -> Outcome {
        const std::optional<Linear> linear = Linear::Of(match[layer]);
        if (!linear) return Decline("the layer is not known to be float32 or float64");
        const auto first = AffineOf(match[biased], match[layer], linear->outputs());
        const auto second = AffineOf(match.root(), match[biased], linear->outputs());
        if (!first || !second)
          return Decline("a constant does not vary along output channels alone");
        return Fold(edit, match[layer], *linear, *first, *second, match.root());
      },
      kRounds);
}

// linear(x * s, w) -> linear(x, w * s)
Rule FoldInputScaleIntoWeights() {
  auto x = wildcard();
  auto scaled = Scaling(x);
  return Rule(
      "FoldInputScaleIntoWeights", is_linear()(scaled, known_constant()),
      [=](const Match& match, Edit& edit) -> Outcome {
        const std::optional<Linear> linear = Linear::Of(match.root());
        if (!linear) return Decline("the layer is not known to be float32 or float64");
        if (match[x].type() != match[scaled].type())
          return Decline("the scale enlarges its operand");
        const auto affine = AffineOf(match[scaled], match[x], linear->inputs());
        if (!affine) return Decline("the constant does not vary along input channels alone");
        const std::optional<Tensor> weights = linear->ScaleInputs(*affine->scale);
        if (!weights) return Decline("a weight would not be finite");
        return edit.Replace(match.root(),
                            edit.Clone(match.root(), {match[x], edit.Constant(*weights)}));
      },
      kRounds);
}

}  // namespace

Pass FoldScaleAxis() {
  return RelayPass("FoldScaleAxis", 162,
                   "Folds batch norms, scales and shifts into convolutions and dense layers",
                   {FoldScaleIntoWeights(), FoldAffineIntoBias(), FoldInputScaleIntoWeights()});
}

}  // namespace graft::patterns::relay
