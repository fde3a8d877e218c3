// Where a module keeps what a file holds beyond operators and types. docs/onnx.md lists the same.

#ifndef GRAFT_LIB_ONNX_KEYS_H_
#define GRAFT_LIB_ONNX_KEYS_H_

#include <string_view>

namespace graft::onnx::key {

// Of a module.
inline constexpr const char* kIrVersion = "ir_version";
inline constexpr const char* kOpset = "opset";
inline constexpr const char* kImports = "imports";  // [domain, version] for each other domain.
inline constexpr const char* kFunctionImports = "function_imports";  // Those of functions alone.
inline constexpr const char* kFunctions = "functions";               // Each as it was in the file.
inline constexpr const char* kExternalData = "external_data";
inline constexpr const char* kListsAllWeights = "lists_all_weights";
// Of a module or a graph, and as an annotation of a node's first result: all other fields.
inline constexpr const char* kFields = "fields";

// Of a graph that stands for a function.
inline constexpr const char* kFunctionName = "Composite";
inline constexpr const char* kFunctionDomain = "domain";

// Annotations of a value or an output that the file describes.
inline constexpr const char* kDims = "dims";  // Numbers, names and nones; none without a rank.
inline constexpr const char* kType =
    "type";  // The whole message or none, if the dims are not all of it.
inline constexpr const char* kInfoFields = "info_fields";

// Annotations of a constant.
inline constexpr const char* kTensorFields = "tensor_fields";
inline constexpr const char* kIsNode = "is_node";      // It was a Constant, and no initializer.
inline constexpr const char* kListedAt = "listed_at";  // Its position among the inputs of IR 3.

// Annotations of a result.
inline constexpr const char* kOmitted = "omitted";
// The operator's type, and each attribute in the file's order, with defaults that were spelled out.
inline constexpr const char* kSpelling = "spelling";

// Attributes of an operator.
inline constexpr std::string_view kOwnPrefix = "graft.";
inline constexpr std::string_view kRawPrefix = "graft.raw.";  // Before one that stays a message.
inline constexpr const char* kOpType = "graft.op_type";       // If it has a dot, like a domain.
inline constexpr const char* kOverload = "graft.overload";
inline constexpr const char* kNodeFields = "graft.fields";  // Of a node without results.
inline constexpr const char* kCallee = "graft.callee";
inline constexpr const char* kAbsent = "graft.absent";  // The operands that a call leaves out.
inline constexpr const char* kFingerprint = "graft.fingerprint";  // Of the callee as it was read.

}  // namespace graft::onnx::key

#endif  // GRAFT_LIB_ONNX_KEYS_H_
