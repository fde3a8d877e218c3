#include "tflite/layout.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tflite/builders.h"
#include "tflite/guards.h"

namespace graft::patterns::tfl {
namespace {

// Every kernel of TRANSPOSE takes this rank.
constexpr int kMaxTransposeRank = 5;
constexpr std::array kMasks = {"begin_mask", "end_mask", "shrink_axis_mask"};

// Where an operator speaks of axes.
struct AxisUse {
  std::string_view op;
  int first_data = 0;
  int axes_operand = -1;   // Holds the numbers of axes.
  bool axis_attr = false;  // The attribute `axis` holds one.
  int lists = 0;           // So many operands after the data hold entries for each axis.
  int width = 1;           // So many entries.
  bool reduces = false;    // The axes named are dropped, unless `keep_dims` is set.
};

constexpr auto kAxisUses = std::to_array<AxisUse>({
    {.op = "tfl.concatenation", .axis_attr = true},
    {.op = "tfl.gather", .axis_attr = true},
    {.op = "tfl.unpack", .axis_attr = true, .reduces = true},
    {.op = "tfl.split", .first_data = 1, .axes_operand = 0},
    {.op = "tfl.split_v", .axes_operand = 2},
    {.op = "tfl.pad", .lists = 1, .width = 2},
    {.op = "tfl.padv2", .lists = 1, .width = 2},
    {.op = "tfl.mirror_pad", .lists = 1, .width = 2},
    {.op = "tfl.tile", .lists = 1},
    {.op = "tfl.slice", .lists = 2},
    {.op = "tfl.strided_slice", .lists = 3},
    {.op = "tfl.mean", .axes_operand = 1, .reduces = true},
    {.op = "tfl.sum", .axes_operand = 1, .reduces = true},
    {.op = "tfl.reduce_prod", .axes_operand = 1, .reduces = true},
    {.op = "tfl.reduce_max", .axes_operand = 1, .reduces = true},
    {.op = "tfl.reduce_min", .axes_operand = 1, .reduces = true},
    {.op = "tfl.reduce_any", .axes_operand = 1, .reduces = true},
    {.op = "tfl.reduce_all", .axes_operand = 1, .reduces = true},
    {.op = "tfl.arg_max", .axes_operand = 1, .reduces = true},
    {.op = "tfl.arg_min", .axes_operand = 1, .reduces = true},
});

const AxisUse* AxisUseOf(Node node) {
  if (node.has(Trait::kElementwise)) return nullptr;
  const auto* found = std::ranges::find(kAxisUses, node.op().name, &AxisUse::op);
  return found == kAxisUses.end() ? nullptr : found;
}

int FirstData(const AxisUse* use) { return use != nullptr ? use->first_data : 0; }
int NumData(Node node, const AxisUse* use) {
  return use == nullptr || node.is("tfl.concatenation") ? node.num_operands() : 1;
}

// The axes that the node names, counted from the front.
std::optional<Dims> NamedAxes(Node node, const AxisUse& use, int rank) {
  std::optional<Dims> axes(std::in_place);
  if (use.axis_attr) axes = Dims{node.attr("axis").as_int()};
  if (use.axes_operand >= 0) axes = IntsOf(node.operand(use.axes_operand));
  if (!axes) return std::nullopt;
  for (int64_t& axis : *axes) {
    const auto normal = NormalizeAxis(axis, rank);
    if (!normal) return std::nullopt;
    axis = *normal;
  }
  return axes;
}

// Optimized kernels work on blocks of up to 16 elements, and on those left over with other code.
// Where the two round differently, it matters which elements come last.
bool LeavesRemainder(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape.dims()) count = count * (std::abs(size) % 16) % 16;
  return count != 0;
}

// The two break ties differently, which a change of scale has only if it more than halves values.
bool QuantizesByPosition(Node node) {
  if (!node.is("tfl.quantize")) return false;
  const Quantization *from = node.operand(0).type().quantization(),
                     *to = node.type().quantization();
  return from == nullptr || to == nullptr || from->scales[0] < to->scales[0] / 2;
}

constexpr std::array kRoundByPosition = {"tfl.dequantize", "tfl.gelu", "tfl.hard_swish",
                                         "tfl.logistic", "tfl.tanh"};
constexpr std::array kSums = {"tfl.mean", "tfl.sum", "tfl.reduce_prod"};

bool IsAmong(Node node, std::span<const char* const> names) {
  return std::ranges::any_of(names, [&](const char* name) { return node.is(name); });
}

bool RoundsByPosition(Node node) { return IsFloat32(node) && IsAmong(node, kRoundByPosition); }

std::optional<Layout> ElementwiseLayout(Node node) {
  const int rank = node.type().rank();
  // The first SELECT lines a short condition up with the first axis, not the last.
  const int least = node.is("tfl.select") ? std::max(rank, 0) : 0;
  for (int i = 0; i < node.num_operands(); ++i) {
    const int own = node.operand(i).rank();
    if (own < least || own > rank) return std::nullopt;
  }
  // It stands for a constant.
  if (StoredConstant(node) != nullptr) return std::nullopt;
  const bool remainder = LeavesRemainder(node.type().shape());
  if (remainder && QuantizesByPosition(node)) return std::nullopt;
  return Layout{.rank = rank, .rounds = remainder && RoundsByPosition(node)};
}

std::optional<Layout> AxisLayout(Node node, const AxisUse& use) {
  Layout layout = {.rank = node.operand(use.first_data).rank()};
  const auto axes = NamedAxes(node, use, layout.rank);
  if (!axes || layout.rank > kMaxTransposeRank) return std::nullopt;
  const int num_data = NumData(node, &use);
  for (int i = 0; i < node.num_operands(); ++i) {
    const Value operand = node.operand(i);
    const bool is_data = i >= use.first_data && i < use.first_data + num_data;
    if (is_data ? operand.rank() != layout.rank : !operand.constant()) return std::nullopt;
    if (i >= 1 && i <= use.lists &&
        std::ssize(IntsOf(operand).value_or(Dims())) != layout.rank * use.width) {
      return std::nullopt;
    }
  }
  if (node.is("tfl.gather") && !SelectionOf(node)) return std::nullopt;
  if (node.attr("ellipsis_mask").as_int() != 0 || node.attr("new_axis_mask").as_int() != 0) {
    return std::nullopt;
  }
  const bool drops = use.reduces && !node.attr("keep_dims").as_bool();
  const int64_t shrink_mask = node.attr("shrink_axis_mask").as_int();
  for (int axis = 0; axis < layout.rank; ++axis) {
    const bool shrunk = (shrink_mask >> axis) & 1;
    if (shrunk || (drops && std::ranges::count(*axes, axis) > 0)) layout.dropped.push_back(axis);
  }
  // Quantized sums pick a kernel by their axes, and the kernels round differently.
  const bool sums = use.reduces && IsAmong(node, kSums);
  if (sums && node.type().is_quantized()) return std::nullopt;
  layout.rounds = sums && IsFloat(node.type().dtype());
  return layout;
}

// The element types that TRANSPOSE takes in every runtime.
bool IsTransposable(Value value) {
  constexpr std::array kTypes = {DType::kFloat32, DType::kInt8,  DType::kUInt8, DType::kInt16,
                                 DType::kInt32,   DType::kInt64, DType::kBool};
  return !value || std::ranges::find(kTypes, value.dtype()) != kTypes.end();
}

int64_t PermuteMask(int64_t mask, const Permutation& permutation) {
  int64_t result = 0;
  for (int i = 0; i < permutation.rank(); ++i) result |= ((mask >> permutation.axes()[i]) & 1) << i;
  return result;
}

}  // namespace

std::optional<Layout> LayoutOf(Node node) {
  if (!node || !node.has(Trait::kPure)) return std::nullopt;
  const AxisUse* use = AxisUseOf(node);
  if ((!use && !node.has(Trait::kElementwise)) || node.has_effects()) return std::nullopt;
  std::optional<Layout> layout = use ? AxisLayout(node, *use) : ElementwiseLayout(node);
  if (!layout || layout->rank < 2 || layout->rank > kMaxTransposeRank) return std::nullopt;
  for (int i = 0; i < node.num_operands(); ++i) {
    if (!IsTransposable(node.operand(i))) return std::nullopt;
  }
  for (int i = 0; i < node.num_results(); ++i) {
    const Value result = node.result(i);
    if (!IsTransposable(result) || result.rank() != layout->rank - std::ssize(layout->dropped)) {
      return std::nullopt;
    }
  }
  return layout;
}

Values DataOf(Node node) {
  const AxisUse* use = AxisUseOf(node);
  if (NumData(node, use) == 1) return {node.operand(FirstData(use))};
  return node.operands();
}

NodePattern relayoutable() {
  std::vector<std::string> names;
  names.reserve(kAxisUses.size());
  for (const AxisUse& use : kAxisUses) names.emplace_back(use.op);
  return is_op(Trait::kElementwise | Trait::kPure) | is_op(names);
}

NodePattern rounding_by_layout() {
  std::vector<std::string> names(kRoundByPosition.begin(), kRoundByPosition.end());
  names.insert(names.end(), kSums.begin(), kSums.end());
  return is_op(names).is_quantized(false);
}

Node Relayout(Edit& edit, Node node, ValueSpan data, const Permutation& permutation) {
  const Layout layout = *LayoutOf(node);
  Values operands = node.operands();
  std::ranges::copy(data, operands.begin() + FirstData(AxisUseOf(node)));
  Attrs changes;
  if (const AxisUse* use = AxisUseOf(node)) {
    const auto set_ints = [&](int index, const Dims& ints) {
      operands[index] = edit.Constant(Tensor::FromInts(operands[index].type(), ints));
    };
    Dims axes = *NamedAxes(node, *use, layout.rank);
    for (int64_t& axis : axes) axis = permutation.PositionOf(axis);
    std::ranges::sort(axes);
    if (use->axis_attr) changes.Set("axis", axes.front());
    if (use->axes_operand >= 0) set_ints(use->axes_operand, axes);
    for (int i = 1; i <= use->lists; ++i) {
      set_ints(i, permutation.Apply(*IntsOf(operands[i]), use->width));
    }
    for (const char* mask : kMasks) {
      const Attr& bits = node.attr(mask);
      if (!bits.is_none()) changes.Set(mask, PermuteMask(bits.as_int(), permutation));
    }
  }
  const Permutation rest = permutation.Without(layout.dropped);
  std::vector<Type> types;
  for (const Value result : node.results()) types.push_back(rest.Apply(result.type()));
  return edit.Clone(node, operands, changes, types);
}

}  // namespace graft::patterns::tfl
