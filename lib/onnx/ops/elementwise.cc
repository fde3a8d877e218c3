// Functions of single elements, with broadcasting.

#include "lib/eval/elementwise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <numbers>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "graft/ir/status.h"
#include "lib/eval/movement.h"
#include "lib/eval/numbers.h"
#include "lib/eval/partial.h"
#include "lib/onnx/ops/operands.h"
#include "lib/onnx/ops/readings.h"
#include "lib/onnx/ops/table.h"
#include "lib/onnx/opsets.h"
#include "lib/onnx/types.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

using eval::BinaryOp;
using eval::Comparison;
using eval::UnaryOp;

constexpr Trait kEach = Trait::kElementwise, kSwaps = Trait::kElementwise | Trait::kCommutative;

absl::StatusOr<Type> InferBroadcast(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Type elements, CommonElements(call, 0, call.num_operands()));
  GRAFT_ASSIGN_OR_RETURN(Shape shape, BroadcastAll(call, 0, call.num_operands()));
  return elements.WithShape(std::move(shape));
}

absl::StatusOr<Type> InferTest(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Type type, InferBroadcast(call));
  return Type(DType::kBool, type.shape());
}

absl::StatusOr<Type> InferPower(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(Shape shape, BroadcastAll(call, 0, 2));
  return Shaped(call, std::move(shape));
}

absl::StatusOr<Type> InferWhere(const OpCall& call) {
  if (!Unify(call.type(0), {DType::kBool, Shape::Unranked()}))
    return Invalid("its condition is no bool");
  GRAFT_ASSIGN_OR_RETURN(const Type elements, CommonElements(call, 1, 3));
  GRAFT_ASSIGN_OR_RETURN(Shape shape, BroadcastAll(call, 0, 3));
  return elements.WithShape(std::move(shape));
}

absl::StatusOr<Type> InferClip(const OpCall& call) {
  GRAFT_ASSIGN_OR_RETURN(const Type elements, CommonElements(call, 0, call.num_operands()));
  return elements.WithShape(ShapeOf(call));
}

absl::StatusOr<Type> InferCast(const OpCall& call) {
  const Type elements = call.has_operand(1) ? call.type(1) : ElementsOf(call.attr("to").as_int());
  return elements.WithShape(ShapeOf(call));
}

absl::StatusOr<Types> InferDropout(const OpCall& call) {
  // Before opset 10, the mask has the elements of the data.
  return FirstOf({call.type(0), VersionOf("Dropout", OpsetOf(call.module)) < 10
                                    ? call.type(0)
                                    : Type(DType::kBool, ShapeOf(call))},
                 call);
}

// What functions of floats may read.
struct Factors {
  double alpha, beta, gamma;
};

struct FloatFunction {
  std::string_view type;
  double (*map)(double, const Factors&);
  std::array<float, 3> defaults = {};  // 0 for a factor that it lacks.
};

double Logistic(double x) { return 1 / (1 + std::exp(-x)); }
double Softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
double UnitClamp(double x) { return std::min(std::max(x, 0.0), 1.0); }

// clang-format off
using F = const Factors&;
constexpr auto kFloatFunctions = std::to_array<FloatFunction>({
    {"Acos",        [](double x, F) { return std::acos(x); }},
    {"Acosh",       [](double x, F) { return std::acosh(x); }},
    {"Asin",        [](double x, F) { return std::asin(x); }},
    {"Asinh",       [](double x, F) { return std::asinh(x); }},
    {"Atan",        [](double x, F) { return std::atan(x); }},
    {"Atanh",       [](double x, F) { return std::atanh(x); }},
    {"Cosh",        [](double x, F) { return std::cosh(x); }},
    {"Expm1",       [](double x, F) { return std::expm1(x); }},
    {"HardSwish",   [](double x, F) { return x * UnitClamp((x / 6) + 0.5); }},
    {"Log1p",       [](double x, F) { return std::log1p(x); }},
    {"Mish",        [](double x, F) { return x * std::tanh(Softplus(x)); }},
    {"Reciprocal",  [](double x, F) { return 1 / x; }},
    {"Sign",        [](double x, F) { return x > 0 ? 1 : x < 0 ? -1 : x; }},
    {"Sinh",        [](double x, F) { return std::sinh(x); }},
    {"Softplus",    [](double x, F) { return Softplus(x); }},
    {"Softsign",    [](double x, F) { return x / (1 + std::abs(x)); }},
    {"Tan",         [](double x, F) { return std::tan(x); }},
    {"Celu",        [](double x, F f) { return x < 0 ? f.alpha * std::expm1(x / f.alpha) : x; }, {1}},
    {"Elu",         [](double x, F f) { return x < 0 ? f.alpha * std::expm1(x) : x; }, {1}},
    {"HardSigmoid", [](double x, F f) { return UnitClamp((f.alpha * x) + f.beta); }, {0.2F, 0.5F}},
    {"LeakyRelu",   [](double x, F f) { return x < 0 ? f.alpha * x : x; }, {0.01F}},
    {"Selu",        [](double x, F f) { return f.gamma * (x > 0 ? x : f.alpha * std::expm1(x)); },
                    {1.67326319F, 0, 1.05070102F}},
    {"Swish",       [](double x, F f) { return x * Logistic(f.alpha * x); }, {1}},
    {"ThresholdedRelu", [](double x, F f) { return x > f.alpha ? x : 0; }, {1}},
});
// clang-format on

void AddFloatFunction(OpTable& table, const FloatFunction& function) {
  constexpr std::array kNames = {"alpha", "beta", "gamma"};
  Attrs defaults;
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (function.defaults[i] != 0) defaults.Set(kNames[i], function.defaults[i]);
  }
  const auto kernel = [&function](const OpCall& call) {
    if (function.type == "Sign" && !IsFloat(In(call).dtype()))
      return eval::Unary(UnaryOp::kSign, In(call));
    const Factors factors = {call.attr("alpha").as_float(), call.attr("beta").as_float(),
                             call.attr("gamma").as_float()};
    return eval::MapFloats(In(call), [&](double x) { return function.map(x, factors); });
  };
  table.Add({function.type, {1, 1}, kEach, InferSame, kernel, std::move(defaults)});
}

absl::StatusOr<Tensor> RunGelu(const OpCall& call) {
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const bool is_tanh = call.attr("approximate").as_string() == "tanh";
  return eval::MapFloats(In(call), [&](double x) {
    return x / 2 *
           (1 + (is_tanh ? std::tanh(kSlope * (x + (0.044715 * x * x * x)))
                         : std::erf(x / std::numbers::sqrt2)));
  });
}

absl::StatusOr<Tensor> RunFloatTest(const OpCall& call) {
  const bool wants_nan = call.op->name == "onnx.IsNaN";
  GRAFT_ASSIGN_OR_RETURN(
      const Tensor flags, eval::MapFloats(In(call), [&](double x) -> double {
        return wants_nan ? std::isnan(x)
                         : std::isinf(x) &&
                               call.attr(x > 0 ? "detect_positive" : "detect_negative").as_bool();
      }));
  return eval::Cast(flags, DType::kBool);
}

// NaN wins.
absl::StatusOr<Tensor> Extreme(const Tensor& a, const Tensor& b, bool largest) {
  if (!IsFloat(a.dtype()))
    return eval::Binary(largest ? BinaryOp::kMaximum : BinaryOp::kMinimum, a, b);
  return eval::ZipFloats(
      a, b, [&](double x, double y) { return std::isnan(x) || (largest ? x > y : x < y) ? x : y; });
}

absl::StatusOr<Tensor> RunVariadic(const OpCall& call) {
  const std::string& name = call.op->name;
  Tensor result = In(call);
  for (int i = 1; i < call.num_operands(); ++i) {
    if (!call.has_operand(i)) return Invalid("operand ", i, " is absent");
    GRAFT_ASSIGN_OR_RETURN(result, name == "onnx.Max" || name == "onnx.Min"
                                       ? Extreme(result, In(call, i), name == "onnx.Max")
                                       : eval::Add(result, In(call, i)));
  }
  if (name != "onnx.Mean") return result;
  return eval::MapFloats(result, [&](double sum) { return sum / call.num_operands(); });
}

absl::StatusOr<Tensor> RunClip(const OpCall& call) {
  Tensor result = In(call);
  for (const bool is_low : {true, false}) {
    const int index = is_low ? 1 : 2;
    if (!call.has_operand(index) && !IsFloat(result.dtype())) continue;
    if (call.has_operand(index) && In(call, index).num_elements() != 1)
      return Invalid("a bound is no scalar");
    const double bound = ClipBound(call, is_low).value_or(0);
    const Type scalar(result.dtype(), {});
    const Tensor limit = call.has_operand(index) ? In(call, index).WithType(scalar)
                                                 : Tensor::FromDoubles(scalar, {&bound, 1});
    GRAFT_ASSIGN_OR_RETURN(result, Extreme(result, limit, is_low));
  }
  return result;
}

absl::StatusOr<Tensor> RunPower(const OpCall& call) {
  const Tensor &base = In(call), &exponent = In(call, 1);
  if (base.dtype() == exponent.dtype()) return eval::Binary(BinaryOp::kPower, base, exponent);
  GRAFT_ASSIGN_OR_RETURN(const Tensor x, eval::Cast(base, DType::kFloat64));
  GRAFT_ASSIGN_OR_RETURN(const Tensor y, eval::Cast(exponent, DType::kFloat64));
  GRAFT_ASSIGN_OR_RETURN(const Tensor power, eval::Binary(BinaryOp::kPower, x, y));
  return eval::Cast(power, base.dtype());
}

absl::StatusOr<Tensor> RunModulo(const OpCall& call) {
  if (call.attr("fmod").as_bool()) return eval::Binary(BinaryOp::kModulo, In(call), In(call, 1));
  return eval::Binary(BinaryOp::kFloorModulo, In(call), In(call, 1));
}

absl::StatusOr<Tensor> RunShift(const OpCall& call) {
  const bool is_left = call.attr("direction").as_string() == "LEFT";
  const auto counts = In(call, 1).ToInts();
  const auto is_defined = [&](int64_t count) {
    return count >= 0 && count < BitWidth(In(call).dtype());
  };
  if (!counts || !std::ranges::all_of(*counts, is_defined))
    return Unimplemented("runtimes differ on a shift by the width or more");
  return eval::Binary(is_left ? BinaryOp::kShiftLeft : BinaryOp::kShiftRight, In(call),
                      In(call, 1));
}

absl::StatusOr<Tensor> RunPrelu(const OpCall& call) {
  return eval::ZipFloats(In(call), In(call, 1),
                         [](double x, double slope) { return x < 0 ? slope * x : x; });
}

absl::StatusOr<Tensor> RunCast(const OpCall& call) {
  const DType from = In(call).dtype(), to = call.results[0].dtype();
  if (In(call).type() == call.results[0]) return In(call);
  // Casts to narrow types saturate or round in ways of their own.
  if (BitWidth(to) < 8 || (IsFloat(to) && BitWidth(to) == 8))
    return Unimplemented("cannot cast ", DTypeName(from), " to ", DTypeName(to));
  return eval::Cast(In(call), to);
}

absl::StatusOr<Tensors> RunDropout(const OpCall& call) {
  if (call.has_operand(2) && NumberOf(call, 2) != 0)
    return Unimplemented("in training it is random");
  Tensors results = {In(call)};
  if (call.results.size() > 1) results.push_back(Tensor::FromInts(call.results[1], Dims{1}));
  return results;
}

// Arithmetic on sizes that are not all known.

bool IsSize(int64_t x) { return x >= 0 || (eval::IsMark(x) && x != OpCall::kUnknownElement); }
bool IsSameSymbol(int64_t a, int64_t b) {
  return a == b && eval::IsMark(a) && eval::SizeOfMark(a) < kDynamic;
}

int64_t CombineMarks(char symbol, int64_t a, int64_t b) {
  const bool is_sum = symbol == '+' || symbol == '-';
  if (!eval::IsMark(a) && !eval::IsMark(b)) {
    if (symbol == '/' && b < 1) return OpCall::kUnknownElement;
    const int64_t result = symbol == '+'   ? eval::WrappingAdd(a, b)
                           : symbol == '-' ? eval::WrappingSubtract(a, b)
                           : symbol == '*' ? eval::WrappingMultiply(a, b)
                                           : a / b;
    return eval::IsMark(result) || result != static_cast<int32_t>(result) ? OpCall::kUnknownElement
                                                                          : result;
  }
  if (b == (is_sum ? 0 : 1)) return a;
  if ((symbol == '+' && a == 0) || (symbol == '*' && a == 1)) return b;
  if (symbol == '-') return IsSameSymbol(a, b) ? 0 : OpCall::kUnknownElement;
  // A Reshape reads 0 as "copy". So a symbol may only be 0 where some tensor is empty.
  if (symbol == '*' && (a == 0 || b == 0)) return 0;
  return symbol != '/' && IsSize(a) && IsSize(b) ? eval::MarkOfSize(kDynamic)
                                                 : OpCall::kUnknownElement;
}

absl::StatusOr<Tensor> ZipMarks(const OpCall& call, DType result,
                                absl::FunctionRef<int64_t(int64_t, int64_t)> zip) {
  GRAFT_ASSIGN_OR_RETURN(const Tensor a, eval::PartlyKnown(call, 0));
  GRAFT_ASSIGN_OR_RETURN(const Tensor b, eval::PartlyKnown(call, 1));
  return eval::ZipInts(a, b, result, zip);
}

absl::StatusOr<Tensor> ArithmeticOnMarks(const OpCall& call) {
  return ZipMarks(call, call.results[0].dtype(), std::bind_front(CombineMarks, call.op->symbol));
}

// Exporters test sizes against -1 before they expand.
absl::StatusOr<Tensor> EqualityOfMarks(const OpCall& call) {
  bool is_known = true;
  absl::StatusOr<Tensor> result =
      ZipMarks(call, DType::kBool, [&](int64_t a, int64_t b) -> int64_t {
        const auto is_negative = [](int64_t x) { return x < 0 && !eval::IsMark(x); };
        is_known &= (!eval::IsMark(a) && !eval::IsMark(b)) || IsSameSymbol(a, b) ||
                    (IsSize(a) && is_negative(b)) || (IsSize(b) && is_negative(a));
        return a == b;
      });
  return is_known ? result : absl::UnknownError("");
}

absl::StatusOr<Tensors> CastOfMarks(const OpCall& call) {
  if (!eval::HoldsSizes(call.results[0])) return absl::UnknownError("");
  GRAFT_ASSIGN_OR_RETURN(const Tensor marks, eval::PartlyKnown(call, 0));
  GRAFT_ASSIGN_OR_RETURN(Tensor cast, eval::MapInts(marks, call.results[0].dtype(), [](int64_t x) {
                           return x == static_cast<int32_t>(x) ? x : OpCall::kUnknownElement;
                         }));
  return Tensors{std::move(cast)};
}

void AddUnary(OpTable& table) {
  using enum UnaryOp;
  for (const auto& [types, op] : {std::pair("Abs", kAbs),
                                  {"Ceil", kCeil},
                                  {"Cos", kCos},
                                  {"Erf", kErf},
                                  {"Exp", kExp},
                                  {"Floor", kFloor},
                                  {"Log", kLog},
                                  {"Neg", kNegate},
                                  {"BitwiseNot Not", kNot},
                                  {"Round", kRoundToEven},
                                  {"Sigmoid", kLogistic},
                                  {"Sin", kSin},
                                  {"Sqrt", kSqrt},
                                  {"Tanh", kTanh}}) {
    const auto kernel = [own = op](const OpCall& call) { return eval::Unary(own, In(call)); };
    const bool has_steps = op == kCeil || op == kFloor || op == kRoundToEven;
    table.Add({types, {1, 1}, has_steps ? kEach | Trait::kQuantizes : kEach, InferSame, kernel});
  }
  for (const FloatFunction& function : kFloatFunctions) AddFloatFunction(table, function);
  table.Add({"Relu", {1, 1}, kEach, InferSame, [](const OpCall& call) {
               return eval::Clamp(In(call), 0, eval::kInfinity);
             }});
  table.Add({"Gelu", {1, 1}, kEach, InferSame, RunGelu, {{"approximate", "none"}}});
  table.Add({"IsNaN", {1, 1}, kEach, InferTest, RunFloatTest});
  table.Add({"IsInf",
             {1, 1},
             kEach,
             InferTest,
             RunFloatTest,
             {{"detect_negative", 1}, {"detect_positive", 1}}});
  table.Add({"Clip", {1, 3}, kEach, InferClip, RunClip});
  table.Add({"Cast", {1, 1}, kEach, InferCast, RunCast, {}, CastOfMarks});
  table.Add({"CastLike", {2, 2}, Trait::kNone, InferCast, RunCast, {}, CastOfMarks});
  table.Add({.types = "Dropout",
             .operands = {1, 3},
             .infer = InferDropout,
             .kernel = RunDropout,
             .is_random = true});
}

void AddBinary(OpTable& table) {
  using enum BinaryOp;
  const auto run = [](BinaryOp op) {
    return [op](const OpCall& call) { return eval::Binary(op, In(call), In(call, 1)); };
  };
  table.Add({"Add", {2, 2}, kSwaps, InferBroadcast, run(kAdd), {}, ArithmeticOnMarks, '+'});
  table.Add({"Sub", {2, 2}, kEach, InferBroadcast, run(kSubtract), {}, ArithmeticOnMarks, '-'});
  table.Add({"Mul", {2, 2}, kSwaps, InferBroadcast, run(kMultiply), {}, ArithmeticOnMarks, '*'});
  table.Add({"Div", {2, 2}, kEach, InferBroadcast, run(kDivide), {}, ArithmeticOnMarks, '/'});
  table.Add({"And BitwiseAnd", {2, 2}, kSwaps, InferBroadcast, run(kAnd)});
  table.Add({"Or BitwiseOr", {2, 2}, kSwaps, InferBroadcast, run(kOr)});
  table.Add({"Xor BitwiseXor", {2, 2}, kSwaps, InferBroadcast, run(kXor)});
  table.Add({"BitShift", {2, 2}, kEach, InferBroadcast, RunShift});
  table.Add({"Mod", {2, 2}, kEach, InferBroadcast, RunModulo, {{"fmod", 0}}});
  table.Add({"Pow", {2, 2}, kEach, InferPower, RunPower});
  table.Add({"PRelu", {2, 2}, kEach, InferBroadcast, RunPrelu});
  table.Add({"Max Mean Min Sum", {1, OpTable::kMany}, kEach, InferBroadcast, RunVariadic});
}

void AddComparisons(OpTable& table) {
  using enum Comparison;
  const auto run = [](Comparison op) {
    return [op](const OpCall& call) { return eval::CompareElements(op, In(call), In(call, 1)); };
  };
  table.Add({"Equal", {2, 2}, kSwaps, InferTest, run(kEqual), {}, EqualityOfMarks});
  table.Add({"Less", {2, 2}, kEach, InferTest, run(kLess)});
  table.Add({"LessOrEqual", {2, 2}, kEach, InferTest, run(kLessEqual)});
  table.Add({"Greater", {2, 2}, kEach, InferTest, run(kGreater)});
  table.Add({"GreaterOrEqual", {2, 2}, kEach, InferTest, run(kGreaterEqual)});
  table.Add({"Where",
             {3, 3},
             kEach,
             InferWhere,
             [](const OpCall& call) { return eval::Select(In(call), In(call, 1), In(call, 2)); },
             {},
             [](const OpCall& call) { return eval::MoveMarks(call, 1, 2); }});
}

}  // namespace

std::optional<double> ClipBound(const OpCall& call, bool is_low) {
  if (call.has_operand(is_low ? 1 : 2)) return NumberOf(call, is_low ? 1 : 2);
  if (const Attr& attr = call.attr(is_low ? "min" : "max"); !attr.is_none()) return attr.as_float();
  const DType dtype = call.type(0).dtype();
  if (dtype != DType::kFloat32 && dtype != DType::kFloat64)
    return is_low ? -eval::kInfinity : eval::kInfinity;
  const double largest = dtype == DType::kFloat32 ? std::numeric_limits<float>::max()
                                                  : std::numeric_limits<double>::max();
  return is_low ? -largest : largest;
}

void AddElementwise(OpTable& table) {
  AddUnary(table);
  AddBinary(table);
  AddComparisons(table);
}

}  // namespace graft::onnx
