// A reordering of axes, as TRANSPOSE takes it: axis i of the result is axis `p[i]` of the operand.

#ifndef GRAFT_PATTERNS_TFLITE_PERMUTATION_H_
#define GRAFT_PATTERNS_TFLITE_PERMUTATION_H_

#include <cstdint>
#include <utility>

#include "graft/ir/node.h"

namespace graft::patterns::tfl {

// A TRANSPOSE by a constant permutation, whose result is quantized like its operand.
bool IsTranspose(Node node);

class Permutation {
 public:
  explicit Permutation(Dims axes) : axes_(std::move(axes)) {}
  static Permutation Identity(int rank);
  // The node must satisfy `IsTranspose`.
  static Permutation Of(Node transpose);

  const Dims& axes() const { return axes_; }
  int rank() const { return static_cast<int>(axes_.size()); }
  bool is_identity() const;
  // Whether a tensor of this shape keeps its elements in order, as only axes of size 1 move.
  bool KeepsOrder(const Shape& shape) const;

  // This permutation, and `next` after it.
  Permutation Then(const Permutation& next) const;
  Permutation Inverse() const;
  // What is left of it for an operand that lacks the axes `dropped`.
  Permutation Without(const Dims& dropped) const;

  // Where an axis of the operand ends up.
  int64_t PositionOf(int64_t axis) const;
  // Reorders a list that has `width` entries per axis.
  Dims Apply(const Dims& per_axis, int width = 1) const;
  // Per-channel scales follow their axis.
  Type Apply(const Type& type) const;

  friend bool operator==(const Permutation&, const Permutation&) = default;

 private:
  Dims axes_;
};

}  // namespace graft::patterns::tfl

#endif  // GRAFT_PATTERNS_TFLITE_PERMUTATION_H_
