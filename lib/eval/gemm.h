// The inner loops of products. Only their file includes Eigen, which is slow to compile.

#ifndef GRAFT_LIB_EVAL_GEMM_H_
#define GRAFT_LIB_EVAL_GEMM_H_

#include <cstdint>

namespace graft::eval {

// A row-major matrix whose rows begin `stride` elements apart.
template <typename Number>
struct Matrix {
  Number* data;
  int64_t rows;
  int64_t columns;
  int64_t stride = columns;
};

// Both exist for float and double.

// product += a * transpose(b)
template <typename Number>
void AddProduct(Matrix<const Number> a, Matrix<const Number> b, Matrix<Number> product);
// sums[i] += a[i] * b[i]
template <typename Number>
void AddElementProducts(const Number* a, const Number* b, Number* sums, int64_t count);

}  // namespace graft::eval

#endif  // GRAFT_LIB_EVAL_GEMM_H_
