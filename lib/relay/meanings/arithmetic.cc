// Arithmetic, clamps, casts and reductions.

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string_view>
#include <vector>

#include "lib/relay/meanings/groups.h"
#include "lib/relay/spelling.h"

namespace graft::relay::meanings {
namespace {

// By kind. Empty where Relay has no operator.
// clang-format off
constexpr std::array<std::string_view, Arithmetic::kL2Normalization + 1> kFunctions = {
    "add", "subtract", "multiply", "divide", "maximum", "minimum", "power", "", "logical_and",
    "logical_or", "equal", "not_equal", "less", "less_equal", "greater", "greater_equal", "",
    "where", "negative", "logical_not", "abs", "", "sqrt", "rsqrt", "exp", "log", "tanh",
    "sigmoid", "nn.leaky_relu", "", "", "nn.softmax", "nn.log_softmax", ""};
constexpr std::array<std::string_view, Reduce::kArgMax + 1> kReductions = {
    "sum", "mean", "prod", "max", "min", "any", "all", "argmax"};
// clang-format on

std::optional<Arithmetic> ReadArithmetic(Node node, Arithmetic::Kind kind) {
  const int64_t axis = node.attr("axis").as_int();
  if (kind >= Arithmetic::kSoftmax && axis != -1 && axis != node.type().rank() - 1)
    return std::nullopt;
  // Evaluated on integers, these would work on bits.
  const bool is_logic =
      kind == Arithmetic::kAnd || kind == Arithmetic::kOr || kind == Arithmetic::kNot;
  if (is_logic && node.type().dtype() != DType::kBool) return std::nullopt;
  const bool leaks = kind == Arithmetic::kLeakyRelu;
  return Arithmetic{kind, node.operands(), leaks ? node.attr("alpha").as_float() : 1};
}

Value BuildArithmetic(Edit& edit, const Arithmetic& wanted) {
  const std::string_view name = wanted.kind < kFunctions.size() ? kFunctions[wanted.kind] : "";
  if (wanted.kind == Arithmetic::kLeakyRelu)
    return edit.Op(name, wanted.operands, {{"alpha", wanted.factor}});
  return name.empty() || wanted.factor != 1 ? Value() : edit.Op(name, wanted.operands);
}

// TVM casts the bounds to the element type.
std::optional<Clamp> ReadClamp(Node node) {
  if (node.is("nn.relu")) return Clamp{node.operand(0), {.low = 0}};
  Bounds bounds = {node.attr("a_min").as_float(), node.attr("a_max").as_float()};
  for (double* bound : {&bounds.low, &bounds.high}) {
    const auto stored = Tensor::FromDoubles({node.type().dtype(), {}}, {bound, 1}).splat();
    if (!stored || (stored != *bound && !IsFloat(node.type().dtype()))) return std::nullopt;
    *bound = *stored;
  }
  return bounds.low <= bounds.high ? std::optional(Clamp{node.operand(0), bounds}) : std::nullopt;
}

Value BuildClamp(Edit& edit, const Clamp& wanted) {
  if (wanted.bounds == Bounds{.low = 0}) return edit.Op("nn.relu", {wanted.input});
  const auto [low, high] = wanted.bounds.Then(kit::RangeOf(wanted.input.type()));
  if (!std::isfinite(high - low) || BitWidth(wanted.input.dtype()) > 32) return {};
  return edit.Op("clip", {wanted.input}, {{"a_min", low}, {"a_max", high}});
}

Value BuildCast(Edit& edit, const Cast& wanted) {
  const std::string_view name = ElementTypeName(wanted.dtype);
  return name.empty() ? Value() : edit.Op("cast", {wanted.input}, {{"dtype", name}});
}

// No axes, like None, stand for all.
std::optional<Reduce> ReadReduce(Node node, Reduce::Kind kind) {
  const Value x = node.operand(0);
  const auto named = kit::NormalizeAxes(IntsIn(node.attr("axis")), x.rank());
  if (!named || x.rank() < 0 || node.attr("select_last_index").as_bool()) return std::nullopt;
  Reduce reduce = {kind, x, {}, node.attr("keepdims").as_bool()};
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool is_named = std::ranges::count(*named, axis) > 0;
    if (named->empty() || is_named != node.attr("exclude").as_bool()) reduce.axes.push_back(axis);
  }
  return reduce;
}

Value BuildReduce(Edit& edit, const Reduce& wanted) {
  if (wanted.axes.empty()) return {};
  return edit.Op(kReductions[wanted.kind], {wanted.input},
                 {{"axis", Attr::Ints(wanted.axes)}, {"keepdims", wanted.keeps_dims}});
}

// A bias, or a batch norm whose statistics are not used.
std::optional<Affine> ReadAffine(Node node) {
  const Value x = node.operand(0);
  const auto axis = kit::NormalizeAxis(node.attr("axis").as_int(), x.rank());
  if (!axis || node.result(1).has_uses() || node.result(2).has_uses()) return std::nullopt;
  std::vector<std::vector<double>> vectors;
  for (int i = 1; i < node.num_operands(); ++i) {
    const Value vector = node.operand(i);
    if (!kit::IsFloatConstant(vector) || vector.shape() != Shape{x.shape()[*axis]})
      return std::nullopt;
    vectors.push_back(*vector.constant()->ToDoubles());
  }
  std::vector<double> scale = {1}, shift = vectors[0];
  if (node.is("nn.batch_norm")) scale.resize(shift.size());
  for (size_t c = 0; node.is("nn.batch_norm") && c < shift.size(); ++c) {
    const double gamma = node.attr("scale").as_bool() ? vectors[0][c] : 1;
    const double beta = node.attr("center").as_bool() ? vectors[1][c] : 0;
    scale[c] = gamma / std::sqrt(vectors[3][c] + node.attr("epsilon").as_float());
    shift[c] = beta - (vectors[2][c] * scale[c]);
  }
  Dims dims(x.rank() - *axis, 1);
  dims[0] = std::ssize(shift);
  const Type type = x.type().WithShape(dims);
  return Affine{x, Tensor::FromDoubles(node.is("nn.batch_norm") ? type : type.WithShape({}), scale),
                Tensor::FromDoubles(type, shift)};
}

// For the operators that work along the one axis which they name.
std::optional<AnyLayout> ReadAlongAxis(Node node) {
  const Value x = node.operand(0);
  if (!kit::NormalizeAxis(node.attr("axis").as_int(), x.rank())) return std::nullopt;
  return AnyLayout{{x}, node, x.rank()};
}

Value BuildAlongAxis(Edit& edit, const AnyLayout& layout) {
  const int64_t axis = *kit::NormalizeAxis(layout.like.attr("axis").as_int(), layout.rank);
  return kit::ClonePermuted(edit, layout, kit::WithOperand(layout.like, 0, layout.inputs[0]),
                            {{"axis", layout.permutation.PositionOf(axis)}});
}

}  // namespace

void DefineArithmetic(internal::Definitions& all) {
  for (size_t i = 0; i < kFunctions.size(); ++i) {
    const auto kind = static_cast<Arithmetic::Kind>(i);
    const auto read = [kind](Node node) { return ReadArithmetic(node, kind); };
    if (!kFunctions[i].empty()) all.Add<Arithmetic>(kFunctions[i], {.read = read, .kind = kind});
  }
  all.Add<Arithmetic>("", {.build = BuildArithmetic});
  for (size_t i = 0; i < kReductions.size(); ++i) {
    const auto kind = static_cast<Reduce::Kind>(i);
    const auto read = [kind](Node node) { return ReadReduce(node, kind); };
    all.Add<Reduce>(kReductions[i], {.read = read, .kind = kind});
  }
  all.Add<Reduce>("", {.build = BuildReduce});
  all.Add<Clamp>("nn.relu clip", {.read = ReadClamp, .build = BuildClamp});
  all.Add<Cast>("cast cast_like", {.read = internal::ReadCast, .build = BuildCast});
  all.Add<Affine>("nn.bias_add nn.batch_norm", {.read = ReadAffine});
  all.Add<AnyLayout>("nn.bias_add nn.prelu split",
                     {.read = ReadAlongAxis, .build = BuildAlongAxis});
}

}  // namespace graft::relay::meanings
