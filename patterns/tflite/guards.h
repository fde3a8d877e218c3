// Questions that several families of rules ask about TFLite nodes and values.

#ifndef GRAFT_PATTERNS_TFLITE_GUARDS_H_
#define GRAFT_PATTERNS_TFLITE_GUARDS_H_

#include <cstdint>
#include <optional>

#include "graft/ir/node.h"
#include "graft/rewrite/outcome.h"

namespace graft::patterns::tfl {

inline constexpr const char* kActivation = "fused_activation_function";
// Every kernel that broadcasts does so up to this rank.
inline constexpr int kMaxBroadcastRank = 4;

bool IsFloat32(Value value);
// Quantized to int8 or uint8, with one scale.
bool IsQuantizedByte(Value value);
bool IsPerChannel(Value value);
bool HasNoActivation(Node node);
// Whether the result has the element type and the one scale of operand 0. Kernels that move data do
// not check that, and disagree about what a mismatch means.
bool KeepsElements(Node node);

// Whether broadcasting `x` against `other` might give more than the shape of `x`.
bool Enlarges(Value other, Value x);

// The elements of an integer constant.
std::optional<Dims> IntsOf(Value value);
// Counts from the front. Nothing if `rank` has no such axis.
std::optional<int64_t> NormalizeAxis(int64_t axis, int rank);
// The axes that operand 1 of a reduction names: from the front, sorted, and each once.
std::optional<Dims> ReducedAxes(Node reduction);
// Whether a reduction with kept dimensions runs over just the last axis.
bool ReducesLastAxis(Node reduction);

// The constant itself, or the one that a DEQUANTIZE expands. Null for anything else.
const Tensor* StoredConstant(Value value);
// A float32 constant, which may be stored as float16.
bool IsFloatConstant(Value value);
// Its elements as float32. `value` must be such a constant.
Tensor FloatsOf(Value value);
// The real number that every element of a constant stands for.
std::optional<double> SplatOf(Value value);

// The same outcome, with this exactness if it accepts.
Outcome WithExactness(const Outcome& outcome, Exactness exactness);
// For a rewrite that only reorders the sums behind `value`, which integers do not notice.
Exactness ExactIfQuantized(Value value);

}  // namespace graft::patterns::tfl

#endif  // GRAFT_PATTERNS_TFLITE_GUARDS_H_
