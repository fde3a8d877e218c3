// QUANTIZE, DEQUANTIZE and CAST, where removing them loses nothing.

#include <cmath>

#include "tflite/families.h"

namespace graft::patterns::tfl {
namespace {

constexpr int kMostMovesBetweenCasts = 8;

// cast(arg_max(x)) -> arg_max(x), of the type that is wanted
Rule FoldCastIntoArgMax() {
  auto position = is_op({"tfl.arg_max", "tfl.arg_min"}).has_dtype({DType::kInt32, DType::kInt64});
  auto cast = is_a<Cast>(position).has_dtype({DType::kInt32, DType::kInt64});
  return Rule(
      "FoldCastIntoArgMax", cast,
      [=](const Match& match, Edit& edit) {
        const char* type = match[cast].dtype == DType::kInt32 ? "INT32" : "INT64";
        return ReplaceByClone(edit, match.root(), match[position], match[position].operands(),
                              {{"output_type", type}});
      },
      kLocal);
}

// Up to 16 bits, float32 holds each step apart from its neighbours.
NodePattern dequantize(const Pattern& x) {
  return is_op("tfl.dequantize")(x).where("of values with one scale", [](Node node) {
    const Type& type = node.operand(0).type();
    const int bits = BitWidth(type.dtype());
    return type.is_quantized() && type.quantization()->is_per_tensor() &&
           (bits == 8 || bits == 16) && std::isnormal(type.quantization()->scales[0]) &&
           !node.operand(0).is_constant() && !node.operand(0).node().has(Trait::kStorage);
  });
}

// quantize(move(dequantize(x))) -> move(x), for any chain of moves, with the same quantization
Rule RemoveFloatRoundTrip() {
  auto x = wildcard();
  auto floats = dequantize(x).shared();
  auto movers =
      is_op({"tfl.reshape", "tfl.transpose", "tfl.slice", "tfl.strided_slice", "tfl.gather"});
  auto chain = repeated(
      floats,
      [=](const ValuePattern& operand) -> Pattern {
        return moves(movers, operand) | is_op("tfl.pad")(operand, wildcard());
      },
      0, kMostMovesBetweenCasts);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    if (!SameElements(match[x].type(), root.type())) return Decline("the quantization differs");
    const Bounds range = RangeOf(root.type());
    if (range.low > 0 || range.high < 0) return Decline("the type has no zero to pad with");
    Value value = match[x];
    for (const Node move : match.covered()) {
      if (move == match[floats] || move == root) continue;
      value = edit.Op(move.op().name, WithOperand(move, 0, value), move.attrs(),
                      root.type().WithShape(move.type().shape()));
    }
    return Forward(edit, root, value);
  };
  return Rule("RemoveFloatRoundTrip", is_op("tfl.quantize")(chain), rewrite);
}

// concatenation([dequantize(a), dequantize(b), ...]) -> dequantize(concatenation([a, b, ...]))
Rule SinkDequantizeBelowConcatenation() {
  auto parts = variadic(dequantize(wildcard()));
  auto join = is_op("tfl.concatenation")(parts).where("unclamped", HasNoActivation);
  const auto rewrite = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    Values sources;
    for (const Value part : match[parts]) {
      sources.push_back(part.node().operand(0));
      if (!part.has_one_use() || !SameElements(sources.front().type(), sources.back().type())) {
        return Decline("the quantization differs, or a conversion would stay");
      }
    }
    if (sources.size() < 2) return Decline("there is nothing to join");
    const Value joined = edit.Op("tfl.concatenation", sources, root.attrs(),
                                 sources.front().type().WithShape(root.type().shape()));
    return ReplaceByOp(edit, root, "tfl.dequantize", {joined});
  };
  return Rule("SinkDequantizeBelowConcatenation", join, rewrite, kRounding);
}

// A QUANTIZE between uint8 and int8 that only moves the zero point by 128.
NodePattern flip_sign(const Pattern& x) {
  return is_op("tfl.quantize")(x).where("a mere change of sign", [](Node node) {
    return IsQuantizedByte(node) && IsQuantizedByte(node.operand(0)) &&
           RangeOf(node.type()) == RangeOf(node.operand(0).type());
  });
}

// flip(flip(x)) -> x, dequantize(flip(x)) -> dequantize(x), and flip(quantize(x)) -> quantize(x)
Rule AbsorbSignFlip() {
  auto x = wildcard();
  auto twice = flip_sign(flip_sign(x).shared());
  auto before = is_op("tfl.dequantize")(flip_sign(x).shared());
  auto after = flip_sign(is_op("tfl.quantize")(x.has_dtype(DType::kFloat32)));
  const auto rewrite = [=](const Match& match, Edit& edit) {
    if (match.has(twice)) return Forward(edit, match.root(), match[x], Exactness::kExact);
    ReplaceByClone(edit, match.root(), match.root(), {match[x]});
    // The optimized DEQUANTIZE scales the zero point on its own, and rounds that.
    return Accept(match.has(before) ? Exactness::kRounding : Exactness::kExact);
  };
  return Rule("AbsorbSignFlip", twice | before | after, rewrite, kRounding);
}

}  // namespace

Stage ConversionStage() {
  return ForTflite({FoldCastIntoArgMax(), RemoveFloatRoundTrip(),
                    SinkDequantizeBelowConcatenation(), AbsorbSignFlip()});
}

}  // namespace graft::patterns::tfl
