#include "lib/eval/reduction.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "graft/ir/status.h"
#include "lib/eval/movement.h"
#include "lib/eval/numbers.h"
#include "lib/support/strings.h"

namespace graft::eval {
namespace {

absl::StatusOr<std::vector<bool>> MarkAxes(int rank, std::span<const int64_t> axes) {
  std::vector<bool> marked(rank);
  for (const int64_t entry : axes) {
    GRAFT_ASSIGN_OR_RETURN(const int axis, ResolveAxis(entry, rank));
    marked[axis] = true;
  }
  return marked;
}

absl::Status CheckOrdered(const Tensor& x) {
  if (x.dtype() != DType::kUInt64) return CheckNumbers(x);
  return Unimplemented("there are no reductions of u64");
}

double Plus(double a, double b) { return a + b; }
int64_t Plus(int64_t a, int64_t b) { return WrappingAdd(a, b); }
double Times(double a, double b) { return a * b; }
int64_t Times(int64_t a, int64_t b) { return WrappingMultiply(a, b); }

// `lowest` and `highest` are what the maximum and the minimum of nothing are.
template <typename Number>
std::vector<Number> FoldRows(Reduction reduction, const std::vector<Number>& numbers,
                             const Shape& matrix, Number lowest, Number highest) {
  std::vector<Number> results(matrix[0]);
  const int64_t length = matrix[1];
  for (int64_t i = 0; i < std::ssize(results); ++i) {
    const std::span row = std::span(numbers).subspan(i * length, length);
    Number& result = results[i];
    switch (reduction) {
      case Reduction::kSum:
      case Reduction::kMean:
        for (const Number number : row) result = Plus(result, number);
        if (reduction == Reduction::kMean && length > 0) result /= static_cast<Number>(length);
        break;
      case Reduction::kProduct:
        result = 1;
        for (const Number number : row) result = Times(result, number);
        break;
      case Reduction::kMaximum:
        result = row.empty() ? lowest : std::ranges::max(row);
        break;
      case Reduction::kMinimum:
        result = row.empty() ? highest : std::ranges::min(row);
        break;
    }
  }
  return results;
}

// The positions of the first `k` of each row, in descending or ascending order. NaN comes last.
template <typename Number>
std::vector<int64_t> FirstOfRows(const std::vector<Number>& numbers, int64_t length, int64_t k,
                                 bool descending) {
  std::vector<int64_t> firsts;
  std::vector<int64_t> order(length);
  for (size_t start = 0; start < numbers.size(); start += length) {
    const Number* row = &numbers[start];
    std::iota(order.begin(), order.end(), 0);
    std::partial_sort(order.begin(), order.begin() + k, order.end(), [&](int64_t i, int64_t j) {
      if (row[i] < row[j] || row[j] < row[i]) return (row[j] < row[i]) == descending;
      return std::pair(std::isnan(row[i]), i) < std::pair(std::isnan(row[j]), j);
    });
    firsts.insert(firsts.end(), order.begin(), order.begin() + k);
  }
  return firsts;
}

std::vector<int64_t> FirstOfRows(const Tensor& x, int64_t k, bool descending) {
  return IsFloat(x.dtype()) ? FirstOfRows(Doubles(x), x.shape()[-1], k, descending)
                            : FirstOfRows(Ints(x), x.shape()[-1], k, descending);
}

template <typename Number>
std::vector<Number> ChangeLines(std::vector<Number> numbers, const AxisSplit& split,
                                absl::FunctionRef<void(std::span<Number>)> f) {
  if (numbers.empty()) return numbers;
  std::vector<Number> line(split.size);
  for (int64_t outer = 0; outer < split.outer; ++outer) {
    for (int64_t inner = 0; inner < split.inner; ++inner) {
      Number* first = &numbers[(outer * split.size * split.inner) + inner];
      for (int64_t i = 0; i < split.size; ++i) line[i] = first[i * split.inner];
      f(line);
      for (int64_t i = 0; i < split.size; ++i) first[i * split.inner] = line[i];
    }
  }
  return numbers;
}

}  // namespace

absl::StatusOr<Shape> ReducedShape(const Shape& shape, std::span<const int64_t> axes,
                                   bool keep_dims) {
  if (!shape.has_rank()) return shape;
  GRAFT_ASSIGN_OR_RETURN(const std::vector<bool> reduced, MarkAxes(shape.rank(), axes));
  Dims dims;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!reduced[axis] || keep_dims) dims.push_back(reduced[axis] ? 1 : shape[axis]);
  }
  return Shape(dims);
}

absl::StatusOr<Tensor> ReductionRows(const Tensor& x, std::span<const int64_t> axes) {
  GRAFT_RETURN_IF_ERROR(CheckData(x));
  GRAFT_ASSIGN_OR_RETURN(const std::vector<bool> reduced, MarkAxes(x.shape().rank(), axes));
  Dims order;
  Dims matrix = {1, 1};
  for (const bool last : {false, true}) {
    for (int axis = 0; axis < x.shape().rank(); ++axis) {
      if (reduced[axis] != last) continue;
      order.push_back(axis);
      matrix[last ? 1 : 0] *= x.shape()[axis];
    }
  }
  return Shuffle(x, x.shape(), order, matrix);
}

absl::StatusOr<Tensor> Reduce(Reduction reduction, const Tensor& x, std::span<const int64_t> axes,
                              bool keep_dims) {
  GRAFT_RETURN_IF_ERROR(CheckOrdered(x));
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, ReducedShape(x.shape(), axes, keep_dims));
  GRAFT_ASSIGN_OR_RETURN(const Tensor rows, ReductionRows(x, axes));
  const Type type(x.dtype(), shape);
  if (IsFloat(x.dtype())) {
    return StoreDoubles(type,
                        FoldRows(reduction, Doubles(rows), rows.shape(), -kInfinity, kInfinity));
  }
  const IntRange range = RangeOf(x.dtype());
  return StoreInts(type, FoldRows(reduction, Ints(rows), rows.shape(), range.min, range.max));
}

absl::StatusOr<Tensor> ArgExtreme(const Tensor& x, int64_t axis, bool largest, DType result) {
  GRAFT_RETURN_IF_ERROR(CheckOrdered(x));
  GRAFT_ASSIGN_OR_RETURN(const Shape shape, ReducedShape(x.shape(), {&axis, 1}, false));
  if (x.shape()[axis] == 0) return Invalid("an empty axis has no largest or smallest element");
  if (!IsInteger(result)) return Invalid("positions cannot be ", DTypeName(result));
  GRAFT_ASSIGN_OR_RETURN(const Tensor rows, ReductionRows(x, {&axis, 1}));
  return StoreInts(Type(result, shape), FirstOfRows(rows, 1, largest));
}

absl::StatusOr<std::pair<Tensor, Tensor>> TopK(const Tensor& x, int64_t k) {
  GRAFT_RETURN_IF_ERROR(CheckOrdered(x));
  if (k < 0 || k > x.shape()[-1]) {
    return Invalid("cannot take the ", k, " largest of ", ToString(x.shape()));
  }
  Dims dims = x.shape().dims();
  dims.back() = k;
  const Tensor positions = Tensor::Of(dims, FirstOfRows(x, k, true));
  GRAFT_ASSIGN_OR_RETURN(Tensor values, Gather(x, positions, -1, x.shape().rank() - 1));
  return std::pair(std::move(values), positions);
}

absl::StatusOr<Tensor> CumulativeSum(const Tensor& x, int64_t axis, bool exclusive, bool reverse) {
  const auto accumulate = [&]<typename Number>(std::span<Number> line) {
    Number sum = 0;
    for (size_t i = 0; i < line.size(); ++i) {
      Number& number = line[reverse ? line.size() - 1 - i : i];
      const Number before = std::exchange(sum, Plus(sum, number));
      number = exclusive ? before : sum;
    }
  };
  if (!HoldsInts(x.dtype())) return MapLines(x, axis, accumulate);
  GRAFT_RETURN_IF_ERROR(CheckData(x));
  GRAFT_ASSIGN_OR_RETURN(const int along, ResolveAxis(axis, x.shape().rank()));
  return StoreInts(Type(x.dtype(), x.shape()),
                   ChangeLines<int64_t>(Ints(x), AxisSplit(x.shape(), along), accumulate));
}

absl::StatusOr<Tensor> MapLines(const Tensor& x, int64_t axis,
                                absl::FunctionRef<void(std::span<double>)> f) {
  GRAFT_RETURN_IF_ERROR(CheckData(x));
  if (!IsFloat(x.dtype())) return Unimplemented("the operand must be of a float type");
  GRAFT_ASSIGN_OR_RETURN(const int along, ResolveAxis(axis, x.shape().rank()));
  return StoreDoubles(Type(x.dtype(), x.shape()),
                      ChangeLines<double>(Doubles(x), AxisSplit(x.shape(), along), f));
}

absl::StatusOr<Tensor> Softmax(const Tensor& x, int64_t axis, double beta) {
  return MapLines(x, axis, [&](std::span<double> line) {
    const double largest = std::ranges::max(line);
    double sum = 0;
    for (double& number : line) sum += number = std::exp((number - largest) * beta);
    for (double& number : line) number /= sum;
  });
}

absl::StatusOr<Tensor> LogSoftmax(const Tensor& x, int64_t axis) {
  return MapLines(x, axis, [](std::span<double> line) {
    const double largest = std::ranges::max(line);
    double sum = 0;
    for (double& number : line) sum += std::exp(number -= largest);
    for (double& number : line) number -= std::log(sum);
  });
}

absl::StatusOr<Tensor> LocalResponseNormalization(const Tensor& x, int64_t axis, int64_t radius,
                                                  double bias, double alpha, double beta) {
  if (radius < 0) return Invalid("the radius is ", radius);
  return MapLines(x, axis, [&](std::span<double> line) {
    const std::vector<double> source(line.begin(), line.end());
    for (int64_t i = 0; i < std::ssize(line); ++i) {
      const auto first = source.begin() + i - std::min(radius, i);
      const auto last = source.begin() + i + std::min(radius, std::ssize(line) - 1 - i);
      line[i] *= std::pow(bias + (alpha * std::inner_product(first, last + 1, first, 0.0)), -beta);
    }
  });
}

}  // namespace graft::eval
