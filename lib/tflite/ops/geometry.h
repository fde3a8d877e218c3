// Index arithmetic that an operator's type rule and its kernel share.

#ifndef GRAFT_LIB_TFLITE_OPS_GEOMETRY_H_
#define GRAFT_LIB_TFLITE_OPS_GEOMETRY_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "graft/ir/op.h"
#include "graft/ir/type.h"
#include "lib/eval/convolution.h"
#include "lib/eval/movement.h"

namespace graft::tflite {

// How a window of `size` slides over `image`, by the attributes for padding, strides and dilations.
// Both list the spatial axes alone. An output size is kDynamic if it cannot be told.
absl::StatusOr<std::vector<eval::WindowAxis>> WindowOf(const OpCall& call,
                                                       std::span<const int64_t> image,
                                                       std::span<const int64_t> size);

struct SlicePlan {
  // One per axis of the operand. A count is kDynamic if it cannot be told.
  std::vector<eval::Stride> strides;
  Shape shape = Shape::Unranked();
};
absl::StatusOr<SlicePlan> PlanStridedSlice(const OpCall& call);

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_OPS_GEOMETRY_H_
