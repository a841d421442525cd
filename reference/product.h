// The one matrix product behind matmul, gemm, conv and attention.
#ifndef ASSAY_REFERENCE_PRODUCT_H_
#define ASSAY_REFERENCE_PRODUCT_H_

#include <cstdint>

namespace assay::reference {

// A matrix within a tensor.
struct Factor {
  Factor Transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  Factor Rows(int64_t begin, int64_t end) const {
    return {data + begin * row_stride, end - begin, columns, row_stride, column_stride};
  }

  const double* data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride = columns;
  int64_t column_stride = 1;
};

// Sets `value` to a·b and `magnitude` to |a|·|b|. Either may be null. Their rows are `stride`
// apart.
void Multiply(const Factor& a, const Factor& b, double* value, double* magnitude, int64_t stride);

}  // namespace assay::reference

#endif  // ASSAY_REFERENCE_PRODUCT_H_
