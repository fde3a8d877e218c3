// What kernels share: their operands, quantization per tensor, and fused activations.
//
// Quantized kernels repeat the arithmetic of LiteRT's reference kernels step by step, down to which
// products are rounded to float32. An expression that mixes float and double is meant that way.

#ifndef GRAFT_LIB_TFLITE_OPS_KERNELS_H_
#define GRAFT_LIB_TFLITE_OPS_KERNELS_H_

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "graft/ir/op.h"
#include "graft/ir/status.h"
#include "graft/ir/tensor.h"
#include "graft/ir/type.h"
#include "lib/eval/numbers.h"
#include "lib/support/strings.h"
#include "lib/tflite/ops/tables.h"

namespace graft::tflite {

// An operand without its quantization; no tensor if it is absent.
Tensor Stored(const OpCall& call, int operand);
Tensors AllStored(const OpCall& call, int first = 0);
// The elements of an operand that the type rule has found to be integers.
inline std::vector<int64_t> IntsOf(const OpCall& call, int operand) {
  return eval::Ints(*call.value(operand));
}

inline const Type& ResultType(const OpCall& call) { return call.results[0]; }
inline const Shape& ResultShape(const OpCall& call) { return call.results[0].shape(); }

// The runtime ignores the quantization of floats and of wide integers.
bool IsQuantized(const Type& type);
// Says that the kernel does not cover the types of this call.
absl::Status NotCovered(const OpCall& call);

struct Bounds {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};
// They are finite even without an activation, so an infinity becomes the largest float32.
absl::StatusOr<Bounds> FusedBounds(const OpCall& call);
// For operators that have the option, which the runtime refuses.
absl::Status CheckNoActivation(const OpCall& call);
// Applies the fused activation to a result that has the quantization of the call's.
absl::StatusOr<Tensor> Activate(const OpCall& call, const absl::StatusOr<Tensor>& result);

// Quantization per tensor, of a type of up to 16 bits.
struct Affine {
  float scale = 1;
  int32_t zero = 0;
  int32_t min = 0;
  int32_t max = 0;

  // `bounds` narrow `min` and `max`.
  static absl::StatusOr<Affine> Of(const Type& type, Bounds bounds = {});
  // Of the result, within the fused activation.
  static absl::StatusOr<Affine> OfResult(const OpCall& call);

  // The element that is `steps` from zero, or the nearest one within the bounds.
  int64_t Element(int64_t steps) const { return std::clamp<int64_t>(steps + zero, min, max); }
  // The same for a whole number of any size.
  int64_t ElementAt(double steps) const;
};

// For hybrid layers: replaces `numbers` by their steps from zero in int8, and gives the size of a
// step.
float QuantizeOnTheFly(std::span<double> numbers, bool is_asymmetric);

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_OPS_KERNELS_H_
