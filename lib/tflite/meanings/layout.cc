// Operators that work in any layout, once their axes, amounts and masks are permuted with the data.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lib/tflite/meanings/meanings.h"

namespace graft::tflite {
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

// The axes that the node names, counted from the front.
std::optional<Dims> NamedAxes(Node node, const AxisUse& use, int rank) {
  std::optional<Dims> axes(std::in_place);
  if (use.axis_attr) axes = Dims{node.attr("axis").as_int()};
  if (use.axes_operand >= 0) axes = kit::IntsOf(node.operand(use.axes_operand));
  return kit::NormalizeAxes(axes, rank);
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

bool RoundsByPosition(Node node) {
  return kit::IsFloat32(node) &&
         (node.is("tfl.dequantize") || node.is("tfl.gelu") || node.is("tfl.hard_swish") ||
          node.is("tfl.logistic") || node.is("tfl.tanh"));
}

// Whether TRANSPOSE takes the rank and the element types in every runtime.
bool IsTransposable(Node node, int rank) {
  const auto is_taken = [](Value value) {
    using enum DType;
    constexpr std::array kTypes = {kFloat32, kInt8, kUInt8, kInt16, kInt32, kInt64, kBool};
    return !value || std::ranges::count(kTypes, value.dtype()) > 0;
  };
  return rank <= kMaxTransposeRank && std::ranges::all_of(node.operands(), is_taken) &&
         std::ranges::all_of(node.results(), is_taken);
}

std::optional<AnyLayout> ReadElementwise(Node node) {
  std::optional<AnyLayout> layout = kit::ElementwiseLayout(node);
  const bool remainder = LeavesRemainder(node.type().shape());
  if (!layout || !IsTransposable(node, layout->rank) || (remainder && QuantizesByPosition(node))) {
    return std::nullopt;
  }
  layout->rounds = remainder && RoundsByPosition(node);
  return layout;
}

std::optional<AnyLayout> ReadAxisUse(Node node, const AxisUse& use) {
  const Value first = node.operand(use.first_data);
  AnyLayout layout = {node.is("tfl.concatenation") ? node.operands() : Values{first}, node,
                      first.rank()};
  const auto axes = NamedAxes(node, use, layout.rank);
  if (!axes || !IsTransposable(node, layout.rank)) return std::nullopt;
  for (int i = 0; i < node.num_operands(); ++i) {
    const Value operand = node.operand(i);
    const bool is_data = i >= use.first_data && i < use.first_data + std::ssize(layout.inputs);
    if (is_data ? operand.rank() != layout.rank : !operand.constant()) return std::nullopt;
    if (i >= 1 && i <= use.lists && operand.shape().num_elements() != layout.rank * use.width) {
      return std::nullopt;
    }
    if (i >= 1 && i <= use.lists && !IsInteger(operand.dtype())) return std::nullopt;
  }
  if (node.is("tfl.gather") && !kit::SelectionOf(node)) return std::nullopt;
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
  const bool sums = As<Reduce>(node).value_or(Reduce{Reduce::kAny}).kind <= Reduce::kProduct;
  if (sums && node.type().is_quantized()) return std::nullopt;
  layout.rounds = sums && IsFloat(node.type().dtype());
  return layout;
}

int64_t PermuteMask(int64_t mask, const Permutation& permutation) {
  int64_t result = 0;
  for (int i = 0; i < permutation.rank(); ++i) result |= ((mask >> permutation.axes()[i]) & 1) << i;
  return result;
}

Value BuildLayout(Edit& edit, const AnyLayout& layout) {
  const Node node = layout.like;
  if (node.has(Trait::kElementwise)) return kit::ClonePermuted(edit, layout, layout.inputs);
  const auto* use = std::ranges::find(kAxisUses, node.op().name, &AxisUse::op);
  if (use == kAxisUses.end()) return {};
  const Permutation& p = layout.permutation;
  Values operands = node.operands();
  std::ranges::copy(layout.inputs, operands.begin() + use->first_data);
  Dims axes = *NamedAxes(node, *use, layout.rank);
  for (int64_t& axis : axes) axis = p.PositionOf(axis);
  std::ranges::sort(axes);
  Attrs changes;
  if (use->axis_attr) changes.Set("axis", axes.front());
  if (const int i = use->axes_operand; i >= 0) {
    // An axis may have been named twice.
    axes.resize(operands[i].shape().num_elements(), axes.empty() ? 0 : axes.back());
    operands[i] = edit.Constant(Tensor::FromInts(operands[i].type(), axes));
  }
  for (int i = 1; i <= use->lists; ++i) {
    const Dims list = p.Apply(*kit::IntsOf(operands[i]), use->width);
    operands[i] = edit.Constant(Tensor::FromInts(operands[i].type(), list));
  }
  for (const char* mask : kMasks) {
    if (const Attr& bits = node.attr(mask); !bits.is_none())
      changes.Set(mask, PermuteMask(bits.as_int(), p));
  }
  return kit::ClonePermuted(edit, layout, operands, changes);
}

}  // namespace

void DefineLayouts(internal::Definitions& all) {
  Meaning<AnyLayout> elementwise = {.read = ReadElementwise, .build = BuildLayout};
  for (const OpDef* op : all.registry().ops()) {
    if (op->has(Trait::kElementwise) && op->name.starts_with("tfl.") &&
        !op->name.starts_with(kCustomPrefix)) {
      elementwise.ops.push_back(op->name);
    }
  }
  all.Add("", std::move(elementwise));
  for (const AxisUse& use : kAxisUses) {
    const auto read = [&use](Node node) { return ReadAxisUse(node, use); };
    all.Add<AnyLayout>("", {.ops = {std::string(use.op)}, .read = read});
  }
}

}  // namespace graft::tflite
