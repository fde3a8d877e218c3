#include "graft/meaning/sketch.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

namespace graft {

int64_t Sketch::Axis(Value x, int64_t* spelled) {
  const int64_t rank = std::max(x.rank(), 1), axis = rank - 1 - Choose(rank);
  if (spelled != nullptr) *spelled = OneIn(3) ? axis - rank : axis;
  return axis;
}

Dims Sketch::Axes(Value x) {
  Dims axes(OneIn(3) ? Pick({1, 2, 3, 0}) : 1);
  for (int64_t& axis : axes) Axis(x, &axis);
  return axes;
}

Dims Sketch::Shuffled(int64_t count) {
  Dims order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[i - Choose(i + 1)]);
  return order;
}

Dims Sketch::Regrouped(Value x) {
  Dims dims = SizesOf(x);
  const int wanted = wish().rank();
  for (int64_t steps = 1 + Choose(2); steps > 0 || (wanted >= 0 && std::ssize(dims) != wanted);
       --steps) {
    const auto rank = std::ssize(dims);
    const bool grows = wanted >= 0 && rank != wanted ? rank < wanted : rank < 2 || Choose(2) == 0;
    const int64_t axis = Choose(grows ? rank + 1 : rank);
    if (grows) {
      const int64_t factor = axis < rank ? Pick<int64_t>({1, 1, 2, 3}) : 1;
      const bool divides = axis < rank && dims[axis] % factor == 0;
      if (divides) dims[axis] /= factor;
      dims.insert(dims.begin() + axis, divides ? factor : 1);
    } else {
      if (rank > 1) dims[axis == 0 ? 1 : axis - 1] *= dims[axis];
      dims.erase(dims.begin() + axis);
    }
  }
  if (OneIn(6)) std::ranges::reverse(dims);
  return dims;
}

Dims Sketch::Positions(int64_t extent) {
  extent = std::max<int64_t>(extent, 1);
  const int64_t manner = Choose(6), step = 1 + Choose(2), first = Choose(extent);
  if (manner == 1) return Shuffled(extent);
  Dims positions;
  for (int64_t i = 0; manner == 0 && i < extent; ++i) positions.push_back(i);
  for (int64_t i = first; manner == 2 && i < extent; i += step) positions.push_back(i);
  for (int64_t i = 0; manner == 3 && i < 2 * extent; ++i) positions.push_back(i / 2);
  for (int64_t i = 0; manner == 4 && i < 2 * extent; ++i) positions.push_back(i % extent);
  for (int64_t i = 1 + Choose(4); manner == 5 && i > 0; --i) positions.push_back(Choose(extent));
  return positions;
}

Dims Sketch::Amounts(int rank, int first_spatial_axis) {
  Dims amounts(2 * rank);
  const int64_t manner = Choose(8);
  const auto pair = [&] {
    return Pick<std::pair<int, int>>({{1, 1}, {0, 1}, {0, 0}, {1, 0}, {1, 2}, {2, 2}});
  };
  const std::pair<int, int> common = pair();
  for (int axis = 0; axis < rank && manner != 7; ++axis) {
    const bool is_spatial = axis == first_spatial_axis || axis == first_spatial_axis + 1;
    const std::pair<int, int> own = pair();
    if (rank == 4 && !is_spatial && manner != 6) continue;
    std::tie(amounts[2 * axis], amounts[(2 * axis) + 1]) = manner < 3 ? common : own;
  }
  return amounts;
}

}  // namespace graft
