// CAST, QUANTIZE and DEQUANTIZE, where removing them loses nothing.

#include <cmath>

#include "generic/forward.h"
#include "tflite/bounds.h"
#include "tflite/builders.h"
#include "tflite/families.h"
#include "tflite/guards.h"
#include "tflite/stage.h"
#include "tflite/syntax.h"

namespace graft::patterns::tfl {
namespace {

constexpr int kMostMovesBetweenCasts = 8;

// The types between any two of which every runtime can cast.
bool IsCommon(DType dtype) {
  return dtype == DType::kBool || dtype == DType::kUInt8 || dtype == DType::kInt8 ||
         dtype == DType::kInt16 || dtype == DType::kInt32 || dtype == DType::kInt64 ||
         dtype == DType::kFloat32;
}

// Whether `wide` holds every value of `narrow`.
bool Holds(DType wide, DType narrow) {
  if (narrow == DType::kBool || narrow == wide) return true;
  if (!IsInteger(narrow)) return false;
  if (wide == DType::kFloat32) return BitWidth(narrow) <= 16;
  return IsInteger(wide) && !IsUnsigned(wide) && BitWidth(wide) > BitWidth(narrow);
}

NodePattern cast(const Pattern& x) {
  return is_op("tfl.cast")(x).where("between common types", [](Node node) {
    return IsCommon(node.type().dtype()) && IsCommon(node.operand(0).dtype()) &&
           !node.type().is_quantized() && !node.operand(0).type().is_quantized();
  });
}

// The types are those of the tensors. The options may repeat them, so they are kept in step.
Node Cast(Edit& edit, Node like, Node first, Value x, const Shape& shape) {
  return CloneAs(edit, like, {x}, shape, {{"in_data_type", first.attr("in_data_type")}});
}

// cast(cast(x)) -> cast(x), where the type between holds every value of x
Rule MergeCasts() {
  auto x = wildcard();
  auto inner = cast(x).shared();
  return Rule("MergeCasts", cast(inner), [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    const DType from = match[x].dtype(), between = match[inner].type().dtype();
    const DType to = root.type().dtype();
    // An integer that does not fit wraps around, but a float that does not fit is undefined.
    if (!Holds(between, from) || (IsFloat(between) && IsInteger(to) && !Holds(to, from))) {
      return Decline("the type between loses values");
    }
    if (from == to) return Forward(edit, root, match[x]);
    return edit.Replace(root, Cast(edit, root, match[inner], match[x], root.type().shape()));
  });
}

// cast(x)[i] -> cast(x[i]), where that casts fewer elements
Rule CastAfterGather() {
  auto x = wildcard().has_static_shape();
  auto inner = cast(x);
  return Rule("CastAfterGather", is_op("tfl.gather")(inner, wildcard()).has_static_shape(),
              [=](const Match& match, Edit& edit) -> Outcome {
                const Node root = match.root();
                const Shape& shape = root.type().shape();
                if (shape.num_elements() >= match[x].shape().num_elements() ||
                    root.operand(1) == root.operand(0)) {
                  return Decline("the gather takes no fewer elements");
                }
                const Value picked = edit.Op("tfl.gather", WithOperand(root, 0, match[x]),
                                             root.attrs(), match[x].type().WithShape(shape));
                return edit.Replace(root, Cast(edit, match[inner], match[inner], picked, shape));
              });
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
        return moves(movers, operand) | zero_pad(operand);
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
    if (match.has(twice))
      return WithExactness(Forward(edit, match.root(), match[x]), Exactness::kExact);
    ReplaceByClone(edit, match.root(), match.root(), {match[x]});
    // The optimized DEQUANTIZE scales the zero point on its own, and rounds that.
    return Accept(match.has(before) ? Exactness::kRounding : Exactness::kExact);
  };
  return Rule("AbsorbSignFlip", twice | before | after, rewrite, kRounding);
}

}  // namespace

Pass SimplifyConversions() {
  return {
      .name = "SimplifyConversions",
      .index = 120,
      .description = "Removes the CASTs, QUANTIZEs and DEQUANTIZEs that lose nothing",
      .stages = {Guarded({MergeCasts(), CastAfterGather(), RemoveFloatRoundTrip(),
                          SinkDequantizeBelowConcatenation(), AbsorbSignFlip()})},
  };
}

}  // namespace graft::patterns::tfl
