// The matrix product behind matmul, gemm, conv and attention, compiled once.
#ifndef ASSAY_KERNELS_EIGEN_PRODUCT_H_
#define ASSAY_KERNELS_EIGEN_PRODUCT_H_

#include <Eigen/Core>

namespace assay::eigen {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Factor = Eigen::Map<const Matrix, 0, Eigen::OuterStride<>>;
using Product = Eigen::Map<Matrix, 0, Eigen::OuterStride<>>;

// A negative stride means dense rows.
inline Factor FactorAt(const float* data, int64_t rows, int64_t columns, int64_t stride = -1) {
  return {data, rows, columns, Eigen::OuterStride<>(stride < 0 ? columns : stride)};
}
inline Product ProductAt(float* data, int64_t rows, int64_t columns, int64_t stride = -1) {
  return {data, rows, columns, Eigen::OuterStride<>(stride < 0 ? columns : stride)};
}

// c = a · b, and c = a · bᵀ.
void Multiply(const Factor& a, const Factor& b, Product c);
void MultiplyTransposed(const Factor& a, const Factor& b, Product c);

}  // namespace assay::eigen

#endif  // ASSAY_KERNELS_EIGEN_PRODUCT_H_
