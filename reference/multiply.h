// Sets the wanted rows of an output to a matrix product, with its magnitudes.
#ifndef ASSAY_REFERENCE_MULTIPLY_H_
#define ASSAY_REFERENCE_MULTIPLY_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "reference/product.h"
#include "reference/tasks.h"

namespace assay::reference {

inline constexpr int64_t kTaskRows = 1152;

// Each of `groups` lists at most kTaskRows rows of `a` and c, which share the right factor that
// `right_of` gives for the first of them.
inline void MultiplyGroups(const Factor& a, const std::vector<std::vector<int64_t>>& groups,
                           const std::function<Factor(int64_t row)>& right_of, const RefOut& c) {
  constexpr int64_t kTaskColumns = 512;
  const int64_t columns = c.width();
  const int64_t stripes = (columns + kTaskColumns - 1) / kTaskColumns;
  double* magnitude = c.magnitude();
  struct Scratch {
    Multiplier multiplier;
    std::vector<ProductRow> rows;
  };
  RunTasks<Scratch>(c, std::ssize(groups) * stripes, [&](Scratch& scratch, int64_t task) {
    const std::vector<int64_t>& group = groups[task / stripes];
    const int64_t column = task % stripes * kTaskColumns;
    const Factor stripe =
        right_of(group[0]).Columns(column, std::min(columns, column + kTaskColumns));
    scratch.rows.clear();
    for (const int64_t row : group) {
      const int64_t at = row * columns + column;
      scratch.rows.push_back({a.data + row * a.row_stride, c.data() + at, magnitude + at});
    }
    for (int64_t term = 0; term < stripe.rows; term += kTermsAtOnce) {
      const Factor block = stripe.Rows(term, std::min(stripe.rows, term + kTermsAtOnce));
      scratch.multiplier.Load(block);
      scratch.multiplier.Multiply(scratch.rows, {block.rows, block.columns, term, a.column_stride});
    }
  });
}

// Returns the wanted rows. `a` holds all batches, each of `height` rows, and `b` is the first
// batch's.
inline std::vector<bool> MultiplyBatches(const Factor& a, int64_t height, const Factor& b,
                                         const RefOut& c) {
  std::vector<bool> wanted = WantedRows(c, b.columns);
  const auto right_of = [&](int64_t row) {
    Factor own = b;
    own.data += row / height * b.rows * b.columns;
    return own;
  };
  MultiplyGroups(a, GroupRows(wanted, height, kTaskRows), right_of, c);
  return wanted;
}

// Adds bias[width] to one row of y, as a kernel may do in a second pass over y.
inline void AddBiasRow(const double* bias, int64_t row, const RefOut& y) {
  const int64_t width = y.width();
  for (int64_t column = 0, i = row * width; column < width; ++column, ++i) {
    y.staged()[i] += std::abs(y[i]);
    y[i] += bias[column];
    y.magnitude()[i] += std::abs(bias[column]);
  }
}

}  // namespace assay::reference

#endif  // ASSAY_REFERENCE_MULTIPLY_H_
