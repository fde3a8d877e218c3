// A reordering of axes: axis i of the result is axis `p[i]` of the operand.

#ifndef GRAFT_MEANING_PERMUTATION_H_
#define GRAFT_MEANING_PERMUTATION_H_

#include <cstdint>
#include <optional>
#include <utility>

#include "graft/ir/type.h"

#pragma GCC visibility push(default)
namespace graft {

class Permutation {
 public:
  Permutation() = default;
  explicit Permutation(Dims axes) : axes_(std::move(axes)) {}
  static Permutation Identity(int rank);
  // Nothing unless each axis comes once. A negative one counts from the end.
  static std::optional<Permutation> Of(Dims axes);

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

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_MEANING_PERMUTATION_H_
