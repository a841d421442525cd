// The matrix product behind matmul, gemm, conv and attention, compiled once.
#ifndef ASSAY_KERNELS_EIGEN_PRODUCT_H_
#define ASSAY_KERNELS_EIGEN_PRODUCT_H_

#include <Eigen/Core>

namespace assay::eigen {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Factor = Eigen::Map<const Matrix, 0, Eigen::OuterStride<>>;
using Product = Eigen::Map<Matrix, 0, Eigen::OuterStride<>>;

// With dense rows.
inline Factor FactorAt(const float* data, int64_t rows, int64_t columns) {
  return {data, rows, columns, Eigen::OuterStride<>(columns)};
}
inline Product ProductAt(float* data, int64_t rows, int64_t columns) {
  return {data, rows, columns, Eigen::OuterStride<>(columns)};
}

inline Product ProductOf(Matrix& matrix) {
  return ProductAt(matrix.data(), matrix.rows(), matrix.cols());
}
inline Factor FactorOf(const Matrix& matrix) {
  return FactorAt(matrix.data(), matrix.rows(), matrix.cols());
}

// c = a · b, c = a · bᵀ, and c += aᵀ · b.
void Multiply(const Factor& a, const Factor& b, Product c);
void MultiplyTransposed(const Factor& a, const Factor& b, Product c);
void AddTransposedProduct(const Factor& a, const Factor& b, Product c);

}  // namespace assay::eigen

#endif  // ASSAY_KERNELS_EIGEN_PRODUCT_H_
