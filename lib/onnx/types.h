// Element types, and what a file states about a value.
//
// A sequence, a map or an optional is a `DType::kVariant`. So are elements that `DType` lacks, with
// their name as host data.

#ifndef GRAFT_LIB_ONNX_TYPES_H_
#define GRAFT_LIB_ONNX_TYPES_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "graft/ir/attr.h"
#include "graft/ir/type.h"
#include "lib/onnx/wire.h"

namespace graft::onnx {

// Without a rank. Nothing is known of it for a code that ONNX lacks.
Type ElementsOf(int64_t code);
// 0 if ONNX has no such elements.
int64_t CodeOf(const Type& type);
// Also for those that `DType` lacks. 0 for strings.
int BitsOf(const Type& type);

// Of tensors with the elements of `item`, and the other way round.
Type SequenceOf(const Type& item);
Type ItemOf(const Type& sequence);

absl::Status CheckWritable(const Type& type);
absl::Status CheckLimits(const Shape& shape);

struct Stated {
  Type type;
  Attrs annotations;
};
absl::StatusOr<Stated> ReadValueInfo(std::string_view message);

bool IsStated(const Attrs& annotations);
// As `ReadValueInfo` gave it.
Shape StatedShape(const Attrs& annotations);

// What is stated stays, unless the type contradicts it or `is_stale`. Then only the names of
// unknown sizes do.
Message WriteValueInfo(std::string_view name, const Type& type, const Attrs& annotations,
                       bool is_stale);

}  // namespace graft::onnx

#endif  // GRAFT_LIB_ONNX_TYPES_H_
