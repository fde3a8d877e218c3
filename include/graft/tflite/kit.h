// What rules for TFLite need beyond graft/meaning/kit.h.

#ifndef GRAFT_TFLITE_KIT_H_
#define GRAFT_TFLITE_KIT_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "graft/meaning/kit.h"
#include "graft/tflite/tflite.h"

#pragma GCC visibility push(default)
namespace graft::tflite {

inline constexpr const char* kActivation = "fused_activation_function";

// A constant list, or a constant of another shape.
Value Int32s(Edit& edit, const Dims& elements);
Value Int32s(Edit& edit, const Dims& elements, const Shape& shape);

bool HasNoActivation(Node node);
// The bounds of a node's fused activation. Nothing for one that is no clamp, such as TANH.
std::optional<Bounds> FusedBounds(Node node);
// The fused activation that clamps a result of this type just so, on every runtime.
std::optional<std::string_view> ActivationFor(const Bounds& bounds, const Type& type);

// The flexbuffer map of a custom operator's options or a composite's attributes. It holds bools,
// numbers, strings and lists of those.
absl::StatusOr<std::string> EncodeOptions(const Attrs& options);
absl::StatusOr<Attrs> DecodeOptions(std::string_view bytes);

}  // namespace graft::tflite
#pragma GCC visibility pop

#endif  // GRAFT_TFLITE_KIT_H_
