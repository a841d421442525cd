#include "reference/product.h"

#include <Eigen/Core>
#include <algorithm>

namespace assay::reference {
namespace {

using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Strides = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
using Result = Eigen::Map<Matrix, 0, Eigen::OuterStride<>>;

// Factors are copied a block at a time, so that their magnitudes need no second tensor.
constexpr int64_t kBlock = 256;

void CopyBlock(const Factor& from, int64_t row, int64_t column, Matrix& to) {
  to = Eigen::Map<const Matrix, 0, Strides>(
      from.data + row * from.row_stride + column * from.column_stride,
      std::min(kBlock, from.rows - row), std::min(kBlock, from.columns - column),
      Strides(from.row_stride, from.column_stride));
}

void Accumulate(const Matrix& a, const Matrix& b, bool first, double* sum, int64_t stride) {
  Result result(sum, a.rows(), b.cols(), Eigen::OuterStride<>(stride));
  if (first) result.setZero();
  result.noalias() += a * b;
}

}  // namespace

void Multiply(const Factor& a, const Factor& b, double* value, double* magnitude, int64_t stride) {
  Matrix left;
  Matrix right;
  for (int64_t row = 0; row < a.rows; row += kBlock) {
    for (int64_t column = 0; column < b.columns; column += kBlock) {
      const int64_t at = row * stride + column;
      for (int64_t term = 0; term == 0 || term < a.columns; term += kBlock) {
        CopyBlock(a, row, term, left);
        CopyBlock(b, term, column, right);
        if (value != nullptr) Accumulate(left, right, term == 0, value + at, stride);
        if (magnitude == nullptr) continue;
        left = left.cwiseAbs();
        right = right.cwiseAbs();
        Accumulate(left, right, term == 0, magnitude + at, stride);
      }
    }
  }
}

}  // namespace assay::reference
