#include <array>

#include "graft/tflite/targets.h"
#include "lib/tflite/targets/table.h"

namespace graft::tflite {
namespace {

// clang-format off
constexpr auto kLiteRtRows = std::to_array<TargetRow>({
    // Elementwise.
    {"abs", "T=f32|i16|i32|qi8 -> T", 0, "", kCentredInt16},
    {"ceil square", "f32 -> f32"},
    {"cos floor round sin", "T=f32|f16 -> T"},
    {"neg", "T=f32|f16|i8|i16|i32|i64 -> T"},
    {"sign", "T=f32|f64|i32 -> T"},
    {"exp log rsqrt sqrt", "T=f32|qi8|qi16 -> T", 0, "", kCentredInt16},
    {"elu", "T=f32|qi8 -> T"},
    {"hard_swish relu_0_to_1 relu_n1_to_1", "T=f32|qi8|qu8 -> T"},
    {"leaky_relu relu relu6", "T=f32|qi8|qu8|qi16 -> T", 0, "", kCentredInt16},
    {"gelu", "T=f32|f16|qi8|qu8|qi16 -> T"},
    {"tanh", "T=f32|f16|qi8|qu8|qi16 -> T", 0, "", kCentredInt16},
    {"logistic softmax", "T=f32|f16|qi8|qu8|qi16 -> T", 0, "", kUnitRange, kCentredInt16},
    {"softmax", "qi8|qu8 -> qi16"},
    {"log_softmax", "T=f32|qi8|qu8 -> T"},
    {"l2_normalization", "T=f32|qi8|qu8 -> T", 4, "", kNoActivation},
    {"logical_not logical_and logical_or", "bool -> bool"},
    {"add", "T=f32|f16|i16|i32|i64|qi8|qu8 T -> T", 0, "", kCentredInt16},
    {"mul", "T=f32|f16|c64|i16|i32|i64|u32|qi8|qu8 T -> T", 0, "", kCentredInt16},
    {"sub", "T=f32|i32|i64|qi8|qu8|qi16 T -> T", 0, "", kCentredInt16},
    {"div", "T=f32|i32|qi8|qu8|qi16 T -> T"},
    {"floor_div", "T=f32|i8|i16|i32 T -> T"},
    {"floor_mod", "T=f32|i8|i16|i32|i64 T -> T"},
    {"pow add_n", "T=f32|i32 T -> T"},
    {"atan2", "T=f32|f16|bf16|f64 T -> T"},
    {"squared_difference", "T=f32|i32|qi8 T -> T"},
    {"maximum minimum", "T=f32|f16|bf16|i8|u8|i16|i32|i64 T -> T"},
    {"prelu", "T=f32|qi8|qu8 T -> T"},
    {"prelu", "qi16 qi8|qi16 -> qi16"},
    {"bitwise_xor right_shift", "T=i8|u8|i16|u16|i32|u32 T -> T"},
    {"equal not_equal greater greater_equal less less_equal", "T=f32|f16|bf16|i8|u8|i16|i32|i64 T -> bool"},
    {"equal not_equal", "T=bool|string T -> bool"},
    {"select select_v2", "bool T=* T -> T"},
    // Conversions.
    {"cast bitcast rank shape"},
    {"dequantize", "f16|f8e4m3|f8e5m2|ci2|ci4|cu4|ci8|cu8|qi16 -> f32", 0, "", kCentredInt16},
    {"quantize", "f32|f16 -> ci4|cu4|ci8|cu8|ci16"},
    {"quantize", "qi8|qu8 -> qi8|qu8"},
    {"quantize", "qu8 -> qi16"},
    {"quantize", "qi16 -> qi8|qi16|qi32", 0, "", kCentredInt16},
    {"quantize", "i32 -> qi8|qi16"},
    {"fake_quant local_response_normalization l2_pool_2d", "f32 -> f32"},
    {"bucketize", "f32|f64|i32|i64 -> i32"},
    {"complex_abs imag real", "c64|c128 -> f32|f64"},
    // Reductions.
    {"mean sum reduce_prod", "T=f32|i32|i64|qi8|qi16 i32 -> T", 0, "", kCentredInt16},
    {"mean sum", "qu8 i32 -> qu8"},
    {"reduce_max reduce_min", "Q=f32|i8|u8|i16|i32|i64 i32 -> Q", 0, "", kCentredInt16},
    {"reduce_all reduce_any", "bool i32 -> bool"},
    {"arg_max arg_min", "f32|bool|i8|u8|i32 i32|i64 -> i32|i64"},
    {"cumsum", "T=f32|i32|i64 i32 -> T"},
    {"topk_v2", "f32|i8|u8|i16|i32|i64 i16|i32 -> *"},
    {"unique", "f32|i8|u8|i16|i32|i64 -> *"},
    {"segment_sum unsorted_segment_max unsorted_segment_min unsorted_segment_prod unsorted_segment_sum",
     "T=f32|i32 i32 -> T"},
    // Layers.
    {"conv_2d depthwise_conv_2d", "f32 f32|ci8|ci4 f32 -> f32"},
    {"fully_connected", "f32 f32|f16|i8|i4|i2|qu8 f32|_ -> f32"},
    {"conv_2d depthwise_conv_2d", "qi8 ci8|ci4 i32 -> qi8", 0, "", kSymmetricWeights},
    {"fully_connected", "qi8 ci8|ci4|ci2 i32|_ -> qi8|qi16"},
    {"conv_2d depthwise_conv_2d", "qu8 qu8 i32 -> qu8"},
    {"fully_connected", "qu8 qu8 i32|_ -> qu8|qi16"},
    {"conv_2d", "qi16 ci8|ci4 i32|i64 -> qi16", 0, "", kCentredInt16},
    {"depthwise_conv_2d", "qi16 ci8 i64 -> qi16", 0, "", kCentredInt16},
    {"fully_connected", "qi16 ci8|ci4|ci16 i32|i64|_ -> qi16", 0, "", kCentredInt16},
    {"transpose_conv", "i32 f32|ci8 f32 f32|_ -> f32"},
    {"transpose_conv", "i32 ci8 qi8 i32|_ -> qi8", 0, "", kSymmetricWeights},
    {"transpose_conv", "i32 qu8 qu8 i32|_ -> qu8"},
    {"transpose_conv", "i32 ci8 qi16 i32|i64|_ -> qi16", 0, "", kCentredInt16},
    {"conv_3d", "f32 f32 f32|_ -> f32"},
    {"conv_3d_transpose", "i32 f32 f32 f32|_ -> f32"},
    {"batch_matmul", "T=f32|qi8|qi16 T -> T", 5, "", kCentredInt16},
    {"batch_matmul", "f32 ci8 -> f32", 5},
    {"batch_matmul", "qi8 qi8 -> i32", 5},
    {"average_pool_2d max_pool_2d", "T=f32|qi8|qu8|qi16 -> T"},
    {"resize_bilinear", "T=f32|i8|u8|i16 i32 -> T", 0, "", kOneResizeMode},
    {"resize_nearest_neighbor", "T=f32|f16|bool|i8|u8|i16|i32|u32 i32 -> T"},
    // Moving data.
    {"reshape squeeze slice strided_slice transpose tile broadcast_to dilate", "T=* * -> T"},
    {"expand_dims", "T=* * -> T", 0, "", kCentredInt16},
    {"dynamic_update_slice", "T=* T i32|i64 -> T"},
    {"mirror_pad space_to_batch_nd batch_to_space_nd", "Q=* i32|i64 -> Q", 0, "", kCentredInt16},
    {"fill", "i32|i64 Q=* -> Q", 0, "", kCentredInt16},
    {"concatenation", "Q=f32|f16|bf16|f8e4m3|f8e5m2|bool|i4|i8|i16|i32|i64|u32 -> Q", 0, "",
     kNoActivation, kCentredInt16},
    {"concatenation", "u8 -> u8", 0, "", kNoActivation},
    {"pack", "Q=f32|f8e4m3|f8e5m2|i8|u8|i16|i32|i64|u32 -> Q"},
    {"unpack", "Q=f32|f16|bf16|f8e4m3|f8e5m2|bool|i8|u8|i16|i32 -> Q"},
    {"split", "i32 T=f32|f8e4m3|f8e5m2|i8|u8|i16|i32|i64 -> T"},
    {"split_v", "T=f32|f8e4m3|f8e5m2|i8|u8|i16|i32|i64 i32|i64 i32 -> T"},
    {"pad padv2", "Q=f32|f16|bf16|f8e4m3|f8e5m2|bool|i8|u8|i16|i32|i64 i32|i64 Q|_ -> Q"},
    {"gather gather_nd", "T=f32|f16|bf16|f8e4m3|f8e5m2|bool|string|i4|i8|u8|i16|i32|i64 i16|i32|i64 -> T"},
    {"reverse_v2", "T=f32|f16|bf16|f8e4m3|f8e5m2|bool|i8|u8|i16|i32|i64 i32 -> T"},
    {"reverse_sequence", "T=f32|u8|i16|i32|i64 i32|i64 -> T"},
    {"space_to_depth depth_to_space", "T=f32|i8|u8|i32|i64 -> T"},
    {"matrix_diag matrix_set_diag", "T=f32|i8|u8|i16|i32|i64 -> T"},
    {"scatter_nd", "i32 T=f32|bool|i8|u8|i32|i64 i32 -> T"},
    {"sparse_to_dense", "i32|i64 i32|i64 T=f32|i8|u8|i32|i64 T -> T"},
    {"one_hot", "i32|i64 i32 T=f32|bool|i8|u8|i32|i64 T -> T"},
    {"range", "T=f32|i32|i64 -> T"},
    {"zeros_like", "T=f32|i32|i64 -> T"},
    {"broadcast_args", "T=i32|i64 -> T"},
    {"where", "f32|bool|i8|u8|i32|i64|u32 -> i64"},
    // No rule makes these or changes their types, so they are only named.
    {"assign_variable bidirectional_sequence_lstm bidirectional_sequence_rnn call_once densify "
     "embedding_lookup embedding_lookup_sparse hashtable hashtable_find hashtable_import "
     "hashtable_lookup hashtable_size if lsh_projection lstm multinomial non_max_suppression_v4 "
     "non_max_suppression_v5 random_standard_normal random_uniform read_variable reduce_window "
     "rfft2d rnn skip_gram svdf unidirectional_sequence_lstm unidirectional_sequence_rnn "
     "var_handle while"},
    {"stablehlo_add stablehlo_and stablehlo_case stablehlo_composite stablehlo_gather "
     "stablehlo_maximum stablehlo_minimum stablehlo_multiply stablehlo_pad stablehlo_reduce_window "
     "stablehlo_rng_bit_generator stablehlo_scatter stablehlo_shift_left"},
    {"custom.* encoded_constant fully_connected.quant_spec sparse_constant uninitialized variable"},
});
// clang-format on

}  // namespace

const Target& LiteRtTarget() {
  // Never destroyed, since a thread may use it while the program ends.
  static const Target& kTarget = *new Target(MakeTarget("litert", kLiteRtRows));
  return kTarget;
}

}  // namespace graft::tflite
