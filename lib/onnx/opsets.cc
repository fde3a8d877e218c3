#include "lib/onnx/opsets.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string_view>
#include <vector>

#include "graft/onnx/onnx.h"
#include "lib/onnx/keys.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

constexpr int64_t kDefaultOpset = 23;

constexpr uint32_t Versions(std::initializer_list<int> opsets) {
  uint32_t bits = 0;
  for (const int opset : opsets) bits |= 1U << static_cast<unsigned>(opset);
  return bits;
}

struct History {
  std::string_view type;
  uint32_t versions;  // A bit for each opset in which it changed.
};

constexpr auto kHistories = std::to_array<History>({
    {"Abs", Versions({1, 6, 13})},
    {"Acos", Versions({7, 22})},
    {"Acosh", Versions({9, 22})},
    {"Add", Versions({1, 6, 7, 13, 14})},
    {"AffineGrid", Versions({20})},
    {"And", Versions({1, 7})},
    {"ArgMax", Versions({1, 11, 12, 13})},
    {"ArgMin", Versions({1, 11, 12, 13})},
    {"Asin", Versions({7, 22})},
    {"Asinh", Versions({9, 22})},
    {"Atan", Versions({7, 22})},
    {"Atanh", Versions({9, 22})},
    {"Attention", Versions({23, 24, 25})},
    {"AveragePool", Versions({1, 7, 10, 11, 19, 22})},
    {"BatchNormalization", Versions({1, 6, 7, 9, 14, 15})},
    {"Bernoulli", Versions({15, 22})},
    {"BitCast", Versions({26})},
    {"BitShift", Versions({11, 28})},
    {"BitwiseAnd", Versions({18})},
    {"BitwiseNot", Versions({18})},
    {"BitwiseOr", Versions({18})},
    {"BitwiseXor", Versions({18})},
    {"BlackmanWindow", Versions({17})},
    {"Cast", Versions({1, 6, 9, 13, 19, 21, 23, 24, 25, 28})},
    {"CastLike", Versions({15, 19, 21, 23, 24, 25})},
    {"CausalConvWithState", Versions({27, 29})},
    {"Ceil", Versions({1, 6, 13})},
    {"Celu", Versions({12, 28})},
    {"CenterCropPad", Versions({18})},
    {"Clip", Versions({1, 6, 11, 12, 13})},
    {"Col2Im", Versions({18})},
    {"Compress", Versions({9, 11, 28})},
    {"Concat", Versions({1, 4, 11, 13})},
    {"ConcatFromSequence", Versions({11})},
    {"Constant", Versions({1, 9, 11, 12, 13, 19, 21, 23, 24, 25})},
    {"ConstantOfShape", Versions({9, 20, 21, 23, 24, 25})},
    {"Conv", Versions({1, 11, 22})},
    {"ConvInteger", Versions({10})},
    {"ConvTranspose", Versions({1, 11, 22})},
    {"Cos", Versions({7, 22})},
    {"Cosh", Versions({9, 22})},
    {"CumProd", Versions({26})},
    {"CumSum", Versions({11, 14})},
    {"DFT", Versions({17, 20})},
    {"DeformConv", Versions({19, 22})},
    {"DepthToSpace", Versions({1, 11, 13, 28})},
    {"DequantizeLinear", Versions({10, 13, 19, 21, 23, 24, 25, 28})},
    {"DequantizePacked", Versions({29})},
    {"Det", Versions({11, 22})},
    {"Div", Versions({1, 6, 7, 13, 14})},
    {"Dropout", Versions({1, 6, 7, 10, 12, 13, 22})},
    {"DynamicQuantizeLinear", Versions({11})},
    {"Einsum", Versions({12, 28})},
    {"Elu", Versions({1, 6, 22})},
    {"Equal", Versions({1, 7, 11, 13, 19})},
    {"Erf", Versions({9, 13})},
    {"Exp", Versions({1, 6, 13})},
    {"Expand", Versions({8, 13})},
    {"Expm1", Versions({29})},
    {"EyeLike", Versions({9, 22})},
    {"Flatten", Versions({1, 9, 11, 13, 21, 23, 24, 25})},
    {"Floor", Versions({1, 6, 13})},
    {"GRU", Versions({1, 3, 7, 14, 22})},
    {"Gather", Versions({1, 11, 13})},
    {"GatherElements", Versions({11, 13})},
    {"GatherND", Versions({11, 12, 13, 29})},
    {"GeGLU", Versions({29})},
    {"Gelu", Versions({20})},
    {"Gemm", Versions({1, 6, 7, 9, 11, 13, 29})},
    {"GlobalAveragePool", Versions({1, 22})},
    {"GlobalLpPool", Versions({1, 2, 22})},
    {"GlobalMaxPool", Versions({1, 22})},
    {"Greater", Versions({1, 7, 9, 13})},
    {"GreaterOrEqual", Versions({12, 16})},
    {"GridSample", Versions({16, 20, 22})},
    {"GroupNormalization", Versions({18, 21})},
    {"GroupedMatMul", Versions({29})},
    {"HammingWindow", Versions({17, 29})},
    {"HannWindow", Versions({17})},
    {"HardSigmoid", Versions({1, 6, 22})},
    {"HardSwish", Versions({14, 22})},
    {"Hardmax", Versions({1, 11, 13})},
    {"Identity", Versions({1, 13, 14, 16, 19, 21, 23, 24, 25})},
    {"If", Versions({1, 11, 13, 16, 19, 21, 23, 24, 25})},
    {"ImageDecoder", Versions({20})},
    {"InstanceNormalization", Versions({1, 6, 22})},
    {"IsInf", Versions({10, 20})},
    {"IsNaN", Versions({9, 13, 20})},
    {"LRN", Versions({1, 13})},
    {"LSTM", Versions({1, 7, 14, 22})},
    {"LayerNormalization", Versions({17})},
    {"LeakyRelu", Versions({1, 6, 16})},
    {"Less", Versions({1, 7, 9, 13})},
    {"LessOrEqual", Versions({12, 16})},
    {"LinearAttention", Versions({27, 29})},
    {"Log", Versions({1, 6, 13})},
    {"Log1p", Versions({29})},
    {"LogCumSumExp", Versions({29})},
    {"LogSoftmax", Versions({1, 11, 13})},
    {"Loop", Versions({1, 11, 13, 16, 19, 21, 23, 24, 25})},
    {"LpNormalization", Versions({1, 22})},
    {"LpPool", Versions({1, 2, 11, 18, 22})},
    {"MatMul", Versions({1, 9, 13})},
    {"MatMulInteger", Versions({10})},
    {"Max", Versions({1, 6, 8, 12, 13})},
    {"MaxPool", Versions({1, 8, 10, 11, 12, 22})},
    {"MaxRoiPool", Versions({1, 22})},
    {"MaxUnpool", Versions({9, 11, 22})},
    {"Mean", Versions({1, 6, 8, 13})},
    {"MeanVarianceNormalization", Versions({9, 13, 29})},
    {"MelWeightMatrix", Versions({17})},
    {"Min", Versions({1, 6, 8, 12, 13})},
    {"Mish", Versions({18, 22})},
    {"Mod", Versions({10, 13, 28})},
    {"Mul", Versions({1, 6, 7, 13, 14})},
    {"Multinomial", Versions({7, 22})},
    {"Neg", Versions({1, 6, 13})},
    {"NegativeLogLikelihoodLoss", Versions({12, 13, 22})},
    {"NonMaxSuppression", Versions({10, 11})},
    {"NonZero", Versions({9, 13})},
    {"Not", Versions({1})},
    {"OneHot", Versions({9, 11, 28})},
    {"Optional", Versions({15, 28})},
    {"OptionalGetElement", Versions({15, 18, 28})},
    {"OptionalHasElement", Versions({15, 18, 28})},
    {"Or", Versions({1, 7})},
    {"PRelu", Versions({1, 6, 7, 9, 16})},
    {"Pack", Versions({29})},
    {"Pad", Versions({1, 2, 11, 13, 18, 19, 21, 23, 24, 25})},
    {"Pow", Versions({1, 7, 12, 13, 15})},
    {"QLinearConv", Versions({10})},
    {"QLinearMatMul", Versions({10, 21})},
    {"QuantizeLinear", Versions({10, 13, 19, 21, 23, 24, 25, 28})},
    {"RMSNormalization", Versions({23})},
    {"RNN", Versions({1, 7, 14, 22})},
    {"RandomNormal", Versions({1, 22})},
    {"RandomNormalLike", Versions({1, 22})},
    {"RandomUniform", Versions({1, 22})},
    {"RandomUniformLike", Versions({1, 22})},
    {"Range", Versions({11, 27})},
    {"Reciprocal", Versions({1, 6, 13})},
    {"ReduceL1", Versions({1, 11, 13, 18})},
    {"ReduceL2", Versions({1, 11, 13, 18})},
    {"ReduceLogSum", Versions({1, 11, 13, 18, 28})},
    {"ReduceLogSumExp", Versions({1, 11, 13, 18, 28})},
    {"ReduceMax", Versions({1, 11, 12, 13, 18, 20})},
    {"ReduceMean", Versions({1, 11, 13, 18})},
    {"ReduceMin", Versions({1, 11, 12, 13, 18, 20})},
    {"ReduceProd", Versions({1, 11, 13, 18})},
    {"ReduceSum", Versions({1, 11, 13})},
    {"ReduceSumSquare", Versions({1, 11, 13, 18})},
    {"RegexFullMatch", Versions({20})},
    {"Relu", Versions({1, 6, 13, 14})},
    {"Reshape", Versions({1, 5, 13, 14, 19, 21, 23, 24, 25})},
    {"Resize", Versions({10, 11, 13, 18, 19})},
    {"ReverseSequence", Versions({10, 28})},
    {"RoiAlign", Versions({10, 16, 22})},
    {"RotaryEmbedding", Versions({23})},
    {"Round", Versions({11, 22})},
    {"STFT", Versions({17})},
    {"Scan", Versions({8, 9, 11, 16, 19, 21, 23, 24, 25})},
    {"Scatter", Versions({9, 11})},
    {"ScatterElements", Versions({11, 13, 16, 18, 29})},
    {"ScatterND", Versions({11, 13, 16, 18, 29})},
    {"Selu", Versions({1, 6, 22})},
    {"SequenceAt", Versions({11})},
    {"SequenceConstruct", Versions({11})},
    {"SequenceEmpty", Versions({11})},
    {"SequenceErase", Versions({11})},
    {"SequenceInsert", Versions({11})},
    {"SequenceLength", Versions({11})},
    {"SequenceMap", Versions({17})},
    {"Shape", Versions({1, 13, 15, 19, 21, 23, 24, 25})},
    {"Shrink", Versions({9})},
    {"Sigmoid", Versions({1, 6, 13})},
    {"Sign", Versions({9, 13})},
    {"Sin", Versions({7, 22})},
    {"Sinh", Versions({9, 22})},
    {"Size", Versions({1, 13, 19, 21, 23, 24, 25})},
    {"Slice", Versions({1, 10, 11, 13})},
    {"Softmax", Versions({1, 11, 13})},
    {"SoftmaxCrossEntropyLoss", Versions({12, 13})},
    {"Softplus", Versions({1, 22})},
    {"Softsign", Versions({1, 22})},
    {"SpaceToDepth", Versions({1, 13, 28})},
    {"Split", Versions({1, 2, 11, 13, 18})},
    {"SplitToSequence", Versions({11, 24})},
    {"Sqrt", Versions({1, 6, 13})},
    {"Squeeze", Versions({1, 11, 13, 21, 23, 24, 25})},
    {"StringConcat", Versions({20})},
    {"StringNormalizer", Versions({10})},
    {"StringSplit", Versions({20})},
    {"Sub", Versions({1, 6, 7, 13, 14})},
    {"Sum", Versions({1, 6, 8, 13})},
    {"SwiGLU", Versions({28})},
    {"Swish", Versions({24})},
    {"Tan", Versions({7, 22})},
    {"Tanh", Versions({1, 6, 13})},
    {"TensorScatter", Versions({24})},
    {"TfIdfVectorizer", Versions({9})},
    {"ThresholdedRelu", Versions({10, 22})},
    {"Tile", Versions({1, 6, 13})},
    {"TopK", Versions({1, 10, 11, 24})},
    {"Transpose", Versions({1, 13, 21, 23, 24, 25})},
    {"Trilu", Versions({14})},
    {"Unique", Versions({11, 28})},
    {"Unpack", Versions({29})},
    {"Unsqueeze", Versions({1, 11, 13, 21, 23, 24, 25})},
    {"Upsample", Versions({1, 7, 9, 10})},
    {"Where", Versions({9, 16})},
    {"Xor", Versions({1, 7})},
});
static_assert(std::ranges::is_sorted(kHistories, {}, &History::type));

constexpr auto kMoves = std::to_array<Move>({
    {"Clip", "min", 1, 11},
    {"Clip", "max", 2, 11},
    {"Dropout", "ratio", 1, 12},
    {"Pad", "pads", 1, 11},
    {"Pad", "value", 2, 11},
    {"ReduceL1", "axes", 1, 18},
    {"ReduceL2", "axes", 1, 18},
    {"ReduceLogSum", "axes", 1, 18},
    {"ReduceLogSumExp", "axes", 1, 18},
    {"ReduceMax", "axes", 1, 18},
    {"ReduceMean", "axes", 1, 18},
    {"ReduceMin", "axes", 1, 18},
    {"ReduceProd", "axes", 1, 18},
    {"ReduceSum", "axes", 1, 13},
    {"ReduceSumSquare", "axes", 1, 18},
    {"Slice", "starts", 1, 10},
    {"Slice", "ends", 2, 10},
    {"Slice", "axes", 3, 10},
    {"Slice", "steps", 4, 10},
    {"Split", "split", 1, 13},
    {"Squeeze", "axes", 1, 13},
    {"TopK", "k", 1, 10},
    {"Unsqueeze", "axes", 1, 13},
    {"Upsample", "scales", 1, 9},
});
static_assert(std::ranges::is_sorted(kMoves, {}, &Move::type));

uint32_t VersionsOf(std::string_view type) {
  const auto* found = std::ranges::lower_bound(kHistories, type, {}, &History::type);
  return found != kHistories.end() && found->type == type ? found->versions : 0;
}

}  // namespace

int64_t OpsetOf(const Module* module) {
  const Attr* opset = module != nullptr ? module->attrs().Find(key::kOpset) : nullptr;
  return opset != nullptr ? opset->as_int() : kDefaultOpset;
}

int64_t OpsetOf(const Graph& graph) { return OpsetOf(graph.module()); }

std::vector<std::string_view> StandardOperators() {
  std::vector<std::string_view> types(kHistories.size());
  std::ranges::transform(kHistories, types.begin(), &History::type);
  return types;
}

bool IsStandard(std::string_view type) { return VersionsOf(type) != 0; }

int64_t VersionOf(std::string_view type, int64_t opset) {
  if (opset < 1 || opset > kLastOpset) return 0;
  const uint32_t so_far = (2U << static_cast<unsigned>(std::max(opset, kFirstOpset))) - 1;
  const auto version = static_cast<int64_t>(std::bit_width(VersionsOf(type) & so_far)) - 1;
  return version > 0 && version <= opset ? version : 0;
}

const Move* FindMove(std::string_view type, std::string_view attr) {
  const auto moves = std::ranges::equal_range(kMoves, type, {}, &Move::type);
  const auto* found = std::ranges::find(moves, attr, &Move::attr);
  return found != moves.end() ? found : nullptr;
}

absl::Status CheckAgainstOpset(const OpCall& call) {
  const std::string_view type = std::string_view(call.op->name).substr(kPrefix.size());
  const int64_t opset = OpsetOf(call.module);
  if (VersionOf(type, opset) == 0) return Invalid("opset ", opset, " lacks it");
  for (const Move& move : std::ranges::equal_range(kMoves, type, {}, &Move::type)) {
    const bool is_operand = opset >= move.since;
    if (is_operand ? !call.attr(move.attr).is_none() : call.has_operand(move.operand)) {
      return Invalid("in opset ", opset, ", its ", move.attr, " must be ",
                     is_operand ? Cat("operand ", move.operand) : "an attribute");
    }
  }
  return absl::OkStatus();
}

}  // namespace graft::onnx
