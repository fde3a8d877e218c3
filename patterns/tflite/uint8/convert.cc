// ConvertUint8ToInt8. Each operator is rebuilt in int8 between QUANTIZEs that shift its values by
// 128, so the graph is valid after every edit. Shifts that meet then cancel.

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "graft/eval/tensors.h"
#include "graft/graft.h"
#include "tflite/families.h"
#include "tflite/uint8/weights.h"

namespace graft::patterns::tfl {
namespace {

constexpr const char* kConvertInputs = "convert-inputs";
constexpr const char* kConvertOutputs = "convert-outputs";

// Whether the value is what this pass converts: plain bytes, such as a raw image, are not.
bool IsUint8(Value value) {
  return value.dtype() == DType::kUInt8 && value.type().is_quantized() &&
         value.type().quantization()->is_per_tensor();
}

bool TouchesUint8(Node node) {
  return std::ranges::any_of(node.operands(), IsUint8) ||
         std::ranges::any_of(node.results(), IsUint8);
}

// The int8 type for the same real numbers.
Type Shifted(const Type& type) {
  const Quantization& old = *type.quantization();
  return {DType::kInt8, type.shape(),
          Quantization::PerTensor(old.scales[0], old.zero_points[0] - 128)};
}

Tensor Shifted(const Tensor& tensor) {
  std::vector<std::byte> bytes(tensor.bytes().begin(), tensor.bytes().end());
  for (std::byte& byte : bytes) byte ^= std::byte{0x80};
  return Tensor::Adopt(Shifted(tensor.type()), std::move(bytes));
}

// Whether the node is a QUANTIZE between uint8 and int8 that keeps every number.
bool IsShift(Node node) {
  if (!node.is("tfl.quantize")) return false;
  const auto shifts = [](Value from, Value to) {
    return IsUint8(from) && SameElements(Shifted(from.type()), to.type());
  };
  return shifts(node.operand(0), node) || shifts(node, node.operand(0));
}

// Lets the file describe `value` as it does `original`.
Value Like(Edit& edit, Value value, Value original) {
  const bool name_stays_taken = original.is_input() || original.is_output();
  edit.SetName(value, std::string(original.name()) + (name_stays_taken ? "_int8" : ""));
  if (const Attr* stored = original.annotations().Find(kStoredShape)) {
    edit.SetAnnotations(value, {{std::string(kStoredShape), *stored}});
  }
  return value;
}

Value Requantize(Edit& edit, Value value, const Type& type) {
  if (SameElements(value.type(), type)) return value;
  return edit.Op("tfl.quantize", {value}, {}, type.WithShape(value.shape()));
}

struct Converted {
  absl::flat_hash_map<Value, Value> values;
  absl::flat_hash_map<std::pair<Value, int>, std::pair<Value, SymmetricWeights>> weights;
};

struct ChannelCounts {
  int64_t exact = 0;
  int64_t all = 0;
};

// Any other operand is given back as it is.
Value ToInt8(Edit& edit, Value value) {
  if (!IsUint8(value)) return value;
  if (IsShift(value.node())) return value.node().operand(0);
  Value& shifted = StateOfGraph<Converted>(edit).values[value];
  if (!shifted.is_alive()) {
    shifted = Like(edit,
                   value.constant() != nullptr ? edit.Constant(Shifted(*value.constant()))
                                               : Requantize(edit, value, Shifted(value.type())),
                   value);
  }
  return shifted;
}

Values Int8Operands(Edit& edit, Node node) {
  Values operands = node.operands();
  for (Value& operand : operands) operand = ToInt8(edit, operand);
  return operands;
}

Types Int8Results(Node node) {
  Types types;
  for (const Value result : node.results())
    types.push_back(IsUint8(result) ? Shifted(result.type()) : result.type());
  return types;
}

// Puts the operator on other operands and types in the place of `node`, whose users keep uint8.
Outcome Rebuild(Edit& edit, Node node, const Values& operands, const Types& types) {
  Values results = edit.Clone(node, operands, {}, types).results();
  if (!edit.status().ok()) return Decline(std::string(edit.status().message()));
  for (int i = 0; i < node.num_results(); ++i) {
    const Value old = node.result(i);
    if (!IsUint8(old)) continue;
    const Value shifted = Requantize(edit, Like(edit, results[i], old), Shifted(old.type()));
    results[i] = old.has_uses() ? Requantize(edit, shifted, old.type()) : Value();
  }
  return edit.Replace(node, results);
}

NodePattern OnUint8(const NodePattern& op) { return op.where("on uint8", TouchesUint8); }

// The operators whose int8 kernels ask for nothing that their uint8 kernels do not.
Rule ConvertPlainOperator() {
  std::vector<std::string> names = {"add",
                                    "arg_max",
                                    "arg_min",
                                    "average_pool_2d",
                                    "batch_to_space_nd",
                                    "broadcast_to",
                                    "depth_to_space",
                                    "dequantize",
                                    "equal",
                                    "expand_dims",
                                    "gather",
                                    "gather_nd",
                                    "gelu",
                                    "greater",
                                    "greater_equal",
                                    "hard_swish",
                                    "l2_normalization",
                                    "leaky_relu",
                                    "less",
                                    "less_equal",
                                    "log_softmax",
                                    "max_pool_2d",
                                    "maximum",
                                    "mean",
                                    "minimum",
                                    "mirror_pad",
                                    "mul",
                                    "not_equal",
                                    "pack",
                                    "pad",
                                    "padv2",
                                    "prelu",
                                    "quantize",
                                    "rank",
                                    "reduce_max",
                                    "reduce_min",
                                    "relu",
                                    "relu_0_to_1",
                                    "relu_n1_to_1",
                                    "reshape",
                                    "resize_bilinear",
                                    "resize_nearest_neighbor",
                                    "reverse_v2",
                                    "select",
                                    "select_v2",
                                    "shape",
                                    "slice",
                                    "space_to_batch_nd",
                                    "space_to_depth",
                                    "split",
                                    "split_v",
                                    "squeeze",
                                    "strided_slice",
                                    "sub",
                                    "sum",
                                    "tile",
                                    "topk_v2",
                                    "transpose",
                                    "unpack"};
  for (std::string& name : names) name.insert(0, "tfl.");
  const auto convert = [](const Match& match, Edit& edit) -> Outcome {
    const Node node = match.root();
    if (node.is("tfl.quantize") &&
        (node.operand(0).dtype() == DType::kInt8 || node.type().dtype() == DType::kInt8)) {
      return Decline("it is a conversion to or from int8");
    }
    return Rebuild(edit, node, Int8Operands(edit, node), Int8Results(node));
  };
  return Rule("ConvertPlainOperator", OnUint8(is_op(names)), convert, kLossy);
}

// In int8 it does not rescale its operands.
Rule ConvertConcatenation() {
  const auto convert = [](const Match& match, Edit& edit) -> Outcome {
    const Node node = match.root();
    if (!IsUint8(node) || !std::ranges::all_of(node.operands(), IsUint8))
      return Decline("it mixes types");
    const Types types = Int8Results(node);
    Values operands = Int8Operands(edit, node);
    for (Value& operand : operands) operand = Requantize(edit, operand, types[0]);
    return Rebuild(edit, node, operands, types);
  };
  return Rule("ConvertConcatenation", OnUint8(is_op("tfl.concatenation")), convert, kLossy);
}

// TFLite Micro's int8 kernel does not rescale, so a QUANTIZE does that first.
Rule ConvertRelu6() {
  const auto convert = [](const Match& match, Edit& edit) -> Outcome {
    const Node node = match.root();
    if (!IsUint8(node.operand(0))) return Decline("it mixes types");
    Values operands = Int8Operands(edit, node);
    const Types types = Int8Results(node);
    operands[0] = Requantize(edit, operands[0], types[0]);
    return Rebuild(edit, node, operands, types);
  };
  return Rule("ConvertRelu6", OnUint8(is_op("tfl.relu6")), convert, kLossy);
}

// In int8 these have one scale and zero point for their result.
Rule ConvertFixedRangeOperator() {
  const auto convert = [](const Match& match, Edit& edit) -> Outcome {
    const Node node = match.root();
    if (!IsUint8(node)) return Rebuild(edit, node, Int8Operands(edit, node), {node.type()});
    const Quantization fixed = node.is("tfl.tanh") ? Quantization::PerTensor(1.0F / 128, 0)
                                                   : Quantization::PerTensor(1.0F / 256, -128);
    return Rebuild(edit, node, Int8Operands(edit, node),
                   {Type(DType::kInt8, node.type().shape(), fixed)});
  };
  return Rule("ConvertFixedRangeOperator",
              OnUint8(is_op({"tfl.logistic", "tfl.softmax", "tfl.tanh"})), convert, kLossy);
}

// Where an operator with weights keeps its parts.
struct Layer {
  int input = 0;
  int bias = 2;
  int channel_axis = 0;
  static constexpr int kWeights = 1;

  static Layer Of(Node node) {
    if (node.is("tfl.transpose_conv")) return {.input = 2, .bias = 3};
    return {.channel_axis = node.is("tfl.depthwise_conv_2d") ? 3 : 0};
  }
};

Outcome ConvertLayer(const Match& match, Edit& edit) {
  const Node node = match.root();
  const Layer layer = Layer::Of(node);
  const Value input = node.operand(layer.input);
  const Value weights = node.operand(Layer::kWeights);
  const Value bias = node.operand(layer.bias);
  if (!IsUint8(input) || !IsUint8(weights) || !IsUint8(node)) return Decline("it mixes types");
  if (node.attrs().Find("weights_format") != nullptr) return Decline("its weights are shuffled");
  if (weights.constant() == nullptr) return Decline("its weights are not constant");
  const int64_t channels = weights.shape()[layer.channel_axis];
  if (channels <= 0) return Decline("its weights have no channels");
  if (bias && (bias.constant() == nullptr ||
               std::ssize(bias.constant()->elements<int32_t>()) != channels)) {
    return Decline("its bias is not a constant int32 per channel");
  }

  Values operands = node.operands();
  operands[layer.input] = ToInt8(edit, input);
  auto& [constant, symmetric] =
      StateOfGraph<Converted>(edit).weights[{weights, layer.channel_axis}];
  if (!constant.is_alive()) {
    symmetric = MakeSymmetric(*weights.constant(), layer.channel_axis);
    constant = Like(edit, edit.Constant(symmetric.tensor), weights);
    ChannelCounts& counts = edit.context().state<ChannelCounts>();
    counts.exact += std::ranges::count(symmetric.factors, 1.0);
    counts.all += channels;
  }
  operands[Layer::kWeights] = constant;
  if (bias) {
    const float input_scale = input.type().quantization()->scales[0];
    operands[layer.bias] =
        Like(edit, edit.Constant(RescaleBias(*bias.constant(), input_scale, symmetric)), bias);
  }
  return Rebuild(edit, node, operands, Int8Results(node));
}

// It never takes int8, and on TFLite Micro only float32.
Outcome FeedDetectionWithFloats(const Match& match, Edit& edit) {
  const Node node = match.root();
  Values operands = node.operands();
  for (Value& operand : operands) {
    if (!IsUint8(operand)) continue;
    if (operand.constant() != nullptr) {
      GRAFT_ASSIGN_OR_RETURN(const Tensor real, eval::Dequantize(*operand.constant()));
      operand = Like(edit, edit.Constant(real), operand);
    } else {
      operand = edit.Op("tfl.dequantize", {ToInt8(edit, operand)}, {},
                        Type(DType::kFloat32, operand.shape()));
    }
  }
  return Rebuild(edit, node, operands, Int8Results(node));
}

Outcome ConvertInput(const Match& match, Edit& edit) {
  if (!edit.context().option(kConvertInputs).as_bool()) return Decline("inputs stay uint8");
  if (!IsEntryPoint(edit)) return Decline("the graph's callers fix its inputs");
  const Value old = match.root();
  const Value input = edit.ReplaceInput(old, Shifted(old.type()));
  if (const Attr* default_value = old.annotations().Find(kDefaultValue)) {
    const Attrs shifted = {{std::string(kDefaultValue), Shifted(default_value->as_tensor())}};
    edit.SetAnnotations(input, old.annotations().With(shifted));
  }
  edit.Replace(old, Requantize(edit, input, old.type()));
  return Accept(Exactness::kInterface);
}

Outcome ConvertOutputs(const Match& match, Edit& edit) {
  if (!edit.context().option(kConvertOutputs).as_bool()) return Decline("outputs stay uint8");
  if (!IsEntryPoint(edit)) return Decline("the graph's callers fix its outputs");
  for (const Value result : match.root().results()) {
    if (!IsUint8(result)) continue;
    for (const Use use : result.uses()) {
      if (!use.user) edit.SetOutput(use.index, ToInt8(edit, result));
    }
  }
  return Accept(Exactness::kInterface);
}

// quantize(quantize(x)) -> quantize(x), or x, if either only shifts
Rule CancelShifts() {
  auto x = wildcard().has_dtype({DType::kInt8, DType::kUInt8});
  auto inner = is_op("tfl.quantize")(x).has_dtype({DType::kInt8, DType::kUInt8}).shared();
  auto outer = is_op("tfl.quantize")(inner).has_dtype({DType::kInt8, DType::kUInt8});
  return Rule("CancelShifts", outer, [=](const Match& match, Edit& edit) -> Outcome {
    const Node root = match.root();
    if (!IsShift(root) && !IsShift(match[inner])) return Decline("both round");
    if (SameElements(match[x].type(), root.type()) && root.result().is_output() &&
        match[x].is_input()) {
      return Decline("an input would become an output");
    }
    return edit.Replace(root, Requantize(edit, match[x], root.type()));
  });
}

absl::Status ReportConversion(Module& module, Context& context) {
  if (const ChannelCounts& counts = context.state<ChannelCounts>(); counts.all > 0) {
    context.Warn(absl::StrCat(counts.exact, " of ", counts.all, " weight channels stayed exact"));
  }
  for (int i = 0; i < module.num_graphs(); ++i) {
    for (const Node node : module.graph(i).operators()) {
      if (!TouchesUint8(node) || node.is("tfl.quantize") || node.has(Trait::kStorage)) continue;
      context.Warn(
          absl::StrCat(node.op().name, " at ", Label(node), " has no int8 form, and stays uint8"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Rule> Uint8Lowerings() {
  const OpPattern layer =
      is_op({"tfl.conv_2d", "tfl.depthwise_conv_2d", "tfl.fully_connected", "tfl.transpose_conv"});
  const OpPattern detection = is_op("tfl.custom.TFLite_Detection_PostProcess");
  return {Rule("ConvertLayer", OnUint8(layer), ConvertLayer, kLossy),
          Rule("FeedDetectionWithFloats", OnUint8(detection), FeedDetectionWithFloats),
          ConvertConcatenation(),
          ConvertRelu6(),
          ConvertFixedRangeOperator(),
          ConvertPlainOperator()};
}

Pass ConvertUint8ToInt8() {
  std::vector<Rule> operators = Uint8Lowerings();
  operators.emplace(operators.begin(), "ConvertInput", is_var().where("uint8", IsUint8),
                    ConvertInput);
  return {
      .name = "ConvertUint8ToInt8",
      .index = 100,
      .description = "Turns a uint8 model into an int8 one",
      .stages = {{.dialect = "tflite", .rules = operators},
                 {.dialect = "tflite",
                  .rules = {Rule("ConvertOutputs", wildcard(), ConvertOutputs)}},
                 {.dialect = "tflite", .rules = {CancelShifts()}, .repeat = Repeat::kUntilStable},
                 {.dialect = "tflite", .function = ReportConversion}},
      .options = {{kConvertInputs, "Make the model's inputs int8 too", false},
                  {kConvertOutputs, "Make the model's outputs int8 too", false}},
  };
}

}  // namespace graft::patterns::tfl
