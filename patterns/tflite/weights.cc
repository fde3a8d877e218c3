// Arithmetic with constants, and shuffles of channels, folded into weights and bias.
// Weights stored as float16 or quantized are never scaled, as that would round them again.

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "graft/eval/tensors.h"
#include "graft/ir/status.h"
#include "tflite/affine.h"
#include "tflite/bounds.h"
#include "tflite/builders.h"
#include "tflite/families.h"
#include "tflite/guards.h"
#include "tflite/linear.h"
#include "tflite/stage.h"
#include "tflite/syntax.h"

namespace graft::patterns::tfl {
namespace {

// An operator with the parameters of another, and with the same arithmetic after it.
struct Twin {
  Linear op;
  Node map;
};

// The other readers of the weights, or none unless all are twins. Folded together, they go on
// sharing one constant.
std::vector<Twin> TwinsOf(const Edit& edit, const Linear& op, Node map) {
  constexpr size_t kMostTwins = 64;
  std::vector<Twin> twins;
  for (const auto [user, index] : op.weights().uses()) {
    if (user == op.node()) continue;
    if (!user || !user.is(op.node().op().name) || index != 1 || twins.size() == kMostTwins ||
        !user.result().has_one_use()) {
      return {};
    }
    const Linear other(user);
    const auto [next, side] = *user.result().uses().begin();
    if (!next || !next.is(map.op().name) || next.attrs() != map.attrs() ||
        next.operands() != WithOperand(map, side, user) ||
        map.operand(side) != op.node().result() || next.type().shape() != user.type().shape() ||
        other.bias() != op.bias() || user.attr(kActivation) != op.node().attr(kActivation) ||
        user.has_effects() || FeedsQuantizer(edit, next)) {
      return {};
    }
    twins.push_back({other, next});
  }
  // One edit cannot both replace a value and build on it.
  const auto is_replaced = [&](Value data) {
    return data.node() == map || std::ranges::count(twins, data.node(), &Twin::map) > 0;
  };
  const auto follows = [&](const Twin& twin) { return is_replaced(twin.op.data()); };
  return is_replaced(op.data()) || std::ranges::any_of(twins, follows) ? std::vector<Twin>()
                                                                       : twins;
}

// Weights and bias while a rule changes them. The constants in the graph are never touched, so
// their other readers are safe.
class Parameters {
 public:
  explicit Parameters(Node node) : op_(node) {}

  // y * scale + shift
  Outcome FoldAfter(const Affine& map) {
    const auto scale = PerChannel(map.scale, op_.outputs());
    const auto shift = PerChannel(map.shift, op_.outputs());
    if (!scale || !shift) return Decline("the constant varies along more than the channels");
    if (!LoadBias() || (map.scales() && !LoadWeights())) return Decline(kNotFloat);
    if (weights_) {
      op_.ForEachWeight([&](int64_t i, int64_t output) { (*weights_)[i] *= (*scale)[output]; });
    }
    for (int64_t i = 0; i < op_.outputs(); ++i)
      (*bias_)[i] = (*bias_)[i] * (*scale)[i] + (*shift)[i];
    return Accept();
  }

  // x * scale + shift
  Outcome FoldBefore(const Affine& map) {
    if (op_.inputs() == 0) return Decline("a weight meets several input channels");
    const auto scale = PerChannel(map.scale, op_.inputs());
    const auto shift = PerChannel(map.shift, op_.inputs());
    if (!scale || !shift) return Decline("the constant varies along more than the channels");
    if (map.shifts() && !op_.pads_nothing()) return Decline("the padding would be shifted too");
    if (!LoadWeights() || (map.shifts() && !LoadBias())) return Decline(kNotFloat);
    std::vector<double> added(op_.outputs());
    const int64_t inputs = op_.inputs();
    const int64_t multiplier = op_.is_depthwise() ? op_.outputs() / inputs : 0;
    op_.ForEachWeight([&](int64_t i, int64_t output) {
      const int64_t input = multiplier != 0 ? output / multiplier : i % inputs;
      added[output] += (*weights_)[i] * (*shift)[input];
      (*weights_)[i] *= (*scale)[input];
    });
    for (int64_t i = 0; bias_ && i < op_.outputs(); ++i) (*bias_)[i] += added[i];
    return Accept();
  }

  // Replaces `root` by the operator on `data`, with these parameters, and each twin's likewise.
  Outcome Replace(Edit& edit, Node root, Value data, const Attrs& changes = {},
                  std::span<const Twin> twins = {}) && {
    const auto is_finite = [](float value) { return std::isfinite(value); };
    if ((weights_ && !std::ranges::all_of(*weights_, is_finite)) ||
        (bias_ && !std::ranges::all_of(*bias_, is_finite))) {
      return Decline("a parameter would not be finite");
    }
    Value weights = op_.weights(), bias = op_.bias();
    if (weights_) weights = edit.Constant(Tensor::Adopt(weights.type(), *std::move(weights_)));
    const auto is_set = [](float value) { return value != 0; };
    if (bias_ && (bias || std::ranges::any_of(*bias_, is_set))) {
      bias = edit.Constant(Tensor::Of<float>({op_.outputs()}, *std::move(bias_)));
    }
    for (const auto& [op, map] : twins) {
      ReplaceByClone(edit, map, op.node(), op.Operands(op.data(), weights, bias), changes);
    }
    return ReplaceByClone(edit, root, op_.node(), op_.Operands(data, weights, bias), changes);
  }

 private:
  static constexpr std::string_view kNotFloat = "weights or bias are not float32 constants";

  bool LoadWeights() { return (weights_ = op_.FloatWeights()).has_value(); }
  bool LoadBias() { return (bias_ = op_.FloatBias()).has_value(); }

  Linear op_;
  std::optional<std::vector<float>> weights_;
  std::optional<std::vector<float>> bias_;
};

bool IsPositive(const Tensor& scale) {
  return AllFloats(scale, [](float value) { return value > 0; });
}

// linear(x, w, b) * s + t -> linear(x, w * s, b * s + t)
Rule FoldAffineAfterLinear() {
  auto x = wildcard();
  auto op = linear(x);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    const Affine map = *AffineOf(root);
    Attrs changes;
    if (!HasNoActivation(match[op])) {
      // relu(y) * s = relu(y * s) for s > 0
      if (match[op].attr(kActivation).as_string() != "RELU" || map.shifts() ||
          !IsPositive(map.scale) || !HasNoActivation(root)) {
        return Decline("a fused activation is in the way");
      }
    } else if (!HasNoActivation(root)) {
      if (!FusedBounds(root)) return Decline("the activation is no clamp");
      changes.Set(kActivation, root.attr(kActivation));
    }
    Parameters parameters(match[op]);
    if (Outcome folded = parameters.FoldAfter(map); !folded.accepted()) return folded;
    const std::vector<Twin> twins =
        map.scales() ? TwinsOf(edit, Linear(match[op]), root) : std::vector<Twin>();
    return std::move(parameters).Replace(edit, root, match[x], changes, twins);
  };
  return Rule("FoldAffineAfterLinear", affine(op), rewrite, kRounding);
}

// linear(x * s + t, w, b) -> linear(x, w * s, b + w · t)
Rule FoldAffineBeforeLinear() {
  auto x = wildcard();
  auto map = affine(x).where("unclamped", HasNoActivation);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    Parameters parameters(match.root());
    if (Outcome folded = parameters.FoldBefore(*AffineOf(match[map])); !folded.accepted()) {
      return folded;
    }
    return std::move(parameters).Replace(edit, match.root(), match[x]);
  };
  return Rule("FoldAffineBeforeLinear", linear(map), rewrite, kLocalRounding);
}

// linear(relu(x * s + t), w) -> linear(relu(x + t / s), w * s), for s > 0
Rule FoldPreActivationScale() {
  auto x = wildcard();
  auto scaled = affine(x).where("unclamped", HasNoActivation);
  auto shifted = affine(scaled).has_attr(kActivation, "RELU");
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const auto map = AffineOf(match[scaled])->Then(*AffineOf(match[shifted]));
    if (!map || !IsPositive(map->scale)) return Decline("the scale is not positive");
    const auto rest = map->Then({.scale = MapFloats(map->scale, [](float s) { return 1 / s; })});
    if (!rest) return Decline("the shift would be too large");
    Parameters parameters(match.root());
    if (Outcome folded = parameters.FoldBefore({.scale = map->scale}); !folded.accepted()) {
      return folded;
    }
    const Value data = edit.Op("tfl.add", {match[x], edit.Constant(rest->shift)},
                               {{kActivation, "RELU"}}, match[shifted].type());
    return std::move(parameters).Replace(edit, match.root(), data);
  };
  return Rule("FoldPreActivationScale", linear(shifted), rewrite, kLocalRounding);
}

// linear(x, v, a) + linear(x, w, b) -> linear(x, v + w, a + b)
Rule MergeParallelLinears() {
  auto x = wildcard();
  auto left = linear(x).where("unclamped", HasNoActivation), right = linear(x);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Linear a(match[left]), b(match[right]);
    if (!b.node().is(a.node().op().name) || a.node().attrs() != b.node().attrs() ||
        a.weights().type() != b.weights().type() || a.node().operand(0) != b.node().operand(0)) {
      return Decline("the operators differ");
    }
    const auto bias_a = a.FloatBias(), bias_b = b.FloatBias();
    if (!IsFloat32(a.weights()) || !a.weights().constant() || !b.weights().constant() || !bias_a ||
        !bias_b || !FusedBounds(match.root())) {
      return Decline("weights or bias are not float32 constants");
    }
    GRAFT_ASSIGN_OR_RETURN(const Tensor weights,
                           eval::Add(*a.weights().constant(), *b.weights().constant()));
    GRAFT_ASSIGN_OR_RETURN(const Tensor bias, eval::Add(Tensor::Of({a.outputs()}, *bias_a),
                                                        Tensor::Of({a.outputs()}, *bias_b)));
    return ReplaceByClone(edit, match.root(), a.node(),
                          a.Operands(match[x], edit.Constant(weights), edit.Constant(bias)),
                          {{kActivation, match.root().attr(kActivation)}});
  };
  return Rule("MergeParallelLinears", is_op("tfl.add")(left, right).has_dtype(DType::kFloat32),
              rewrite, kLocalRounding);
}

// `parameter` with the given positions along `axis`, in the form in which it is stored.
absl::StatusOr<Value> Pick(Edit& edit, Value parameter, int axis, const Dims& indices) {
  const Tensor* stored = StoredConstant(parameter);
  if (stored == nullptr) return absl::FailedPreconditionError("a parameter is not constant");
  std::vector<Tensor> parts;
  for (const int64_t index : indices) {
    GRAFT_ASSIGN_OR_RETURN(parts.emplace_back(), eval::Slice(*stored, axis, index, index + 1));
  }
  GRAFT_ASSIGN_OR_RETURN(Tensor picked, eval::Concatenate(parts, axis));
  return Restore(edit, parameter, std::move(picked));
}

// A DEQUANTIZE that others read too would be repeated, and so add an operator.
bool OwnsParameters(Node node) {
  const Linear op(node);
  const auto is_own = [](Value value) { return !value || value.constant() || value.has_one_use(); };
  return is_own(op.weights()) && is_own(op.bias());
}

NodePattern dense(const Pattern& x) {
  return linear(x).where("dense, with parameters of its own", [](Node node) {
    return Linear(node).is_dense() && !node.is("tfl.transpose_conv") && OwnsParameters(node);
  });
}

// linear(x, w, b)[..., i] -> linear(x, w[i], b[i])
Rule FoldGatherAfterLinear() {
  auto x = wildcard();
  auto op = dense(x);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Linear old(match[op]);
    const auto [axis, indices] = *SelectionOf(match.root());
    if (axis != match[op].type().rank() - 1 || std::ssize(indices) > old.outputs()) {
      return Decline("it does not pick among the channels");
    }
    if (indices.size() == 1 && IsFloat32(match[x]) && IsPerChannel(old.weights())) {
      return Decline("with one scale left, another hybrid kernel would run");
    }
    GRAFT_ASSIGN_OR_RETURN(const Value weights, Pick(edit, old.weights(), 0, indices));
    GRAFT_ASSIGN_OR_RETURN(const Value bias,
                           old.bias() ? Pick(edit, old.bias(), 0, indices) : Value());
    ReplaceByClone(edit, match.root(), match[op], old.Operands(match[x], weights, bias));
    return Accept(ExactIfQuantized(match.root()));
  };
  return Rule("FoldGatherAfterLinear", gather(op), rewrite, kRounding);
}

// linear(x[..., p], w) -> linear(x, w[..., p⁻¹])
Rule FoldGatherBeforeLinear() {
  auto x = wildcard();
  auto shuffle = gather(x);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Linear old(match.root());
    auto [axis, indices] = *SelectionOf(match[shuffle]);
    const Permutation p(indices);
    std::ranges::sort(indices);
    if (axis != match[x].rank() - 1 || p.rank() != match[x].shape()[axis] ||
        indices != Permutation::Identity(p.rank()).axes()) {
      return Decline("it is no permutation of the channels");
    }
    GRAFT_ASSIGN_OR_RETURN(const Value weights, Pick(edit, old.weights(), -1, p.Inverse().axes()));
    ReplaceByClone(edit, match.root(), match.root(), old.Operands(match[x], weights, old.bias()));
    return Accept(ExactIfQuantized(match.root()));
  };
  return Rule("FoldGatherBeforeLinear", dense(shuffle), rewrite, kRounding);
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

}  // namespace graft::patterns::tfl
