// Operators and spellings that no other format has.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "graft/patterns/generic.h"
#include "onnx/families.h"

namespace graft::patterns::ox {
namespace {

constexpr int64_t kOpsetOfHardSwish = 14;

// Identity(x) -> x, and Dropout(x) -> x outside training
Rule RemoveCopy() {
  auto x = wildcard();
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    if (match.root().result(1).has_uses()) return Decline("its mask is used");
    return Forward(edit, match.root(), match[x]);
  };
  return {"RemoveCopy", is_op({"onnx.Identity", "onnx.Dropout"})(x, variadic()), rewrite};
}

// CastLike(x, y) -> Cast(x), so that y need not be computed
Rule ResolveCastLike() {
  auto cast = extract<As<Cast>>(is_op("onnx.CastLike"), "between known types");
  return {"ResolveCastLike", cast,
          [=](const Match& match, Edit& edit) {
            return edit.Replace(match.root(), Build(edit, match[cast]));
          },
          kLocal};
}

// x * HardSigmoid(x, 1/6, 1/2) -> HardSwish(x)
Rule JoinHardSwish() {
  auto x = wildcard();
  auto gate = is_op("onnx.HardSigmoid")(x).where("that of a hard swish", [](Node node) {
    return std::abs((6 * node.attr("alpha").as_float()) - 1) < 1e-5 &&
           node.attr("beta").as_float() == 0.5 && onnx::OpsetOf(node.graph()) >= kOpsetOfHardSwish;
  });
  return Equation("JoinHardSwish", mul(x, gate), arithmetic(Arithmetic::kHardSwish, x),
                  kLocalRounding);
}

// clip(x, low, high) * s -> HardSigmoid(x, s, 0), where that scales the bounds to 0 and 1
Rule RecognizeHardSigmoid() {
  auto limited = is_a<Clamp>().has_dtype(DType::kFloat32);
  auto scaled = affine(limited);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const auto [x, bounds] = match[limited];
    const std::optional<double> scale = match[scaled].scale.splat();
    if (!scale || match[scaled].shifts() || bounds.low != 0 ||
        !(std::abs((bounds.high * *scale) - 1) < 1e-6))
      return Decline("it does not run from 0 to 1");
    return ReplaceByOp(edit, match.root(), "onnx.HardSigmoid", {x},
                       {{"alpha", *scale}, {"beta", 0.0}});
  };
  return {"RecognizeHardSigmoid", scaled, rewrite, kLocalRounding};
}

// a · b + c -> Gemm(a, b, c), for matrices
Rule FuseGemm() {
  auto product = is_a<MatMul>().has_rank(2).has_dtype({DType::kFloat32, DType::kFloat16});
  auto c = wildcard();
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const auto [a, b, transposes_a, transposes_b] = match[product];
    const Shape full = SymbolicFactOf(edit, match[product.value()]).type.shape();
    if (Broadcast(SymbolicFactOf(edit, match[c]).type.shape(), full) != full ||
        match[c] == match[product.value()] ||
        (Enlarges(match[c], match[product.value()]) &&
         std::ranges::count(full.dims(), kDynamic) > 0)) {
      return Decline("the addend may enlarge the product");
    }
    return ReplaceByOp(edit, match.root(), "onnx.Gemm", {a, b, match[c]},
                       {{"transA", int{transposes_a}}, {"transB", int{transposes_b}}});
  };
  return {"FuseGemm", is_op("onnx.Add")(product, c), rewrite, kRounding};
}

// Gemm(aᵀ, b, c) -> Gemm(a, b, c, transA), and likewise for b
Rule FoldTransposeIntoGemm() {
  auto x = wildcard().has_rank(2);
  auto turned = is_a<Transpose>(x);
  auto gemm = is_op("onnx.Gemm").commutative()(turned, wildcard(), wildcard());
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    if (match[turned].permutation.is_identity()) return Decline("it swaps nothing");
    const Node root = match.root();
    const int side = root.operand(0) == match[turned.value()] ? 0 : 1;
    const char* flag = side == 0 ? "transA" : "transB";
    return ReplaceByClone(edit, root, root, WithOperand(root, side, match[x]),
                          {{flag, int{!root.attr(flag).as_bool()}}});
  };
  return {"FoldTransposeIntoGemm", gemm, rewrite, kLocalRounding};
}

// Whether every element is 0, as where an exporter spreads one to a computed shape.
bool IsZeros(Value value) {
  constexpr int kMostMoves = 4;
  for (int moves = 0; value && moves <= kMostMoves; ++moves) {
    const Node node = value.node();
    if (node.is("onnx.ConstantOfShape"))
      return node.attr("value").is_none() || node.attr("value").as_tensor().splat() == 0;
    if (!MayMean<Tile>(node) && !MayMean<Slice>(node) && !MayMean<Reshape>(node) &&
        !MayMean<Gather>(node) && !MayMean<Split>(node)) {
      return SplatOf(value) == 0;
    }
    value = node.operand(0);
  }
  return false;
}

// conv(x, w, 0) -> conv(x, w), and likewise for the bias and the first state of a recurrent layer
Rule OmitZeros() {
  const auto rewrite = [](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    Values operands = root.operands();
    for (const int64_t i : MayMean<Linear>(root) ? Dims{2} : Dims{3, 5, 6, 7}) {
      if (i < root.num_operands() && IsZeros(operands[i])) operands[i] = {};
    }
    if (operands == root.operands()) return Decline("no optional operand is zero");
    while (!operands.back()) operands.pop_back();
    Types types;
    for (const Value result : root.results()) types.push_back(result.type());
    return edit.Replace(root, edit.Clone(root, operands, {}, types));
  };
  const auto layer =
      is_op({"onnx.Conv", "onnx.ConvTranspose", "onnx.GRU", "onnx.LSTM", "onnx.RNN"});
  return {"OmitZeros", layer(wildcard(), wildcard(), wildcard(), variadic()), rewrite};
}

}  // namespace

Stage CompositeStage() { return ForOnnx({JoinHardSwish()}); }
Stage ActivationStage() { return ForOnnx({RecognizeHardSigmoid()}); }
Stage LinearStage() { return ForOnnx({FuseGemm(), FoldTransposeIntoGemm()}); }
Stage NoOpStage() { return ForOnnx({RemoveCopy(), ResolveCastLike(), OmitZeros()}); }

}  // namespace graft::patterns::ox
