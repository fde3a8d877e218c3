// Questions that rules ask about values and nodes, in any dialect.

#ifndef GRAFT_MEANING_GUARDS_H_
#define GRAFT_MEANING_GUARDS_H_

#include <cstdint>
#include <functional>
#include <optional>

#include "graft/meaning/meanings.h"

#pragma GCC visibility push(default)
namespace graft::kit {

// Types and shapes.

// Every runtime broadcasts and transposes up to this rank.
inline constexpr int kCommonRank = 4;

inline bool IsFloat32(Value value) { return value.dtype() == DType::kFloat32; }
// Quantized to int8 or uint8, with one scale.
bool IsQuantizedByte(Value value);
bool IsPerChannel(Value value);
// Whether the result has the element type and the one scale of operand 0. Kernels that move data do
// not check that, and disagree about what a mismatch means.
bool KeepsElements(Node node);
// Whether `wide` has every value of `narrow`.
bool Holds(DType wide, DType narrow);
// The real numbers that a type can hold. Open for floats, and for more than one scale.
Bounds RangeOf(const Type& type);
// Whether broadcasting `x` against `other` might give more than the shape of `x`.
bool Enlarges(Value other, Value x);
// Whether the number of elements settles every dimension: at most one is unknown, and none is 0.
bool IsSettledByCount(const Shape& shape);
inline bool HasSettledShape(Value value) { return IsSettledByCount(value.shape()); }
// Counts from the front. Nothing if `rank` has no such axis.
std::optional<int64_t> NormalizeAxis(int64_t axis, int rank);
// The same for each, ascending and without repeats.
std::optional<Dims> NormalizeAxes(std::optional<Dims> axes, int rank);

// Constants. One that is stored in a smaller type stands behind an operator that decompresses it.

// The elements of an integer constant.
std::optional<Dims> IntsOf(Value value);
// The constant itself, or the one that is decompressed. Null for anything else.
const Tensor* StoredConstant(Value value);
// A float32 or float64 constant, which may be stored as float16.
bool IsFloatConstant(Value value);
// Its elements.
std::optional<Tensor> FloatsOf(Value value);
// The real number that every element of a constant stands for.
std::optional<double> SplatOf(Value value);
// A number for each channel, if broadcasting spreads `constant` along `axis` alone. That counts
// from the end.
std::optional<std::vector<double>> PerChannel(const Tensor& constant, int axis, int64_t channels);
Tensor MapNumbers(const Tensor& x, const std::function<double(double)>& function);
// False for a tensor without numbers.
bool AllNumbers(const Tensor& x, const std::function<bool(double)>& test);
// Whether float32 holds it with full precision, which it does not for 0.
bool IsNormal(double number);

// Meanings that several operators can spell.

// Also a maximum or a minimum with a constant that does not enlarge the input.
std::optional<Clamp> ClampOf(Node node);
// Also x + c, x - c, c - x, x * c, x / c and -x, on floats, unless the constant is extreme.
std::optional<Clamped<Affine>> AffineOf(Node node);
// `first`, and `next` after it. Nothing if a constant would overflow, vanish or grow in size.
std::optional<Affine> Compose(const Affine& first, const Affine& next);
// A gather by a list along one axis.
std::optional<Gather> SelectionOf(Node node);
// Also a gather or a concatenation that only repeats, and a product with ones or a sum with zeros.
std::optional<Tile> TileOf(Node node);

// No element of `value` is below this, NaN aside. It looks at a few producers only.
double LowerBound(Value value);

// Windows. `reach` is the size of one, with the gaps of dilation.

// What the mode SAME pads an axis of known size with.
Margin SamePadding(int64_t size, int64_t reach, int64_t stride);
// Whether padding by `margin` gives the very windows that SAME does.
bool IsSamePadding(int64_t size, int64_t reach, int64_t stride, const Margin& margin);

// For a rewrite that only reorders the sums behind `value`, which integers do not notice.
inline Exactness ExactUnlessFloat(Value value) {
  return IsInteger(value.dtype()) ? Exactness::kExact : Exactness::kRounding;
}

}  // namespace graft::kit
#pragma GCC visibility pop

#endif  // GRAFT_MEANING_GUARDS_H_
