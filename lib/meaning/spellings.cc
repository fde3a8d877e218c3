// The guards that see one meaning in several operators.

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>

#include "graft/eval/tensors.h"
#include "graft/meaning/guards.h"
#include "lib/meaning/definitions.h"

namespace graft::kit {
namespace {

// A larger addend is there to mask a value or to round it, as in (x + 1.5 * 2^23) - 1.5 * 2^23.
// Moving it changes far more than the last bits.
constexpr double kMaxShift = 1024;
constexpr int64_t kMostElementsRead = 1024;
constexpr int kMaxProducers = 8;

bool IsModest(double shift) { return std::abs(shift) <= kMaxShift; }
bool IsNormalOrZero(double scale) { return scale == 0 || IsNormal(scale); }

// The product, unless it would be larger than both factors.
std::optional<Tensor> Product(const Tensor& a, const Tensor& b) {
  const auto shape = Broadcast(a.shape(), b.shape());
  if (!shape || shape->num_elements() > std::max(a.num_elements(), b.num_elements())) {
    return std::nullopt;
  }
  auto product = eval::Multiply(a, b);
  return product.ok() ? std::optional(*std::move(product)) : std::nullopt;
}

struct WithConstant {
  Value x;
  Value constant;
  bool is_on_right;
};

// For a function of two operands, just one of which is a constant.
std::optional<WithConstant> SplitOperands(const Arithmetic& op) {
  if (op.operands.size() != 2) return std::nullopt;
  const auto is_constant = [](Value value) { return value.constant() || IsFloatConstant(value); };
  const bool right = is_constant(op.operands[1]);
  if (right == is_constant(op.operands[0])) return std::nullopt;
  return WithConstant{op.operands[right ? 0 : 1], op.operands[right ? 1 : 0], right};
}

// The lower bound that a node gives whatever its operands are.
double OwnLowerBound(Node node, const std::optional<Clamped<Arithmetic>>& op) {
  if (!op || op->kind == Arithmetic::kMaximum) {
    if (const auto clamp = ClampOf(node)) return clamp->bounds.low;
    return As<Clamped<Linear>>(node).value_or(Clamped<Linear>()).clamp.low;
  }
  using enum Arithmetic::Kind;
  constexpr std::array kNeverNegative = {kAbs,  kExp,    kLogistic,         kSoftmax,
                                         kSqrt, kSquare, kSquaredDifference};
  const bool is_square = op->kind == kMultiply && op->operands[0] == op->operands[1];
  const bool is_signed = !is_square && std::ranges::count(kNeverNegative, op->kind) == 0;
  return is_signed || !op->clamp.is_open() ? op->clamp.low : 0;
}

}  // namespace

std::optional<Clamp> ClampOf(Node node) {
  const auto op = As<Arithmetic>(node);
  if (!op) return As<Clamp>(node);
  if (op->kind != Arithmetic::kMaximum && op->kind != Arithmetic::kMinimum) return std::nullopt;
  const auto parts = SplitOperands(*op);
  const auto limit = parts ? SplatOf(parts->constant) : std::nullopt;
  if (!limit || std::isnan(*limit) || Enlarges(parts->constant, parts->x)) return std::nullopt;
  // Kernels compare stored elements, and a double cannot hold each integer of 64 bits.
  if (!IsFloat(node.type().dtype()) &&
      (!SameElements(parts->constant.type(), node.type()) ||
       !SameElements(parts->x.type(), node.type()) || BitWidth(node.type().dtype()) > 32)) {
    return std::nullopt;
  }
  return Clamp{parts->x,
               op->kind == Arithmetic::kMaximum ? Bounds{.low = *limit} : Bounds{.high = *limit}};
}

std::optional<Clamped<Affine>> AffineOf(Node node) {
  const DType dtype = node.type().dtype();
  if (dtype != DType::kFloat32 && dtype != DType::kFloat64) return std::nullopt;
  const auto op = AsClamped<Arithmetic>(node);
  if (!op) return AsClamped<Affine>(node);
  const auto number = [&](double value) { return Tensor::FromDoubles({dtype, {}}, {&value, 1}); };
  if (op->kind == Arithmetic::kNegate) return {{{op->operands[0], number(-1), number(0)}}};
  const auto parts = op->kind <= Arithmetic::kDivide ? SplitOperands(*op) : std::nullopt;
  if (!parts || parts->constant.dtype() != dtype || Enlarges(parts->constant, parts->x)) {
    return std::nullopt;
  }
  // A large uniform constant may have many users, and none of them needs more than its value.
  const bool is_large = parts->constant.shape().num_elements() > kMostElementsRead;
  const std::optional<double> uniform = is_large ? SplatOf(parts->constant) : std::nullopt;
  const Tensor c = uniform ? number(*uniform) : *FloatsOf(parts->constant);
  Affine map = {parts->x, c, c};
  if (op->kind == Arithmetic::kAdd) {
    map.scale = number(1);
  } else if (op->kind == Arithmetic::kSubtract) {
    map.scale = number(parts->is_on_right ? 1 : -1);
    if (parts->is_on_right) map.shift = MapNumbers(c, std::negate());
  } else if (op->kind == Arithmetic::kMultiply) {
    map.shift = number(0);
  } else if (parts->is_on_right) {
    map = {parts->x, MapNumbers(c, [](double d) { return std::isinf(d) ? NAN : 1 / d; }),
           number(0)};
  } else {
    return std::nullopt;
  }
  if (!AllNumbers(map.scale, IsNormalOrZero) || !AllNumbers(map.shift, IsModest))
    return std::nullopt;
  return {{map, op->clamp}};
}

std::optional<Affine> Compose(const Affine& first, const Affine& next) {
  const auto both = Product(first.scale, next.scale);
  const auto moved = first.shifts() ? Product(first.shift, next.scale) : first.shift;
  if (!both || !moved || !Product(*moved, next.shift)) return std::nullopt;
  const auto sum = eval::Add(*moved, next.shift);
  if (!sum.ok() || !AllNumbers(*sum, IsModest) || !AllNumbers(*both, IsNormal)) return std::nullopt;
  return Affine{first.input, *both, *sum};
}

std::optional<Gather> SelectionOf(Node node) {
  std::optional<Gather> gather = As<Gather>(node);
  if (gather && (gather->depth != 1 || gather->arrangement.rank() != 1)) gather.reset();
  return gather;
}

std::optional<Tile> TileOf(Node node) {
  if (MayMean<Tile>(node)) return As<Tile>(node);
  const Shape& shape = node.type().shape();
  const auto along = [&](Value x, int64_t axis, int64_t count) {
    Tile tile = {x, Dims(x.rank(), 1)};
    tile.repeats[axis] = count;
    return tile;
  };
  if (const auto picks = SelectionOf(node)) {
    const int64_t extent = picks->input.shape()[picks->axis], count = std::ssize(picks->indices);
    for (int64_t i = 0; i < count; ++i) {
      if (picks->indices[i] != i % extent || count % extent != 0) return std::nullopt;
    }
    return along(picks->input, picks->axis, count / extent);
  }
  const Value a = node.operand(0), b = node.operand(1);
  if (const auto join = a == b ? As<Concat>(node) : std::nullopt) {
    const auto count = std::ssize(join->inputs);
    if (join->stacks || std::ranges::count(join->inputs, a) != count) return std::nullopt;
    return along(a, join->axis, count);
  }
  const Value x = b.is_constant() ? a : b, constant = b.is_constant() ? b : a;
  if (&x.type() == &node.type()) return std::nullopt;
  const auto op = node.type().is_quantized() ? std::nullopt : As<Arithmetic>(node);
  if (!op || (op->kind != Arithmetic::kAdd && op->kind != Arithmetic::kMultiply) ||
      SplatOf(constant) != (op->kind == Arithmetic::kAdd ? 0 : 1)) {
    return std::nullopt;
  }
  return internal::BroadcastOf(x, shape);
}

double LowerBound(Value value) {
  if (!IsFloat32(value)) return RangeOf(value.type()).low;
  const double none = Bounds().low;
  double added = 0;
  // Below a sum, the bound of its terms counts only if it is not negative.
  bool summed = false;
  for (int i = 0; i < kMaxProducers; ++i) {
    const Node node = value.node();
    const auto op = AsClamped<Arithmetic>(node);
    if (const double own = OwnLowerBound(node, op); own > none) {
      return summed ? (own >= 0 ? added : none) : own + added;
    }
    if (op) {
      const auto parts = op->kind == Arithmetic::kAdd ? SplitOperands(*op) : std::nullopt;
      const auto addend = parts && !summed && added == 0 ? SplatOf(parts->constant) : std::nullopt;
      if (!addend) break;
      added = *addend;
      value = parts->x;
    } else if (const auto sum = As<Reduce>(node); sum && sum->kind <= Reduce::kMean) {
      summed = true;
      value = sum->input;
    } else if (node.has(Trait::kReshapes) || MayMean<Transpose>(node)) {
      value = node.operand(0);
    } else if (const auto pool = As<Windowed>(node); pool && pool->kind == Windowed::kMaximum) {
      if (!pool->clamp.is_open()) break;
      value = pool->input;
    } else {
      break;
    }
  }
  return none;
}

}  // namespace graft::kit
