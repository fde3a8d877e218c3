// One form for float arithmetic with a constant: x * scale + shift.

#ifndef GRAFT_PATTERNS_TFLITE_AFFINE_H_
#define GRAFT_PATTERNS_TFLITE_AFFINE_H_

#include <functional>
#include <optional>

#include "graft/pattern/pattern.h"

namespace graft::patterns::tfl {

// Neither constant enlarges x, and both are finite.
struct Affine {
  Tensor scale = Tensor::Scalar(1.0F);
  Tensor shift = Tensor::Scalar(0.0F);

  bool scales() const { return scale.splat() != 1; }
  bool shifts() const { return shift.splat() != 0; }
  // This map, and `next` after it. Nothing if a constant would overflow, vanish or grow in size.
  std::optional<Affine> Then(const Affine& next) const;
};

// x + c, x - c, c - x, x * c, x / c or -x. It may have a fused activation.
NodePattern affine(const Pattern& x);
// The map of such a node, before its activation. Nothing if its constant does not qualify.
std::optional<Affine> AffineOf(Node node);

// Applies `function` to each element of a float32 tensor.
Tensor MapFloats(const Tensor& x, const std::function<float(float)>& function);
bool AllFloats(const Tensor& x, const std::function<bool(float)>& test);

}  // namespace graft::patterns::tfl

#endif  // GRAFT_PATTERNS_TFLITE_AFFINE_H_
