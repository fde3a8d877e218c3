// What is known about the range of a value, and the activations that impose one.

#ifndef GRAFT_PATTERNS_TFLITE_BOUNDS_H_
#define GRAFT_PATTERNS_TFLITE_BOUNDS_H_

#include <limits>
#include <optional>
#include <string_view>

#include "graft/ir/node.h"

namespace graft::patterns::tfl {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Bounds {
  double low = -kInfinity;
  double high = kInfinity;

  // Clamping to these bounds, and then to `next`.
  Bounds Then(const Bounds& next) const;
  friend bool operator==(const Bounds&, const Bounds&) = default;
};

struct Activation {
  Bounds bounds;
  std::string_view op;
  std::string_view fused;  // Empty if operators cannot have it fused.
};

// Null if TFLite has no activation for just these bounds.
const Activation* ActivationFor(const Bounds& bounds);
// The bounds of a node's fused activation. Nothing for one that is no clamp, such as TANH.
std::optional<Bounds> FusedBounds(Node node);
// The bounds to which a node clamps its one operand that is not constant: those of a RELU of any
// kind, or of a float MAXIMUM or MINIMUM with a constant that does not enlarge it.
std::optional<Bounds> ClampOf(Node node);
// The real numbers that a type with one scale can hold. Infinite if it is not quantized.
Bounds RangeOf(const Type& type);

// No element of `value` is below this, NaN aside. It looks at a few producers only.
double LowerBound(Value value);

}  // namespace graft::patterns::tfl

#endif  // GRAFT_PATTERNS_TFLITE_BOUNDS_H_
