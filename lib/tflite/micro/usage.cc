// What the portable kernels need. The persistent bytes were measured on a 64-bit host.

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <utility>

#include "graft/meaning/guards.h"
#include "graft/meaning/meanings.h"
#include "lib/ir/by_operator.h"
#include "lib/support/strings.h"
#include "lib/tflite/builtins.h"
#include "lib/tflite/keys.h"
#include "lib/tflite/micro/micro.h"
#include "lib/tflite/stored_shapes.h"

namespace graft::tflite {
namespace {

using memory::Share;

constexpr int64_t kBytesPerOperator = 64;
constexpr int64_t kBytesPerTensor = 24;

// The sizes of a graph's values, as the file stores them.
class Sizes {
 public:
  explicit Sizes(const Graph& graph) : stored_(graph) {}

  const Shape& ShapeOf(Value value) const {
    const Shape* stored = stored_.Of(value);
    return stored != nullptr ? *stored : value.shape();
  }
  int64_t Count(Value value) const {
    int64_t count = 1;
    for (const int64_t size : ShapeOf(value).dims()) {
      if (__builtin_mul_overflow(count, std::abs(size), &count) || count > kCap) return kCap;
    }
    return count;
  }
  int64_t Bytes(Value value) const { return Count(value) * ((BitWidth(value.dtype()) + 7) / 8); }

 private:
  static constexpr int64_t kCap = int64_t{1} << 36;
  StoredShapes stored_;
};

// Adds to the scratch buffers, and gives the persistent bytes that depend on sizes.
using Appetite = int64_t (*)(Node node, const Sizes& sizes, Dims& scratch);

int64_t OfProduct(Node node, const Sizes& sizes, Dims& scratch) {
  const Value weights = node.operand(1);
  if (weights.dtype() == DType::kInt4) scratch.push_back(sizes.Count(weights));
  const bool has_tables = !node.is("tfl.fully_connected") || kit::IsPerChannel(weights);
  return has_tables ? 8 * std::abs(node.type().shape()[-1]) : 0;
}

int64_t OfTransposeConv(Node node, const Sizes& sizes, Dims& scratch) {
  if (!IsFloat(node.type().dtype())) scratch.push_back(4 * sizes.Bytes(node));
  if (node.operand(3).dtype() == DType::kInt16) scratch.push_back(8 * sizes.Count(node.operand(3)));
  return OfProduct(node, sizes, scratch);
}

int64_t OfMatMul(Node node, const Sizes& sizes, Dims& /*scratch*/) {
  return (node.attr("adj_x").as_bool() ? sizes.Bytes(node.operand(0)) : 0) +
         (node.attr("adj_y").as_bool() ? 0 : sizes.Bytes(node.operand(1)));
}

int64_t OfReduction(Node node, const Sizes& sizes, Dims& scratch) {
  const bool sums = node.is("tfl.mean") || node.is("tfl.sum");
  if (sums && !IsFloat(node.type().dtype())) scratch.push_back(4 * sizes.Count(node));
  scratch.insert(scratch.end(),
                 {4 * int64_t{node.operand(0).rank()}, 4 * sizes.Count(node.operand(1))});
  return 0;
}

int64_t OfSvdf(Node node, const Sizes& sizes, Dims& scratch) {
  scratch.push_back(4 * sizes.ShapeOf(node)[0] * node.operand(1).shape()[0]);
  if (!IsFloat(node.type().dtype())) scratch.push_back(4 * sizes.Count(node));
  return 0;
}

int64_t OfLstm(Node node, const Sizes& sizes, Dims& scratch) {
  constexpr int kCellState = 19;
  scratch.assign(4, sizes.Bytes(node.operand(kCellState)));
  return 0;
}

int64_t OfAddN(Node node, const Sizes& /*sizes*/, Dims& scratch) {
  scratch.push_back(8 * int64_t{node.num_operands()});
  return 0;
}

int64_t OfMirrorPad(Node node, const Sizes& /*sizes*/, Dims& scratch) {
  scratch.assign(2, 4 * int64_t{node.type().rank()});
  return 0;
}

// Each variable is read somewhere, and mostly once.
int64_t OfVariable(Node node, const Sizes& sizes, Dims& /*scratch*/) { return sizes.Bytes(node); }

struct KernelNeeds {
  std::string_view ops;  // Without "tfl.", each between two spaces.
  int64_t persistent = 32;
  Appetite appetite = nullptr;
};
// clang-format off
constexpr auto kKernelNeeds = std::to_array<KernelNeeds>({
    {" conv_2d depthwise_conv_2d fully_connected ", 116, OfProduct},
    {" transpose_conv ", 128, OfTransposeConv},
    {" batch_matmul ", 96, OfMatMul},
    {" mean sum reduce_max reduce_min reduce_all ", 72, OfReduction},
    {" svdf ", 96, OfSvdf},
    {" unidirectional_sequence_lstm ", 800, OfLstm},
    {" add_n ", 64, OfAddN},
    {" mirror_pad ", 32, OfMirrorPad},
    {" read_variable ", 64, OfVariable},
    {" strided_slice ", 120},
    {" concatenation softmax ", 88},
    {" add sub average_pool_2d max_pool_2d ", 72},
    {" pad padv2 squared_difference ", 64},
    {" mul div ", 56},
    {" logistic tanh cast relu6 split split_v unpack var_handle assign_variable ", 16},
    {" arg_max arg_min broadcast_to expand_dims maximum minimum neg pack slice transpose ", 0},
});
// clang-format on

const KernelNeeds* NeedsOfKernel(std::string_view op) {
  static constexpr KernelNeeds kUsual;
  const std::string word = Cat(" ", op.substr(std::min(kPrefix.size(), op.size())), " ");
  const auto* row = std::ranges::find_if(kKernelNeeds, [&](const KernelNeeds& each) {
    return each.ops.find(word) != std::string_view::npos;
  });
  return row != kKernelNeeds.end() ? row : &kUsual;
}

// In every known kernel of these, each element is read before the same one is written.
constexpr auto kWritesInPlace = std::to_array<std::string_view>({"tfl.abs",
                                                                 "tfl.add",
                                                                 "tfl.cos",
                                                                 "tfl.div",
                                                                 "tfl.elu",
                                                                 "tfl.exp",
                                                                 "tfl.hard_swish",
                                                                 "tfl.leaky_relu",
                                                                 "tfl.log",
                                                                 "tfl.logistic",
                                                                 "tfl.maximum",
                                                                 "tfl.minimum",
                                                                 "tfl.mul",
                                                                 "tfl.neg",
                                                                 "tfl.prelu",
                                                                 "tfl.quantize",
                                                                 "tfl.relu",
                                                                 "tfl.relu6",
                                                                 "tfl.rsqrt",
                                                                 "tfl.sin",
                                                                 "tfl.sqrt",
                                                                 "tfl.square",
                                                                 "tfl.squared_difference",
                                                                 "tfl.sub",
                                                                 "tfl.tanh"});

// Where a slice starts in its operand, in elements, if it is one run of them.
std::optional<int64_t> StartOfRun(const Slice& slice, const Shape& shape) {
  int64_t start = 0;
  bool is_within_run = false;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const Range& range = slice.ranges[axis];
    const int64_t size = range.size == kDynamic ? shape[axis] : range.size;
    if ((size > 1 && range.step != 1) || (is_within_run && size != shape[axis]))
      return std::nullopt;
    start = (start * shape[axis]) + range.begin;
    is_within_run |= size > 1;
  }
  return start;
}

// Whether the parts along this axis lie one after the other.
bool IsOutermost(const Shape& shape, int64_t axis) {
  return axis <= shape.rank() && std::ranges::count(std::span(shape.dims()).first(axis), 1) == axis;
}

void AddShares(Node node, const Sizes& sizes, std::vector<Share>& shares) {
  int64_t offset = 0;
  if (std::ranges::count(kWritesInPlace, node.op().name) > 0) {
    for (const Value x : node.operands()) {
      if (sizes.Count(x) == sizes.Count(node) && sizes.Bytes(x) == sizes.Bytes(node))
        shares.push_back({Share::kOverwrite, x, node});
    }
  } else if (node.is("tfl.reshape") || node.is("tfl.squeeze") || node.is("tfl.expand_dims")) {
    if (sizes.Bytes(node.operand(0)) == sizes.Bytes(node))
      shares.push_back({Share::kPart, node.operand(0), node});
  } else if (const std::optional<Slice> slice = As<Slice>(node)) {
    if (const std::optional<int64_t> start = StartOfRun(*slice, sizes.ShapeOf(slice->input)))
      shares.push_back(
          {Share::kPart, slice->input, node, *start * BitWidth(node.type().dtype()) / 8});
  } else if (const auto split = As<Split>(node);
             split && IsOutermost(sizes.ShapeOf(split->input), split->axis)) {
    for (const Value part : node.results())
      shares.push_back(
          {Share::kPart, split->input, part, std::exchange(offset, offset + sizes.Bytes(part))});
  } else if (const auto join = As<Concat>(node);
             join && IsOutermost(sizes.ShapeOf(node), join->axis)) {
    for (const Value part : join->inputs)
      shares.push_back(
          {Share::kWhole, part, node, std::exchange(offset, offset + sizes.Bytes(part))});
  }
}

memory::Usage NeedsOf(const Graph& graph, const Sizes& sizes) {
  const size_t count = graph.id_limit();
  memory::Usage usage = {.bytes = std::vector<int64_t>(count),
                         .scratch = std::vector<Dims>(count),
                         .persistent = std::vector<int64_t>(count),
                         .alignment = kArenaAlignment};
  for (const Value input : graph.inputs()) {
    if (input.annotations().Find(kDefaultValue) == nullptr)
      usage.bytes[input.id()] = sizes.Bytes(input);
  }
  internal::ByOperator<const KernelNeeds*> known;
  for (const Node node : graph.operators()) {
    int64_t& persistent = usage.persistent[node.id()];
    for (const Value result : node.results()) {
      const bool is_variable =
          node.is(kVariableOp) || result.annotations().Find(key::kIsVariable) != nullptr;
      persistent += kBytesPerTensor + (is_variable ? sizes.Bytes(result) : 0);
      if (!is_variable && (!node.has(Trait::kStorage) || node.is(kUninitializedOp)))
        usage.bytes[result.id()] = sizes.Bytes(result);
    }
    if (node.has(Trait::kStorage)) continue;
    const KernelNeeds*& kernel = known[node.op()];
    if (kernel == nullptr) kernel = NeedsOfKernel(node.op().name);
    persistent += kBytesPerOperator + kernel->persistent;
    if (kernel->appetite == nullptr) continue;
    Dims& scratch = usage.scratch[node.id()];
    persistent += kernel->appetite(node, sizes, scratch);
    scratch.erase(
        std::remove_if(scratch.begin(), scratch.end(), [](int64_t bytes) { return bytes <= 0; }),
        scratch.end());
  }
  return usage;
}

}  // namespace

memory::Usage MicroNeeds(const Graph& graph) { return NeedsOf(graph, Sizes(graph)); }

memory::Usage MicroUsage(const Graph& graph) {
  const Sizes sizes(graph);
  memory::Usage usage = NeedsOf(graph, sizes);
  for (const Node node : graph.operators()) AddShares(node, sizes, usage.shares);
  return usage;
}

}  // namespace graft::tflite
