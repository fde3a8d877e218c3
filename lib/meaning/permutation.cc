#include "graft/meaning/permutation.h"

#include <algorithm>
#include <numeric>

namespace graft {

Permutation Permutation::Identity(int rank) {
  Dims axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return Permutation(axes);
}

std::optional<Permutation> Permutation::Of(Dims axes) {
  for (int64_t& axis : axes) axis += axis < 0 ? std::ssize(axes) : 0;
  Dims sorted = axes;
  std::ranges::sort(sorted);
  if (sorted != Identity(static_cast<int>(axes.size())).axes()) return std::nullopt;
  return Permutation(std::move(axes));
}

bool Permutation::is_identity() const { return std::ranges::is_sorted(axes_); }

bool Permutation::KeepsOrder(const Shape& shape) const {
  int64_t previous = -1;
  for (const int64_t axis : axes_) {
    if (shape[axis] == 1) continue;
    if (axis < previous) return false;
    previous = axis;
  }
  return true;
}

Permutation Permutation::Then(const Permutation& next) const {
  return Permutation(next.Apply(axes_));
}

Permutation Permutation::Inverse() const {
  Dims inverse(axes_.size());
  for (int i = 0; i < rank(); ++i) inverse[axes_[i]] = i;
  return Permutation(inverse);
}

Permutation Permutation::Without(const Dims& dropped) const {
  Dims rest;
  for (const int64_t axis : axes_) {
    if (std::ranges::count(dropped, axis) > 0) continue;
    rest.push_back(axis - std::ranges::count_if(dropped, [&](int64_t d) { return d < axis; }));
  }
  return Permutation(rest);
}

int64_t Permutation::PositionOf(int64_t axis) const {
  return std::ranges::find(axes_, axis) - axes_.begin();
}

Dims Permutation::Apply(const Dims& per_axis, int width) const {
  Dims result;
  for (const int64_t axis : axes_) {
    for (int i = 0; i < width; ++i) result.push_back(per_axis[axis * width + i]);
  }
  return result;
}

Type Permutation::Apply(const Type& type) const {
  Type result = type.WithShape(Apply(type.shape().dims()));
  if (!type.is_quantized() || type.quantization()->is_per_tensor()) return result;
  Quantization moved = *type.quantization();
  moved.axis = static_cast<int>(PositionOf(moved.axis));
  return result.WithQuantization(std::move(moved));
}

}  // namespace graft
