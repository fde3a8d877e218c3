#include <algorithm>
#include <array>
#include <optional>

#include "graft/tflite/targets.h"
#include "lib/tflite/targets/table.h"

namespace graft::tflite {
namespace {

// Whether the operand is a constant whose every element passes.
bool AllInts(const OpCall& call, int operand, bool (*test)(int64_t)) {
  const std::optional<Dims> ints =
      call.value(operand) ? call.value(operand)->ToDims() : std::nullopt;
  return ints && std::ranges::all_of(*ints, test);
}

constexpr Condition kAxesFromTheFront = {
    "axes that are not negative",
    [](const OpCall& call) { return AllInts(call, 1, [](int64_t axis) { return axis >= 0; }); }};

constexpr Condition kRangePerAxis = {"just one range for each axis", [](const OpCall& call) {
                                       const int rank = call.type(0).rank();
                                       return call.attr("ellipsis_mask").as_int() == 0 &&
                                              call.attr("new_axis_mask").as_int() == 0 &&
                                              !call.attr("offset").as_bool() &&
                                              (rank < 0 || call.type(1).shape()[0] == rank);
                                     }};

// These two kernels pad with a stored 0.
constexpr Condition kNoInt16ZeroPoint = {
    "a fill value, or int16 without a zero point", [](const OpCall& call) {
      return call.has_operand(2) || call.type(0).dtype() != DType::kInt16 ||
             !HasZeroPoints(call.type(0));
    }};
constexpr Condition kPadsWithZero = {"no zero point, or no padding", [](const OpCall& call) {
                                       return !HasZeroPoints(call.type(0)) ||
                                              AllInts(call, 2, [](int64_t n) { return n == 0; });
                                     }};

constexpr Condition kFewOperands = {"at most 10 operands",
                                    [](const OpCall& call) { return call.num_operands() <= 10; }};

constexpr Condition kUsualLstm = {"24 operands and the activation TANH", [](const OpCall& call) {
                                    return call.num_operands() == 24 &&
                                           call.attr("fused_activation_function").as_string() ==
                                               "TANH";
                                  }};

// Micro keeps the stored shape. That can be right where the size follows from a dynamic input's.
constexpr Condition kFixedSize = {
    "a size that does not depend on the data", [](const OpCall& call) {
      if (call.value(2) || call.results.empty() || call.results[0].shape().is_static() ||
          call.module == nullptr)
        return true;
      return !std::ranges::all_of(call.module->graph(0).inputs(), &Shape::is_static, &Value::shape);
    }};

// Micro runs only the first graph, and crashes if another signature's kernel asks for memory.
constexpr Condition kScratch = {"a place in the first signature", [](const OpCall& call) {
                                  return call.module == nullptr || call.graph == nullptr ||
                                         call.graph == &call.module->graph(0) ||
                                         !call.module->is_exported(*call.graph);
                                }};

constexpr Condition kNotFlex = {"a kernel outside TensorFlow", [](const OpCall& call) {
                                  return !call.op->name.starts_with("tfl.custom.Flex");
                                }};

// clang-format off
constexpr auto kMicroRows = std::to_array<TargetRow>({
    // Elementwise.
    {"ceil cos exp floor log neg round sin sqrt square", "f32 -> f32"},
    {"abs", "T=f32|qi8|i16 -> T", 0, "", kCentredInt16},
    {"rsqrt leaky_relu relu tanh", "T=f32|qi8|qi16 -> T", 0, "", kCentredInt16},
    {"relu6", "Q=f32|qi8|qi16 -> Q"},
    {"elu hard_swish log_softmax", "T=f32|qi8 -> T"},
    {"logistic softmax", "T=f32|qi8|qi16 -> T", 0, "", kUnitRange, kCentredInt16},
    {"softmax", "qi8 -> qi16"},
    {"l2_normalization", "T=f32|qi8 -> T", 4, "", kNoActivation},
    {"logical_not logical_and logical_or", "bool -> bool"},
    {"add sub mul", "T=f32|qi8|qi16 T -> T", 0, "", kCentredInt16},
    {"add", "i32 -> i32", 0, "", kNoActivation},
    {"sub mul div", "i32 -> i32"},
    {"div prelu", "T=f32|qi8 T -> T"},
    {"prelu", "qi16 qi8|qi16 -> qi16"},
    {"floor_div floor_mod", "f32 -> f32"},
    {"add_n", "f32 -> f32", 0, "", kScratch},
    {"squared_difference", "T=f32|i32|qi8|qi16 T -> T", 0, "", kCentredInt16},
    {"maximum minimum", "T=f32|i8|i16|i32|i64 T -> T"},
    {"equal not_equal greater greater_equal less less_equal", "T=f32|i8|i32|i64 T -> bool"},
    {"equal not_equal", "bool -> bool"},
    {"select_v2", "bool T=f32|i8|i16 T -> T"},
    // Conversions.
    {"cast", "f32|bool|i8|i16|i32|u32 -> f32|bool|i8|i16|i32|u32"},
    {"dequantize", "qi8|qu8|qi16 -> f32"},
    {"quantize", "f32|i32 -> qi8|qi16"},
    {"quantize", "qi8 -> qi8|qu8|qi16|qi32"},
    {"quantize", "qi16 -> qi8|qi16|qi32"},
    {"quantize", "qu8 -> qi8"},
    {"shape", "f32|f16|f64|bool|i8|u8|i16|u16|i32|u32|i64|u64|c64|c128 -> i32"},
    // Reductions.
    {"mean sum", "T=f32|qi8|qi16 i32 -> T", 0, "", kScratch},
    {"reduce_max reduce_min", "Q=f32|i8 i32 -> Q", 0, "", kScratch},
    {"reduce_all", "bool i32 -> bool", 0, "", kScratch},
    {"arg_max arg_min", "f32|i8 i32 -> i32"},
    {"cumsum", "T=f32|qi8 i32 -> T"},
    // Layers.
    {"conv_2d depthwise_conv_2d fully_connected", "f32 f32 f32|_ -> f32"},
    {"conv_2d depthwise_conv_2d", "qi8 ci8|ci4 i32|_ -> qi8", 0, "", kSymmetricWeights},
    {"fully_connected", "qi8 ci8|ci4 i32|_ -> qi8"},
    {"conv_2d", "qi16 ci8 i32|i64|_ -> qi16", 0, "", kCentredInt16},
    {"fully_connected", "qi16 ci8 i32|i64|_ -> qi16"},
    {"fully_connected", "qi16 qi16 i64|_ -> qi16"},
    {"depthwise_conv_2d", "qi16 ci8 i64|_ -> qi16", 0, "", kCentredInt16},
    {"transpose_conv", "i32 f32 f32 f32|_ -> f32"},
    {"transpose_conv", "i32 ci8 qi8 i32|_ -> qi8", 0, "", kSymmetricWeights, kScratch},
    {"transpose_conv", "i32 ci8 qi16 i16|i64|_ -> qi16", 0, "", kCentredInt16, kScratch},
    {"batch_matmul", "T=f32|qi8|qi16 T -> T", 5, "", kCentredInt16},
    {"average_pool_2d max_pool_2d", "Q=f32|qi8|qi16 -> Q"},
    {"l2_pool_2d", "f32 -> f32"},
    {"resize_bilinear", "T=f32|i8 i32 -> T", 0, "1", kOneResizeMode},
    {"resize_nearest_neighbor", "T=f32|i8|i16 i32 -> T", 0, "1"},
    {"svdf", "f32 f32 f32 f32|_ f32 -> f32", 0, "", kScratch},
    {"svdf", "qi8 * -> qi8", 0, "", kCentredInt16, kScratch},
    // With an input gate, and without peepholes, projection or layer normalization.
    {"unidirectional_sequence_lstm", "f32 f32 f32 * * * * * * _ _ _ * * * * _ _ * * _ -> f32", 0, "", kUsualLstm, kScratch},
    {"unidirectional_sequence_lstm", "qi8|qi16 i8 i8 * * * * * * _ _ _ * * * * _ _ * * _ -> *", 0, "", kUsualLstm, kScratch},
    // Moving data.
    {"reshape squeeze", "T=f32|f16|f64|bool|i8|u8|i16|u16|i32|u32|i64|u64 * -> T"},
    {"expand_dims", "T=f32|i8|i16 i32 -> T", 0, "1"},
    {"transpose", "T=f32|i8|i16 i32 -> T", 5, "1", kAxesFromTheFront},
    {"slice", "T=f32|bool|i8|i16|i32 i32|i64 -> T", 5, "", kFixedSize},
    {"strided_slice", "T=f32|bool|i8|i16|i32 i32 -> T", 4, "123", kRangePerAxis},
    {"broadcast_to", "T=f32|f16|f64|bool|i8|u8|i16|u16|i32|u32|i64|u64 i32|i64 -> T", 5, "1"},
    {"broadcast_args", "T=i32|i64 -> T"},
    {"concatenation", "Q=f32|bool|i8|i16|i32|i64 -> Q", 0, "", kNoActivation, kFewOperands, kCentredInt16},
    {"pack", "T=f32|i8|i16|i32|i64 -> T"},
    {"unpack", "T=f32|i8|i16|i32 -> T"},
    {"split", "i32 T=f32|i8|i16|i32 -> T", 0, "0"},
    {"split_v", "T=f32|i8|i16|i32 i32|i64 i32 -> T", 0, "2"},
    {"pad padv2", "Q=f32|i8|i16|i32 i32 Q|_ -> Q", 5, "1", kNoInt16ZeroPoint},
    {"mirror_pad", "T=f32|i8 i32|i64 -> T", 0, "", kScratch},
    {"gather gather_nd", "T=f32|i8 i32 -> T"},
    {"embedding_lookup", "i32 T=f32|i8 -> T"},
    {"embedding_lookup", "i32 qi8 -> f32"},
    {"reverse_v2", "T=f32|bool|i8|u8|i16|i32|i64 i32 -> T"},
    {"space_to_depth depth_to_space", "T=f32|i8 -> T"},
    {"batch_to_space_nd", "T=f32|i8 i32 -> T"},
    {"space_to_batch_nd", "T=f32|i8 i32 -> T", 0, "", kPadsWithZero},
    {"dynamic_update_slice", "T=f32|i8|i16|i32 T i32|i64 -> T"},
    {"fill", "i32|i64 T=f32|i8|i32 -> T", 0, "0"},
    {"zeros_like", "T=f32|i8|i32|i64 -> T"},
    // The rest.
    {"assign_variable call_once read_variable uninitialized var_handle variable"},
    {"if while", "f32|f16|f64|bool|i8|u8|i16|u16|i32|u32|i64|u64|c64|c128|resource -> *"},
    {"custom.TFLite_Detection_PostProcess", "f32 -> *"},
    {"custom.*", "", 0, "", kNotFlex},
});
// clang-format on

}  // namespace

const Target& MicroTarget() {
  // Never destroyed, since a thread may use it while the program ends.
  static const Target& kTarget = *new Target([] {
    Target target = MakeTarget("micro", kMicroRows);
    target.Refuse(
        {"tfl.custom.Convolution2DTransposeBias"});  // Only XNNPACK and MediaPipe have it.
    return target;
  }());
  return kTarget;
}

}  // namespace graft::tflite
