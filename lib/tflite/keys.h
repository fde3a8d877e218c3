// Where a module keeps what a .tflite file says beyond its graphs. The reader and the writer agree
// on these, and docs/formats.md describes each.

#ifndef GRAFT_LIB_TFLITE_KEYS_H_
#define GRAFT_LIB_TFLITE_KEYS_H_

#include <string_view>

#include "graft/ir/node.h"

namespace graft::tflite {

// Operators that stand for a tensor which is neither computed nor a plain constant.
inline constexpr std::string_view kVariableOp = "tfl.variable";
inline constexpr std::string_view kUninitializedOp = "tfl.uninitialized";
inline constexpr std::string_view kSparseOp = "tfl.sparse_constant";    // (bytes)
inline constexpr std::string_view kEncodedOp = "tfl.encoded_constant";  // (bytes, scales, zeros)

namespace key {

// Attributes of the last two.
inline constexpr std::string_view kTraversalOrder = "traversal_order";
inline constexpr std::string_view kBlockMap = "block_map";
inline constexpr std::string_view kDimMetadata = "dim_metadata";
inline constexpr std::string_view kBlockSize = "block_size";
inline constexpr std::string_view kBlockShape = "block_shape";
inline constexpr std::string_view kQuantizedDimensions = "quantized_dimensions";
inline constexpr std::string_view kCustomQuantization = "custom_quantization";
inline constexpr std::string_view kExternalBuffer = "external_buffer";

// Attributes of any operator.
inline constexpr std::string_view kCustomOptions = "custom_options";
inline constexpr std::string_view kCustomVersion = "custom_version";
inline constexpr std::string_view kIntermediates = "intermediates";
inline constexpr std::string_view kMutatingInputs = "mutating_variable_inputs";

// Annotations of values.
inline constexpr std::string_view kMin = "min";
inline constexpr std::string_view kMax = "max";
inline constexpr std::string_view kQuantizedDimension = "quantized_dimension";
inline constexpr std::string_view kIsVariable = "is_variable";
inline constexpr std::string_view kVariantTensors = "variant_tensors";
using graft::kSharedBuffer;
inline constexpr std::string_view kArenaOffset = "arena_offset";
inline constexpr std::string_view kSignature = "signature";

// Attributes of graphs.
inline constexpr std::string_view kOrigin = "origin";
inline constexpr std::string_view kDebugIndex = "debug_metadata_index";
inline constexpr std::string_view kControlEdges = "control_edges";
inline constexpr std::string_view kUnsafeOutputs = "keeps_unsafe_outputs";
inline constexpr std::string_view kEarlyOverwrites = "keeps_early_overwrites";

// Attributes of the module.
inline constexpr std::string_view kDescription = "description";
inline constexpr std::string_view kOperatorVersions = "operator_versions";
inline constexpr std::string_view kSignatures = "signatures";
inline constexpr std::string_view kMetadata = "metadata";
inline constexpr std::string_view kMetadataBuffers = "metadata_buffer";
inline constexpr std::string_view kExternalGroups = "external_buffer_groups";
inline constexpr std::string_view kExternalBuffers = "external_buffers";
inline constexpr std::string_view kBuffersOutside = "buffers_after_flatbuffer";
inline constexpr std::string_view kSharesVectors = "shares_vectors";
inline constexpr std::string_view kAssociatedFiles = "associated_files";
inline constexpr std::string_view kWarnings = "warnings";
inline constexpr std::string_view kPinnedGraphs = "pinned_graphs";
inline constexpr std::string_view kPlannedFor = "planned_for";
inline constexpr std::string_view kDescribedInterface = "described_interface";

}  // namespace key
}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_KEYS_H_
