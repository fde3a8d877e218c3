// The lowerings that only TFLite has, with those for activations and slices.

#include <algorithm>
#include <iterator>
#include <vector>

#include "tflite/families.h"

namespace graft::patterns::tfl {
namespace {

// f(x, activation) -> activation(f(x))
Rule UnfuseActivation() {
  // Other kernels that have the option ignore it.
  auto op = is_op({"tfl.add", "tfl.sub", "tfl.mul", "tfl.div", "tfl.conv_2d",
                   "tfl.depthwise_conv_2d", "tfl.transpose_conv", "tfl.fully_connected",
                   "tfl.average_pool_2d", "tfl.max_pool_2d", "tfl.l2_pool_2d"});
  return Rule("UnfuseActivation", op, [](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    const std::optional<Bounds> bounds = FusedBounds(root);
    if (!bounds || bounds->is_open()) return Decline("it has no fused clamp");
    const Value plain =
        CloneAs(edit, root, root.operands(), root.type().shape(), {{kActivation, "NONE"}});
    return Forward(edit, root, Build(edit, Clamp{plain, *bounds}));
  });
}

// relu(x) -> relu(quantize(x)), for one that rescales
Rule RescaleBeforeClamp() {
  auto x = wildcard().where("quantized", IsQuantizedByte);
  auto op = is_op({"tfl.relu", "tfl.relu6", "tfl.relu_n1_to_1", "tfl.relu_0_to_1"})(x);
  const auto lower = [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    if (KeepsElements(root) || !IsQuantizedByte(root)) return Decline("it does not rescale");
    return ReplaceByClone(edit, root, root, {edit.Op("tfl.quantize", {match[x]}, {}, root.type())});
  };
  return Rule("RescaleBeforeClamp", op, lower, kLossy);
}

// gelu(x) -> its approximation by tanh, which is off by at most 0.0005
Rule ApproximateGelu() {
  const auto lower = [](const Match& match, Edit& edit) {
    const Node root = match.root();
    return ReplaceByClone(edit, root, root, root.operands(), {{"approximate", true}});
  };
  return Rule("ApproximateGelu", is_op("tfl.gelu").has_attr("approximate", false), lower, kLossy);
}

// slice(x) -> strided_slice(x)
Rule SliceAsStridedSlice() {
  auto x = wildcard().has_static_shape();
  auto op = extract<&As<Slice>>(is_op("tfl.slice")(x, variadic()), "a plain Slice");
  return Rule("SliceAsStridedSlice", op, [=](const Match& match, Edit& edit) {
    Dims begins, ends;
    for (const Range& range : match[op].ranges) {
      begins.push_back(range.begin);
      ends.push_back(range.begin + range.size);
    }
    return ReplaceByOp(
        edit, match.root(), "tfl.strided_slice",
        {match[x], Int32s(edit, begins), Int32s(edit, ends), Int32s(edit, Dims(ends.size(), 1))});
  });
}

// f(x) -> quantize(f(dequantize(x)))
Rule ComputeInFloat() {
  const auto is_quantized = [](Node node) {
    const auto has_one_scale = [](Value x) {
      return x.type().is_quantized() && !IsPerChannel(x) && BitWidth(x.dtype()) <= 16;
    };
    return has_one_scale(node) && std::ranges::all_of(node.operands(), has_one_scale);
  };
  const auto lower = [](const Match& match, Edit& edit) {
    const Node root = match.root();
    Values operands = root.operands();
    for (Value& x : operands) x = edit.Op("tfl.dequantize", {x}, {}, {DType::kFloat32, x.shape()});
    const Node real =
        edit.Op(root.op().name, operands, root.attrs(), Type(DType::kFloat32, root.type().shape()));
    return ReplaceByOp(edit, root, "tfl.quantize", {real});
  };
  return Rule("ComputeInFloat", op_for<Arithmetic>().where("quantized", is_quantized), lower,
              kLossy);
}

}  // namespace

std::vector<Stage> LoweringStages() {
  std::vector<Rule> rules = {UnfuseActivation(), SliceAsStridedSlice()};
  for (const auto family : {WindowLowerings, ProductLowerings, Uint8Lowerings}) {
    std::ranges::move(family(), std::back_inserter(rules));
  }
  rules.insert(rules.end(), {RescaleBeforeClamp(), ApproximateGelu(), ComputeInFloat()});
  // TFLite Micro does not read weights that lie after the flatbuffer.
  const auto move_weights_inside = [](Module& module, Context& /*context*/) {
    module.attrs().Erase("buffers_after_flatbuffer");
    return absl::OkStatus();
  };
  return {Lowerings(rules, "tflite"), {.dialect = "tflite", .function = move_weights_inside}};
}

}  // namespace graft::patterns::tfl
