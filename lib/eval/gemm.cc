#include "lib/eval/gemm.h"

#include <Eigen/Core>

namespace graft::eval {
namespace {

template <typename Number>
using RowMajor = Eigen::Matrix<Number, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <typename Dense, typename Number>
auto View(const Matrix<Number>& matrix) {
  return Eigen::Map<Dense, Eigen::Unaligned, Eigen::OuterStride<>>(
      matrix.data, matrix.rows, matrix.columns, Eigen::OuterStride<>(matrix.stride));
}

}  // namespace

template <typename Number>
void AddProduct(Matrix<const Number> a, Matrix<const Number> b, Matrix<Number> product) {
  using Dense = RowMajor<Number>;
  View<Dense>(product).noalias() += View<const Dense>(a) * View<const Dense>(b).transpose();
}

template <typename Number>
void AddElementProducts(const Number* a, const Number* b, Number* sums, int64_t count) {
  using Array = Eigen::Array<Number, Eigen::Dynamic, 1>;
  Array::Map(sums, count) += Array::Map(a, count) * Array::Map(b, count);
}

template void AddProduct(Matrix<const float>, Matrix<const float>, Matrix<float>);
template void AddProduct(Matrix<const double>, Matrix<const double>, Matrix<double>);
template void AddElementProducts(const float*, const float*, float*, int64_t);
template void AddElementProducts(const double*, const double*, double*, int64_t);

}  // namespace graft::eval
