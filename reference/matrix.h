// Matrices of doubles, for references whose formulas and error terms are several products.
#ifndef ASSAY_REFERENCE_MATRIX_H_
#define ASSAY_REFERENCE_MATRIX_H_

#include <Eigen/Core>
#include <cstdint>
#include <vector>

#include "assay/reference.h"
#include "reference/product.h"

namespace assay::reference {

using Matrix = Eigen::Array<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// A tensor's rows.
inline Eigen::Map<const Matrix> Rows(const RefIn& in) { return {in.data(), in.rows(), in.width()}; }
// One of an output's arrays, such as `out.data()`.
inline Eigen::Map<Matrix> Rows(const RefOut& out, double* array) {
  return {array, out.rows(), out.width()};
}

inline Factor FactorOf(const Matrix& matrix) {
  return {matrix.data(), matrix.rows(), matrix.cols()};
}

// Returns a·b. `magnitude`, unless it is null, gets |a|·|b|.
inline Matrix Times(const Factor& a, const Factor& b, Matrix* magnitude = nullptr) {
  Matrix product = Matrix::Zero(a.rows, b.columns);
  if (magnitude != nullptr) *magnitude = product;
  if (product.size() == 0) return product;
  std::vector<ProductRow> rows;
  rows.reserve(a.rows);
  for (int64_t i = 0; i < a.rows; ++i) {
    rows.push_back({a.data + i * a.row_stride, &product(i, 0),
                    magnitude != nullptr ? &(*magnitude)(i, 0) : nullptr});
  }
  Multiplier multiplier;
  for (int64_t term = 0; term < b.rows; term += kTermsAtOnce) {
    const Factor block = b.Rows(term, std::min(b.rows, term + kTermsAtOnce));
    multiplier.Load(block);
    multiplier.Multiply(rows, {block.rows, block.columns, term, a.column_stride});
  }
  return product;
}
inline Matrix Times(const Matrix& a, const Matrix& b) { return Times(FactorOf(a), FactorOf(b)); }
// aᵀ·b and a·bᵀ.
inline Matrix TransposedTimes(const Matrix& a, const Matrix& b, Matrix* magnitude = nullptr) {
  return Times(FactorOf(a).Transposed(), FactorOf(b), magnitude);
}
inline Matrix TimesTransposed(const Matrix& a, const Matrix& b, Matrix* magnitude = nullptr) {
  return Times(FactorOf(a), FactorOf(b).Transposed(), magnitude);
}

}  // namespace assay::reference

#endif  // ASSAY_REFERENCE_MATRIX_H_
