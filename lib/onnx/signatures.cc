#include "lib/onnx/signatures.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "graft/ir/status.h"
#include "lib/onnx/keys.h"
#include "lib/onnx/opsets.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

enum class Form : uint8_t {
  kFloat,
  kInt,
  kString,
  kTensor,
  kGraph,
  kFloats,
  kInts,
  kStrings,
  kOther
};
constexpr std::array kFormNames = {"a number",           "an integer",        "a string",
                                   "a tensor",           "a graph",           "a list of numbers",
                                   "a list of integers", "a list of strings", "a message"};

struct Parameter {
  std::string_view name;
  Form form;
  // The operators that take it. "Type@14" does from that opset on.
  std::string_view types;
};

namespace by_name {
using enum Form;
constexpr auto kParameters = std::to_array<Parameter>({
    {"activation", kString, "CausalConvWithState"},
    {"activation_alpha", kFloats, "GRU LSTM RNN"},
    {"activation_beta", kFloats, "GRU LSTM RNN"},
    {"activations", kStrings, "GRU LSTM RNN"},
    {"align_corners", kInt, "AffineGrid GridSample"},
    {"allowzero", kInt, "Reshape@14"},
    {"alpha", kFloat,
     "Celu Elu Gemm HammingWindow@29 HardSigmoid LRN LeakyRelu Selu SwiGLU Swish "
     "ThresholdedRelu"},
    {"antialias", kInt, "Resize@18"},
    {"approximate", kString, "GeGLU Gelu"},
    {"auto_pad", kString, "AveragePool Conv ConvInteger ConvTranspose LpPool MaxPool QLinearConv"},
    {"axes", kInts,
     "CenterCropPad MeanVarianceNormalization ReduceL1 ReduceL2 ReduceLogSum "
     "ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare "
     "Resize@18 Slice Squeeze Unsqueeze"},
    {"axis", kInt,
     "ArgMax ArgMin Compress Concat ConcatFromSequence DFT DequantizeLinear@13 Flatten "
     "Gather GatherElements Hardmax LayerNormalization LogCumSumExp LogSoftmax "
     "LpNormalization OneHot Pack QuantizeLinear@13 RMSNormalization Scatter "
     "ScatterElements Softmax Split SplitToSequence TensorScatter TopK Unique Unpack"},
    {"batch_axis", kInt, "ReverseSequence"},
    {"batch_dims", kInt, "GatherND@12"},
    {"beta", kFloat, "Gemm HammingWindow@29 HardSigmoid LRN"},
    {"bias", kFloat, "LRN Shrink"},
    {"bits", kInt, "Pack Unpack"},
    {"block_size", kInt, "DequantizeLinear@21 QuantizeLinear@21"},
    {"blocksize", kInt, "DepthToSpace SpaceToDepth"},
    {"body", kGraph, "Loop Scan SequenceMap"},
    {"case_change_action", kString, "StringNormalizer"},
    {"ceil_mode", kInt, "AveragePool@10 LpPool@18 MaxPool@10"},
    {"center_point_box", kInt, "NonMaxSuppression"},
    {"chunk_size", kInt, "LinearAttention"},
    {"clip", kFloat, "GRU LSTM RNN"},
    {"coordinate_transformation_mode", kString, "Resize@11 RoiAlign@16"},
    {"count_include_pad", kInt, "AveragePool"},
    {"cubic_coeff_a", kFloat, "Resize@11"},
    {"delimiter", kString, "StringSplit"},
    {"detect_negative", kInt, "IsInf"},
    {"detect_positive", kInt, "IsInf"},
    {"dilation", kInt, "CausalConvWithState@29"},
    {"dilations", kInts,
     "AveragePool@19 Col2Im Conv ConvInteger ConvTranspose DeformConv LpPool@18 MaxPool@10 "
     "QLinearConv"},
    {"direction", kString, "BitShift GRU LSTM RNN"},
    {"directions", kInts, "Scan"},
    {"dtype", kInt,
     "Bernoulli EyeLike Multinomial RandomNormal RandomNormalLike RandomUniform "
     "RandomUniformLike SequenceEmpty"},
    {"else_branch", kGraph, "If"},
    {"end", kInt, "Shape@15"},
    {"ends", kInts, "Slice"},
    {"epsilon", kFloat,
     "BatchNormalization GroupNormalization InstanceNormalization LayerNormalization "
     "MeanVarianceNormalization@29 RMSNormalization"},
    {"equation", kString, "Einsum"},
    {"exclude_outside", kInt, "Resize@11"},
    {"exclusive", kInt, "CumProd CumSum"},
    {"extrapolation_value", kFloat, "Resize@11"},
    {"fmod", kInt, "Mod"},
    {"format", kString, "DequantizePacked"},
    {"gamma", kFloat, "Selu"},
    {"group", kInt, "Conv ConvInteger ConvTranspose DeformConv QLinearConv"},
    {"group_size", kInt, "Pack Unpack"},
    {"hidden_size", kInt, "GRU LSTM RNN"},
    {"high", kFloat, "RandomUniform RandomUniformLike"},
    {"ignore_index", kInt, "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss"},
    {"input_forget", kInt, "LSTM"},
    {"interleaved", kInt, "RotaryEmbedding"},
    {"inverse", kInt, "DFT"},
    {"is_case_sensitive", kInt, "StringNormalizer"},
    {"is_causal", kInt, "Attention"},
    {"k", kInt, "EyeLike TopK"},
    {"keep_aspect_ratio_policy", kString, "Resize@18"},
    {"keepdims", kInt,
     "ArgMax ArgMin ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean "
     "ReduceMin ReduceProd ReduceSum ReduceSumSquare SplitToSequence"},
    {"kernel_shape", kInts,
     "AveragePool Conv ConvInteger ConvTranspose DeformConv LpPool MaxPool MaxUnpool "
     "QLinearConv"},
    {"kv_num_heads", kInt, "Attention LinearAttention"},
    {"lambd", kFloat, "Shrink"},
    {"largest", kInt, "TopK@11"},
    {"layout", kInt, "GRU@14 LSTM@14 RNN@14"},
    {"left_window_size", kInt, "Attention@25"},
    {"linear_before_reset", kInt, "GRU"},
    {"locale", kString, "StringNormalizer"},
    {"low", kFloat, "RandomUniform RandomUniformLike"},
    {"max", kFloat, "Clip"},
    {"max_gram_length", kInt, "TfIdfVectorizer"},
    {"max_skip_count", kInt, "TfIdfVectorizer"},
    {"maxsplit", kInt, "StringSplit"},
    {"mean", kFloat, "RandomNormal RandomNormalLike"},
    {"min", kFloat, "Clip"},
    {"min_gram_length", kInt, "TfIdfVectorizer"},
    {"mode", kString,
     "DepthToSpace@11 GridSample Pad Resize RoiAlign SpaceToDepth@28 TensorScatter "
     "TfIdfVectorizer Upsample"},
    {"momentum", kFloat, "BatchNormalization"},
    {"nearest_mode", kString, "Resize@11"},
    {"new_axis", kInt, "ConcatFromSequence"},
    {"ngram_counts", kInts, "TfIdfVectorizer"},
    {"ngram_indexes", kInts, "TfIdfVectorizer"},
    {"noop_with_empty_axes", kInt,
     "ReduceL1@18 ReduceL2@18 ReduceLogSum@18 ReduceLogSumExp@18 ReduceMax@18 ReduceMean@18"
     " ReduceMin@18 ReduceProd@18 ReduceSum@13 ReduceSumSquare@18"},
    {"num_groups", kInt, "GroupNormalization"},
    {"num_heads", kInt, "RotaryEmbedding"},
    {"num_outputs", kInt, "Split@18"},
    {"num_scan_inputs", kInt, "Scan"},
    {"offset_group", kInt, "DeformConv"},
    {"onesided", kInt, "DFT STFT"},
    {"output_datatype", kInt, "BlackmanWindow HammingWindow HannWindow MelWeightMatrix"},
    {"output_dtype", kInt, "DequantizeLinear@23 DequantizePacked QuantizeLinear@21"},
    {"output_height", kInt, "RoiAlign"},
    {"output_padding", kInts, "ConvTranspose"},
    {"output_shape", kInts, "ConvTranspose"},
    {"output_type", kInt, "Pack"},
    {"output_width", kInt, "RoiAlign"},
    {"p", kInt, "GlobalLpPool LpNormalization LpPool"},
    {"padding_mode", kString, "GridSample"},
    {"pads", kInts,
     "AveragePool Col2Im Conv ConvInteger ConvTranspose DeformConv LpPool MaxPool MaxUnpool"
     " Pad QLinearConv"},
    {"pattern", kString, "RegexFullMatch"},
    {"periodic", kInt, "BlackmanWindow HammingWindow HannWindow"},
    {"perm", kInts, "Transpose"},
    {"pixel_format", kString, "ImageDecoder"},
    {"pool_int64s", kInts, "TfIdfVectorizer"},
    {"pool_strings", kStrings, "TfIdfVectorizer"},
    {"pooled_shape", kInts, "MaxRoiPool"},
    {"precision", kInt, "QuantizeLinear@23"},
    {"q_num_heads", kInt, "Attention LinearAttention"},
    {"qk_matmul_output_mode", kInt, "Attention"},
    {"radix", kInt, "Pack Unpack"},
    {"ratio", kFloat, "Dropout"},
    {"reduction", kString,
     "NegativeLogLikelihoodLoss ScatterElements@16 ScatterND@16 SoftmaxCrossEntropyLoss"},
    {"reverse", kInt, "CumProd CumSum"},
    {"right_window_size", kInt, "Attention@25"},
    {"rotary_embedding_dim", kInt, "RotaryEmbedding"},
    {"round_mode", kString, "Cast@24 CastLike@24"},
    {"sample_size", kInt, "Multinomial"},
    {"sampling_ratio", kInt, "RoiAlign"},
    {"saturate", kInt, "Cast@19 CastLike@19 QuantizeLinear@19"},
    {"scale", kFloat, "Attention LinearAttention RandomNormal RandomNormalLike"},
    {"scales", kFloats, "Upsample"},
    {"scan_input_axes", kInts, "Scan@9"},
    {"scan_input_directions", kInts, "Scan@9"},
    {"scan_output_axes", kInts, "Scan@9"},
    {"scan_output_directions", kInts, "Scan@9"},
    {"seed", kFloat,
     "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike"},
    {"seed", kInt, "Dropout@12"},
    {"select_last_index", kInt, "ArgMax@12 ArgMin@12"},
    {"shape", kInts, "DequantizePacked RandomNormal RandomUniform"},
    {"size", kInt, "LRN"},
    {"softcap", kFloat, "Attention"},
    {"softmax_precision", kInt, "Attention"},
    {"sorted", kInt, "TopK@11 Unique"},
    {"spatial", kInt, "BatchNormalization"},
    {"spatial_scale", kFloat, "MaxRoiPool RoiAlign"},
    {"split", kInts, "Split"},
    {"start", kInt, "Shape@15"},
    {"starts", kInts, "Slice"},
    {"stash_type", kInt, "GroupNormalization@21 LayerNormalization RMSNormalization Range@27"},
    {"stopwords", kStrings, "StringNormalizer"},
    {"storage_order", kInt, "MaxPool@8"},
    {"strides", kInts,
     "AveragePool Col2Im Conv ConvInteger ConvTranspose DeformConv LpPool MaxPool MaxUnpool"
     " QLinearConv"},
    {"then_branch", kGraph, "If"},
    {"time_axis", kInt, "ReverseSequence"},
    {"to", kInt, "BitCast Cast"},
    {"training_mode", kInt, "BatchNormalization@14"},
    {"transA", kInt, "Gemm"},
    {"transB", kInt, "Gemm GroupedMatMul"},
    {"type", kOther, "Optional"},
    {"update_rule", kString, "LinearAttention"},
    {"upper", kInt, "Trilu"},
    {"v_num_heads", kInt, "LinearAttention@29"},
    {"value", kFloat, "Pad"},
    {"value", kTensor, "ConstantOfShape"},
    {"weights", kFloats, "TfIdfVectorizer"},
});
}  // namespace by_name
using by_name::kParameters;
static_assert(std::ranges::is_sorted(kParameters, {}, &Parameter::name));

using Needs = std::pair<std::string_view, std::string_view>;  // A type and an attribute.
constexpr auto kRequired = std::to_array<Needs>({
    {"AveragePool", "kernel_shape"},
    {"BitCast", "to"},
    {"BitShift", "direction"},
    {"Cast", "to"},
    {"Concat", "axis"},
    {"ConcatFromSequence", "axis"},
    {"DepthToSpace", "blocksize"},
    {"DequantizePacked", "format"},
    {"DequantizePacked", "shape"},
    {"Einsum", "equation"},
    {"GroupNormalization", "num_groups"},
    {"If", "else_branch"},
    {"If", "then_branch"},
    {"LRN", "size"},
    {"LinearAttention", "kv_num_heads"},
    {"LinearAttention", "q_num_heads"},
    {"Loop", "body"},
    {"LpPool", "kernel_shape"},
    {"MaxPool", "kernel_shape"},
    {"MaxRoiPool", "pooled_shape"},
    {"MaxUnpool", "kernel_shape"},
    {"RandomNormal", "shape"},
    {"RandomUniform", "shape"},
    {"Scan", "body"},
    {"Scan", "num_scan_inputs"},
    {"SequenceMap", "body"},
    {"SpaceToDepth", "blocksize"},
    {"TfIdfVectorizer", "max_gram_length"},
    {"TfIdfVectorizer", "max_skip_count"},
    {"TfIdfVectorizer", "min_gram_length"},
    {"TfIdfVectorizer", "mode"},
    {"TfIdfVectorizer", "ngram_counts"},
    {"TfIdfVectorizer", "ngram_indexes"},
});
static_assert(std::ranges::is_sorted(kRequired));

// Null unless the operator takes the attribute in that opset.
const Parameter* FindParameter(std::string_view type, std::string_view name, int64_t opset) {
  for (const Parameter& each : std::ranges::equal_range(kParameters, name, {}, &Parameter::name)) {
    for (const absl::string_view entry : absl::StrSplit(ToAbsl(each.types), ' ')) {
      const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(entry, '@');
      int64_t since = 0;
      if (ToStd(parts.first) == type && (!absl::SimpleAtoi(parts.second, &since) || since <= opset))
        return &each;
    }
  }
  return nullptr;
}

bool HasForm(const Attr& value, Form form) {
  const auto is = [](const Attr& item, Form wanted) {
    const Attr::Kind kind = item.kind();
    if (kind == Attr::Kind::kInt || kind == Attr::Kind::kBool)
      return wanted == Form::kInt || wanted == Form::kFloat;
    return (kind == Attr::Kind::kFloat && wanted == Form::kFloat) ||
           (kind == Attr::Kind::kString && wanted == Form::kString) ||
           (kind == Attr::Kind::kTensor && wanted == Form::kTensor) ||
           (kind == Attr::Kind::kGraph && wanted == Form::kGraph);
  };
  if (value.kind() != Attr::Kind::kInts && value.kind() != Attr::Kind::kList)
    return is(value, form);
  const Form item = form == Form::kFloats ? Form::kFloat
                    : form == Form::kInts ? Form::kInt
                                          : Form::kString;
  return form >= Form::kFloats &&
         std::ranges::all_of(value.as_list(), [&](const Attr& x) { return is(x, item); });
}

// Runtimes pass over a name that starts with two underscores.
bool IsFree(std::string_view name) {
  return name.starts_with(key::kOwnPrefix) || name.starts_with("__");
}

absl::Status CheckAttributes(const OpCall& call, std::string_view type) {
  const int64_t opset = OpsetOf(call.module);
  for (const auto& [name, value] : *call.attrs) {
    if (IsFree(name) || value.is_none()) continue;
    const Parameter* parameter = FindParameter(type, name, opset);
    if (parameter == nullptr) return Invalid("in opset ", opset, " it has no attribute ", name);
    if (!HasForm(value, parameter->form))
      return Invalid("its ", name, " must be ", kFormNames[static_cast<size_t>(parameter->form)]);
  }
  return absl::OkStatus();
}

}  // namespace

bool IsAttrName(std::string_view name) {
  return std::ranges::binary_search(kParameters, name, {}, &Parameter::name) || IsFree(name);
}

bool HoldsFloats(std::string_view op, std::string_view attr) {
  const Parameter* parameter = FindParameter(op.substr(kPrefix.size()), attr, kLastOpset);
  return parameter != nullptr &&
         (parameter->form == Form::kFloat || parameter->form == Form::kFloats);
}

absl::Status CheckSignature(const OpCall& call) {
  GRAFT_RETURN_IF_ERROR(CheckAgainstOpset(call));
  const std::string_view type = std::string_view(call.op->name).substr(kPrefix.size());
  if (call.attrs != nullptr) GRAFT_RETURN_IF_ERROR(CheckAttributes(call, type));
  for (const Needs& needs : std::ranges::equal_range(kRequired, type, {}, &Needs::first)) {
    if (call.attr(needs.second).is_none()) return Invalid("it needs the attribute ", needs.second);
  }
  const bool takes_sizes = type == "Reshape" || type == "Expand" || type == "Tile" ||
                           FindMove(type, "pads") != nullptr ||
                           FindMove(type, "split") != nullptr ||
                           (FindMove(type, "axes") != nullptr && type != "Slice");
  if (takes_sizes && call.has_operand(1) && call.type(1).dtype() == DType::kInt32)
    return Invalid("its operand 1 must be of int64");
  return absl::OkStatus();
}

}  // namespace graft::onnx
