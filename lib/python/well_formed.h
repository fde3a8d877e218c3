// What graft/meaning/meanings.h requires of a struct. Builders rely on it, so one that comes from
// Python is checked first.

#ifndef GRAFT_LIB_PYTHON_WELL_FORMED_H_
#define GRAFT_LIB_PYTHON_WELL_FORMED_H_

#include <algorithm>
#include <cstdint>
#include <functional>

#include "graft/ir/limits.h"
#include "graft/meaning/meanings.h"

namespace graft::python {

inline bool IsCount(int64_t number) { return number >= 0 && number <= INT32_MAX; }
inline bool IsAxis(int64_t axis, int rank) { return axis >= 0 && axis < rank; }

inline bool IsWellFormed(const Transpose& s) {
  return std::ssize(s.permutation.axes()) == s.input.rank();
}
inline bool IsWellFormed(const Reshape& s) { return static_cast<bool>(s.input); }
inline bool IsWellFormed(const Slice& s) {
  const auto is_forward = [](const Range& range) {
    return IsCount(range.begin) && IsCount(range.step) && range.step > 0 &&
           (range.size == kDynamic || (IsCount(range.size) && range.size > 0));
  };
  return std::ssize(s.ranges) == s.input.rank() && std::ranges::all_of(s.ranges, is_forward) &&
         (!s.like || MayMean<Slice>(s.like));
}
inline bool IsWellFormed(const Gather& s) {
  return IsAxis(s.axis, s.input.rank()) && s.depth > 0 && s.depth <= s.input.rank() - s.axis &&
         s.arrangement.is_static() &&
         s.arrangement.num_elements() * s.depth == std::ssize(s.indices) &&
         std::ranges::all_of(s.indices, IsCount);
}
inline bool IsWellFormed(const Tile& s) {
  return s.input.rank() >= 0 && std::ssize(s.repeats) >= s.input.rank() &&
         s.repeats.size() <= kMaxRank && std::ranges::all_of(s.repeats, IsCount);
}
inline bool IsWellFormed(const Pad& s) {
  const auto adds = [](Margin margin) { return IsCount(margin.before) && IsCount(margin.after); };
  return std::ssize(s.margins) == s.input.rank() && std::ranges::all_of(s.margins, adds);
}
inline bool IsWellFormed(const Concat& s) {
  return !s.inputs.empty() && IsAxis(s.axis, s.inputs[0].rank() + (s.stacks ? 1 : 0));
}
inline bool IsWellFormed(const Split& s) { return IsAxis(s.axis, s.input.rank()); }
inline bool IsWellFormed(const Cast& s) { return static_cast<bool>(s.input); }
inline bool IsWellFormed(const Arithmetic& s) {
  const size_t count = s.operands.size();
  if (s.kind == Arithmetic::kLayerNormalization) return count == 2 || count == 3;
  return count == (s.kind < Arithmetic::kSelect ? 2 : s.kind == Arithmetic::kSelect ? 3 : 1);
}
inline bool IsWellFormed(const Clamp& s) { return s.input && s.bounds.low <= s.bounds.high; }
inline bool IsWellFormed(const Reduce& s) {
  const auto is_axis = [&](int64_t axis) { return IsAxis(axis, s.input.rank()); };
  return s.input && std::ranges::all_of(s.axes, is_axis) &&
         std::ranges::adjacent_find(s.axes, std::greater_equal()) == s.axes.end();
}
inline bool IsWellFormed(const MatMul& s) { return s.a && s.b; }
inline bool IsWellFormed(const Linear& s) {
  const std::optional<Linear> old = As<Linear>(s.like);
  return old && s.input && s.weights.shape().is_static() && s.weights.rank() == old->weights.rank();
}

}  // namespace graft::python

#endif  // GRAFT_LIB_PYTHON_WELL_FORMED_H_
