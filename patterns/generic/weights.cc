// Arithmetic with constants, and shuffles of channels, folded into weights and bias.
// Weights stored as float16 or quantized are never scaled, as that would round them again.

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "generic/passes.h"
#include "graft/eval/tensors.h"
#include "graft/ir/status.h"

namespace graft::patterns {
namespace {

using Layer = Clamped<Linear>;
using Channels = std::vector<double>;

constexpr int kMostMovesAfterLayer = 3;

auto layer(const Pattern& x) { return or_clamped<Linear>(op_for<Linear>()(x)); }

bool IsPositive(const Tensor& scale) {
  return AllNumbers(scale, [](double value) { return value > 0; });
}

// These stage new constants, so other readers of the old ones are safe. They may abandon the edit.

// `change(weight, input, output)` gives each new weight.
template <typename T>
Value MapWeightsOf(Edit& edit, const Linear& op, auto change) {
  // Unlike `elements`, this leaves no aligned copy behind for as long as the file is open.
  const std::span<const std::byte> old = op.weights.constant()->bytes();
  std::vector<T> weights(old.size() / sizeof(T));
  std::ranges::copy(old, reinterpret_cast<std::byte*>(weights.data()));
  bool is_finite = true;
  op.ForEachWeight([&](int64_t i, int64_t input, int64_t output) {
    weights[i] = static_cast<T>(change(weights[i], input, output));
    is_finite &= std::isfinite(weights[i]);
  });
  if (!is_finite) edit.Abandon("a weight would not be finite");
  return edit.Constant(Tensor::Adopt(op.weights.type(), std::move(weights)));
}

Value MapWeights(Edit& edit, const Linear& op, auto change) {
  if (!op.weights.constant() || !IsFloatConstant(op.weights)) {
    edit.Abandon("the weights are not a plain float constant");
    return {};
  }
  return IsFloat32(op.weights) ? MapWeightsOf<float>(edit, op, change)
                               : MapWeightsOf<double>(edit, op, change);
}

// `change(bias, output)` gives each new one. An absent bias is zeros, and stays absent if it can.
Value MapBias(Edit& edit, const Linear& op, auto change) {
  const std::optional<Tensor> old = op.bias ? FloatsOf(op.bias) : std::nullopt;
  if (op.bias && (!old || old->num_elements() != op.outputs)) {
    edit.Abandon("the bias is not a float constant");
    return {};
  }
  Channels bias = old ? *old->ToDoubles() : Channels(op.outputs);
  for (int64_t i = 0; i < op.outputs; ++i) bias[i] = change(bias[i], i);
  const Tensor stored = Tensor::FromDoubles({op.like.type().dtype(), {op.outputs}}, bias);
  if (!AllNumbers(stored, [](double value) { return std::isfinite(value); }))
    edit.Abandon("a bias would not be finite");
  return op.bias || stored.splat() != 0 ? edit.Constant(stored) : Value();
}

struct ChannelMap {
  Channels scale;
  Channels shift;
};

// Without an axis, only uniform constants will do.
std::optional<ChannelMap> ByChannel(const Affine& map, std::optional<int> axis, int64_t channels) {
  if (!axis && (!map.scale.splat() || !map.shift.splat())) return std::nullopt;
  auto scale = PerChannel(map.scale, axis.value_or(-1), channels),
       shift = PerChannel(map.shift, axis.value_or(-1), channels);
  if (!scale || !shift) return std::nullopt;
  return ChannelMap{*std::move(scale), *std::move(shift)};
}

// Where an axis, counted from the end, is after a transpose or a reshape. Nothing if it is
// regrouped.
std::optional<int> AxisAfter(Node move, int axis) {
  const Shape &from = move.operand(0).shape(), &to = move.type().shape();
  if (const auto transpose = As<Transpose>(move)) {
    return transpose->permutation.PositionOf(from.rank() + axis) - to.rank();
  }
  const auto inner_size = [](const Shape& shape, int own) {
    return Shape(std::span(shape.dims()).last(-own - 1)).num_elements();
  };
  if (from.rank() < -axis || inner_size(from, axis) <= 0) return std::nullopt;
  for (int own = -1; own >= -to.rank(); --own) {
    if (to[own] == from[axis] && inner_size(to, own) == inner_size(from, axis)) return own;
  }
  return std::nullopt;
}

// An operator with the parameters of another, and with the same arithmetic after it.
struct Twin {
  Layer op;
  Node map;
};

// The other readers of the weights, or none unless all are twins. Folded together, they go on
// sharing one constant.
std::vector<Twin> TwinsOf(const Edit& edit, const Layer& op, Node map) {
  constexpr size_t kMostTwins = 64;
  std::vector<Twin> twins;
  for (const Use use : op.weights.uses()) {
    const Node user = use.user;
    if (user == op.like) continue;
    const auto other = AsClamped<Linear>(user);
    if (!other || &user.op() != &op.like.op() || other->input == op.weights ||
        other->bias != op.bias || other->clamp != op.clamp || twins.size() == kMostTwins ||
        !user.result().has_one_use()) {
      return {};
    }
    const auto [next, side] = *user.result().uses().begin();
    if (!next || &next.op() != &map.op() || next.attrs() != map.attrs() || !AffineOf(next) ||
        next.operands() != WithOperand(map, side, user) || map.operand(side) != op.like.result() ||
        std::tie(other->output_axis, other->weights_output_axis, other->groups) !=
            std::tie(op.output_axis, op.weights_output_axis, op.groups) ||
        user.type().rank() != op.like.type().rank() || FeedsQuantizer(edit, next)) {
      return {};
    }
    twins.push_back({*other, next});
  }
  // One edit cannot both replace a value and build on it.
  const auto is_replaced = [&](Value data) {
    return data.node() == map || std::ranges::count(twins, data.node(), &Twin::map) > 0;
  };
  const auto follows = [&](const Twin& twin) { return is_replaced(twin.op.input); };
  return is_replaced(op.input) || std::ranges::any_of(twins, follows) ? std::vector<Twin>() : twins;
}

// linear(x, w, b) * s + t -> linear(x, w * s, b * s + t), also across reshapes and transposes
Rule FoldAffineAfterLinear() {
  auto op = layer(wildcard());
  auto biased = affine(op);  // Where the bias is an operator of its own.
  auto moves = repeated(
      biased | op, [](const ValuePattern& x) -> Pattern { return reshape(x) | is_a<Transpose>(x); },
      0, kMostMovesAfterLayer);
  auto last = affine(moves);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    Layer folded = match[op];
    const Layer old = folded;
    const Clamped<Affine> map = match[last];
    if (match.has(biased)
            ? old.takes_bias || match[biased].scales() || !match[biased].clamp.is_open()
            : !old.takes_bias && !map.scales()) {
      return Decline("the shift is a bias already");
    }
    // relu(y) * s = relu(y * s) for s > 0
    if (!old.clamp.is_open() &&
        (old.clamp != Bounds{.low = 0} || map.shifts() || !IsPositive(map.scale))) {
      return Decline("a clamp is in the way");
    }
    std::optional<int> axis = old.output_axis;
    for (const Value moved : match[moves]) axis = axis ? AxisAfter(moved.node(), *axis) : axis;
    const auto by = ByChannel(map, axis, old.outputs);
    const auto own = match.has(biased)
                         ? PerChannel(match[biased].shift, old.output_axis, old.outputs)
                         : Channels(old.outputs);
    if (!by || !own) return Decline("a constant varies along more than the channels");
    if (map.scales()) {
      folded.weights =
          MapWeights(edit, old, [&](double w, int64_t, int64_t i) { return w * by->scale[i]; });
    }
    folded.bias = MapBias(edit, old, [&](double b, int64_t i) {
      return ((b + (*own)[i]) * by->scale[i]) + by->shift[i];
    });
    folded.clamp = old.clamp.Then(map.clamp);
    for (auto [twin, its_map] :
         map.scales() ? TwinsOf(edit, old, match.root()) : std::vector<Twin>()) {
      std::tie(twin.weights, twin.bias, twin.clamp) =
          std::tie(folded.weights, folded.bias, folded.clamp);
      edit.Replace(its_map.result(), Build(edit, twin));
    }
    Value result = Build(edit, folded);
    for (const Value moved : match[moves]) result = MoveAgain(edit, moved.node(), result);
    return edit.Replace(match.root().result(), result);
  };
  return Rule("FoldAffineAfterLinear", last, rewrite, kRounding);
}

// Replaces `op` on map(x) by the same on `x`.
Outcome FoldBefore(Edit& edit, Layer op, const Affine& map, Value x) {
  if (op.inputs == 0) return Decline("a weight meets several input channels");
  const auto by = ByChannel(map, op.input_axis, op.inputs);
  if (!by) return Decline("the constant varies along more than the channels");
  if (map.shifts() && op.pads) return Decline("the padding would be shifted too");
  if (map.shifts() && !op.takes_bias) return Decline("the shift would only move");
  Channels added(op.outputs);
  const Value weights = MapWeights(edit, op, [&](double w, int64_t input, int64_t output) {
    added[output] += w * by->shift[input];
    return w * by->scale[input];
  });
  if (map.shifts()) op.bias = MapBias(edit, op, [&](double b, int64_t i) { return b + added[i]; });
  op.input = x, op.weights = weights;
  return edit.Replace(op.like, Build(edit, op));
}

// linear(x * s + t, w, b) -> linear(x, w * s, b + w · t)
Rule FoldAffineBeforeLinear() {
  auto x = wildcard();
  auto map = affine(x);
  auto op = layer(map);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    if (!match[map].clamp.is_open()) return Decline("a clamp is in the way");
    return FoldBefore(edit, match[op], match[map], match[x]);
  };
  return Rule("FoldAffineBeforeLinear", op, rewrite, kLocalRounding);
}

// linear(relu(x * s + t), w) -> linear(relu(x + t / s), w * s), for s > 0, and likewise without the
// relu where the layer cannot take the shift
Rule FoldPreActivationScale() {
  auto x = wildcard();
  auto scaled = affine(x), shifted = affine(scaled);
  auto op = layer(shifted);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Bounds clamp = match[shifted].clamp;
    if (!match[scaled].clamp.is_open() || (clamp != Bounds{.low = 0} && !clamp.is_open()))
      return Decline("it clamps otherwise");
    const auto map = Compose(match[scaled], match[shifted]);
    if (!map || !(clamp.is_open() || IsPositive(map->scale)))
      return Decline("the scale is not positive");
    const Tensor zero = Tensor::FromInts({match[x].dtype(), {}}, Dims{0});
    const auto rest =
        Compose(*map, {{}, MapNumbers(map->scale, [](double s) { return 1 / s; }), zero});
    if (!rest) return Decline("the shift would be too large");
    const Arithmetic sum = {kAdd, {match[x], edit.Constant(rest->shift)}};
    return FoldBefore(edit, match[op], {{}, map->scale, zero},
                      Build(edit, Clamped<Arithmetic>{sum, clamp}));
  };
  return Rule("FoldPreActivationScale", op, rewrite, kLocalRounding);
}

// linear(x, v, a) + linear(x, w, b) -> linear(x, v + w, a + b)
Rule MergeParallelLinears() {
  auto x = wildcard();
  auto left = is_a<Linear>(x), right = is_a<Linear>(x);
  auto sum =
      or_clamped<Arithmetic>(op_for<Arithmetic>({kAdd})(left, right).has_dtype(DType::kFloat32));
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    Layer a = {match[left], match[sum].clamp};
    const Linear b = match[right];
    if (&a.like.op() != &b.like.op() || a.like.attrs() != b.like.attrs() ||
        a.weights.type() != b.weights.type() || a.like.operand(0) != b.like.operand(0)) {
      return Decline("the operators differ");
    }
    const auto more = b.bias && IsFloatConstant(b.bias)
                          ? PerChannel(*FloatsOf(b.bias), -1, b.outputs)
                          : std::nullopt;
    if (!IsFloat32(a.weights) || !a.weights.constant() || !b.weights.constant() ||
        (b.bias && !more)) {
      return Decline("weights or bias are not float32 constants");
    }
    GRAFT_ASSIGN_OR_RETURN(const Tensor weights,
                           eval::Add(*a.weights.constant(), *b.weights.constant()));
    if (more) a.bias = MapBias(edit, a, [&](double bias, int64_t i) { return bias + (*more)[i]; });
    a.weights = edit.Constant(weights);
    return edit.Replace(match.root(), Build(edit, a));
  };
  return Rule("MergeParallelLinears", sum, rewrite, kLocalRounding);
}

// `parameter` with the given positions along `axis`, in the form in which it is stored.
absl::StatusOr<Value> Picked(Edit& edit, Value parameter, int axis, const Dims& positions) {
  if (!parameter) return parameter;
  // A decompression that others read too would be repeated, and so add an operator.
  if (!StoredConstant(parameter) || !(parameter.constant() || parameter.has_one_use())) {
    return absl::FailedPreconditionError("a parameter is not a constant of its own");
  }
  GRAFT_ASSIGN_OR_RETURN(Tensor picked, Pick(*StoredConstant(parameter), axis, positions));
  return StoredLike(edit, parameter, std::move(picked));
}

// Whether every output reads the same weights of each input.
bool IsDense(const Linear& op) { return op.groups == 1 && op.inputs > 0; }

// The positions that a gather or a slice takes along one axis, counted from the end, if that is
// all.
std::optional<Dims> TakenAlong(Node node, int axis) {
  const int rank = node.operand(0).rank();
  if (const auto picks = SelectionOf(node)) {
    return picks->axis == rank + axis ? std::optional(picks->indices) : std::nullopt;
  }
  const auto slice = As<Slice>(node);
  if (!slice || rank < -axis || node.type().rank() != rank) return std::nullopt;
  for (int other = 0; other < rank; ++other) {
    if (other != rank + axis && !slice->ranges[other].covers(slice->input.shape()[other]))
      return std::nullopt;
  }
  return PositionsOf(slice->ranges[rank + axis]);
}

// linear(x, w, b)[..., i] -> linear(x, w[i], b[i])
Rule FoldGatherAfterLinear() {
  auto inner = layer(wildcard());
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    Layer op = match[inner];
    const auto channels = IsDense(op) ? TakenAlong(match.root(), op.output_axis) : std::nullopt;
    if (!channels || channels->empty() || std::ssize(*channels) > op.outputs) {
      return Decline("it does not pick among the channels of a dense layer");
    }
    if (channels->size() == 1 && IsFloat32(op.input) && IsPerChannel(op.weights)) {
      return Decline("with one scale left, another hybrid kernel would run");
    }
    GRAFT_ASSIGN_OR_RETURN(op.weights, Picked(edit, op.weights, op.weights_output_axis, *channels));
    GRAFT_ASSIGN_OR_RETURN(op.bias, Picked(edit, op.bias, 0, *channels));
    op.outputs = std::ssize(*channels);
    return edit.Replace(match.root(), Build(edit, op), ExactUnlessFloat(match.root()));
  };
  return Rule("FoldGatherAfterLinear", op_for<Gather>()(inner) | op_for<Slice>()(inner), rewrite,
              kRounding);
}

// linear(x[..., p], w) -> linear(x, w[..., p⁻¹])
Rule FoldGatherBeforeLinear() {
  auto x = wildcard();
  auto shuffle = selection(x);
  auto outer = layer(shuffle);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    Layer op = match[outer];
    const auto p = Permutation::Of(match[shuffle].indices);
    if (!IsDense(op) || match[shuffle].axis != match[x].rank() + op.input_axis || !p ||
        p->rank() != match[x].shape()[op.input_axis]) {
      return Decline("it is no permutation of the channels of a dense layer");
    }
    GRAFT_ASSIGN_OR_RETURN(op.weights,
                           Picked(edit, op.weights, op.weights_input_axis, p->Inverse().axes()));
    op.input = match[x];
    return edit.Replace(match.root(), Build(edit, op), ExactUnlessFloat(match.root()));
  };
  return Rule("FoldGatherBeforeLinear", outer, rewrite, kRounding);
}

}  // namespace

Pass FoldIntoWeights() {
  return {
      .name = "FoldIntoWeights",
      .index = 116,
      .description = "Folds constant factors, addends and channel shuffles into weights and bias",
      .stages = {Guarded({FoldAffineAfterLinear(), FoldAffineBeforeLinear(),
                          FoldPreActivationScale(), MergeParallelLinears(), FoldGatherAfterLinear(),
                          FoldGatherBeforeLinear()})},
  };
}

}  // namespace graft::patterns
