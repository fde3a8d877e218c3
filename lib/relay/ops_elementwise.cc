// Arithmetic, comparisons, casts and activations.

#include <cmath>
#include <limits>
#include <utility>

#include "graft/eval/tensors.h"
#include "lib/eval/elementwise.h"
#include "lib/eval/movement.h"
#include "lib/relay/op_tools.h"

namespace graft::relay {
namespace {

using eval::BinaryOp;
using eval::Comparison;
using eval::UnaryOp;

OpDef& AddElementwise(Ops& ops, SimpleOp op) {
  op.traits = op.traits | Trait::kElementwise;
  return Add(ops, std::move(op));
}

TypeOr BinaryType(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const DType dtype, CommonDType(call, 0, 2));
  GRAFT_ASSIGN_OR_RETURN(Shape shape, BroadcastShape(call, 2));
  return Type(dtype, std::move(shape));
}

TypeOr ComparisonType(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Type type, BinaryType(call));
  return Type(DType::kBool, type.shape());
}

TypeOr WhereType(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const DType dtype, CommonDType(call, 1, 2));
  GRAFT_ASSIGN_OR_RETURN(Shape shape, BroadcastShape(call, 3));
  return Type(dtype, std::move(shape));
}

TensorOr Where(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Tensor condition, eval::Cast(Operand(call, 0), DType::kBool));
  return eval::Select(condition, Operand(call, 1), Operand(call, 2));
}

TypeOr CastType(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const DType dtype, DTypeAttr(call, "dtype", DType::kUnknown));
  if (dtype == DType::kUnknown) return Invalid("the attribute dtype is missing");
  return Type(dtype, call.type(0).shape());
}

TypeOr CastLikeType(const OpCall& call) { return Type(call.type(1).dtype(), call.type(0).shape()); }

TensorOr Cast(const OpCall& call) { return eval::Cast(Operand(call, 0), call.results[0].dtype()); }

TypeOr ClipType(const OpCall& call) {
  if (call.attr("a_min").is_none() || call.attr("a_max").is_none()) {
    return Invalid("the attribute a_min or a_max is missing");
  }
  return call.type(0);
}

TensorOr Clip(const OpCall& call) {
  return eval::Clamp(Operand(call, 0), call.attr("a_min").as_float(),
                     call.attr("a_max").as_float());
}

TensorOr Relu(const OpCall& call) {
  return eval::Clamp(Operand(call, 0), 0, std::numeric_limits<double>::infinity());
}

TensorOr Leaky(const Tensor& x, const Tensor& slope) {
  return eval::ZipFloats(x, slope, [](double a, double alpha) { return a > 0 ? a : a * alpha; });
}

TensorOr LeakyRelu(const OpCall& call) {
  const Tensor& x = Operand(call, 0);
  return Leaky(x, Filled(x.type().WithShape({}), call.attr("alpha").as_float()));
}

TypeOr ChannelwiseType(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckVector(call, 1, call.attr("axis").as_int()));
  GRAFT_ASSIGN_OR_RETURN(const DType dtype, CommonDType(call, 0, 2));
  return Type(dtype, call.type(0).shape());
}

template <TensorOr (*Combine)(const Tensor&, const Tensor&)>
TensorOr Channelwise(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(
      const Tensor vector,
      AlongAxis(Operand(call, 1), call.attr("axis").as_int(), call.type(0).rank()));
  return Combine(Operand(call, 0), vector);
}

void AddUnaryOps(Ops& ops) {
  using Entry = std::pair<const char*, UnaryOp>;
  for (const Entry& entry : std::initializer_list<Entry>{{"abs", UnaryOp::kAbs},
                                                         {"negative", UnaryOp::kNegate},
                                                         {"sign", UnaryOp::kSign},
                                                         {"ceil", UnaryOp::kCeil},
                                                         {"floor", UnaryOp::kFloor},
                                                         {"round", UnaryOp::kRoundAway},
                                                         {"trunc", UnaryOp::kTruncate},
                                                         {"logical_not", UnaryOp::kNot},
                                                         {"bitwise_not", UnaryOp::kNot},
                                                         {"cos", UnaryOp::kCos},
                                                         {"erf", UnaryOp::kErf},
                                                         {"exp", UnaryOp::kExp},
                                                         {"log", UnaryOp::kLog},
                                                         {"sigmoid", UnaryOp::kLogistic},
                                                         {"rsqrt", UnaryOp::kRsqrt},
                                                         {"sin", UnaryOp::kSin},
                                                         {"sqrt", UnaryOp::kSqrt},
                                                         {"tanh", UnaryOp::kTanh}}) {
    AddElementwise(ops, {entry.first, 1, SameType, [op = entry.second](const OpCall& call) {
                           return eval::Unary(op, Operand(call, 0));
                         }});
  }
}

void AddBinaryOps(Ops& ops) {
  struct Entry {
    const char* name;
    BinaryOp op;
    char symbol = 0;
  };
  for (const Entry& entry : std::initializer_list<Entry>{{"add", BinaryOp::kAdd, '+'},
                                                         {"subtract", BinaryOp::kSubtract, '-'},
                                                         {"multiply", BinaryOp::kMultiply, '*'},
                                                         {"divide", BinaryOp::kDivide, '/'},
                                                         {"mod", BinaryOp::kModulo},
                                                         {"floor_divide", BinaryOp::kFloorDivide},
                                                         {"floor_mod", BinaryOp::kFloorModulo},
                                                         {"maximum", BinaryOp::kMaximum},
                                                         {"minimum", BinaryOp::kMinimum},
                                                         {"power", BinaryOp::kPower},
                                                         {"logical_and", BinaryOp::kAnd},
                                                         {"logical_or", BinaryOp::kOr},
                                                         {"logical_xor", BinaryOp::kXor},
                                                         {"bitwise_and", BinaryOp::kAnd},
                                                         {"bitwise_or", BinaryOp::kOr},
                                                         {"bitwise_xor", BinaryOp::kXor},
                                                         {"left_shift", BinaryOp::kShiftLeft},
                                                         {"right_shift", BinaryOp::kShiftRight}}) {
    const auto kernel = [op = entry.op](const OpCall& call) {
      return eval::Binary(op, Operand(call, 0), Operand(call, 1));
    };
    // As in TVM, patterns swap the operands of these two only.
    const bool commutes = entry.symbol == '+' || entry.symbol == '*';
    const Trait traits = commutes ? Trait::kCommutative : Trait::kNone;
    AddElementwise(ops, {entry.name, 2, BinaryType, kernel, {}, traits}).symbol = entry.symbol;
  }
}

void AddComparisonOps(Ops& ops) {
  using Entry = std::pair<const char*, Comparison>;
  for (const Entry& entry :
       std::initializer_list<Entry>{{"equal", Comparison::kEqual},
                                    {"not_equal", Comparison::kNotEqual},
                                    {"less", Comparison::kLess},
                                    {"less_equal", Comparison::kLessEqual},
                                    {"greater", Comparison::kGreater},
                                    {"greater_equal", Comparison::kGreaterEqual}}) {
    AddElementwise(ops, {entry.first, 2, ComparisonType, [op = entry.second](const OpCall& call) {
                           return eval::CompareElements(op, Operand(call, 0), Operand(call, 1));
                         }});
  }
}

// At inference, nothing is dropped.
OpDef Dropout() {
  return {.name = "nn.dropout",
          .min_operands = 1,
          .max_operands = 1,
          .traits = Trait::kPure,
          .defaults = {{"rate", 0.5}},
          .infer =
              [](const OpCall& call, Types& results) {
                results.assign(2, call.type(0));
                return absl::OkStatus();
              },
          .kernel = [](const OpCall& call) -> TensorsOr {
            return std::vector<Tensor>{Operand(call, 0), Filled(call.type(0), 1)};
          }};
}

}  // namespace

void AddElementwiseOps(Ops& ops) {
  AddUnaryOps(ops);
  AddBinaryOps(ops);
  AddComparisonOps(ops);
  AddElementwise(ops, {"where", 3, WhereType, Where});
  AddElementwise(ops, {"copy", 1, SameType, Reshaped});
  AddElementwise(ops, {"clip", 1, ClipType, Clip});
  AddElementwise(ops, {"nn.relu", 1, SameType, Relu});
  AddElementwise(ops, {"nn.leaky_relu", 1, SameType, LeakyRelu, {{"alpha", 0.25}}});
  MovesShapes(AddElementwise(ops, {"cast", 1, CastType, Cast}));
  MovesShapes(Add(ops, {"cast_like", 2, CastLikeType, Cast}), 2);
  Add(ops, {"nn.bias_add", 2, ChannelwiseType, Channelwise<eval::Add>, {{"axis", 1}}});
  Add(ops, {"nn.prelu", 2, ChannelwiseType, Channelwise<Leaky>, {{"axis", 1}}});
  ops.push_back(Dropout());
}

}  // namespace graft::relay
