// The one matrix product behind matmul, gemm, conv and attention.
//
// An element is summed in the order of its terms, kTermsAtOnce at a time, wherever it lies in a
// tile. So its bits do not depend on alignment or on which other rows are computed, as those of a
// library's product do. Magnitudes only scale a limit, and are summed in f32 at twice the speed,
// which leaves them within 2^-15 of their size.
#ifndef ASSAY_REFERENCE_PRODUCT_H_
#define ASSAY_REFERENCE_PRODUCT_H_

#include <cstdint>
#include <memory>
#include <span>

namespace assay::reference {

inline constexpr int64_t kTermsAtOnce = 256;

// A matrix within a tensor.
struct Factor {
  Factor Transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  Factor Rows(int64_t begin, int64_t end) const {
    return {data + begin * row_stride, end - begin, columns, row_stride, column_stride};
  }
  Factor Columns(int64_t begin, int64_t end) const {
    return Transposed().Rows(begin, end).Transposed();
  }

  const double* data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride = columns;
  int64_t column_stride = 1;
};

// One row of the left factor a, and where its rows of a·b and of |a|·|b| go. Either may be null,
// in all rows of a call alike.
struct ProductRow {
  const double* terms;
  double* value;
  double* magnitude;
};

// Holds a copy of a right factor b, laid out for the cache.
class Multiplier {
 public:
  struct Part {
    int64_t terms;            // Only this many rows of b are used,
    int64_t columns;          // and this many columns.
    int64_t first_term = 0;   // Of a, for the first row of b. After 0, results are added to.
    int64_t term_stride = 1;  // Within a row of a.
  };

  Multiplier();
  ~Multiplier();

  void Load(const Factor& b);
  void Multiply(std::span<const ProductRow> rows, const Part& part);

 private:
  struct Panels;
  std::unique_ptr<Panels> panels_;
};

}  // namespace assay::reference

#endif  // ASSAY_REFERENCE_PRODUCT_H_
