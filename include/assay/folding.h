// Lets the runner see every row of an output that is too costly to compute.
#ifndef ASSAY_FOLDING_H_
#define ASSAY_FOLDING_H_

#include <cstdint>

#include "assay/abi.h"

namespace assay {

// Turns a row into a few weighted sums, each over a stretch of its columns. An op whose one output
// is linear in something, as a·b is in the columns of b, can fold that first, at a fraction of the
// work. Its Fold gives all rows of the output so folded, and their error terms.
//
// The stretches at both ends are single columns of weight 1, and are judged as any element is. The
// others only choose rows for Reference to compute.
class Folding {
 public:
  explicit Folding(const AssayFolding& abi) : abi_(&abi) {}

  // Of a folded row.
  int64_t width() const { return abi_->width; }

  // Reads a row whose elements are `stride` apart, and writes width() elements.
  void Apply(const double* row, int64_t stride, double* folded) const {
    for (int64_t part = 0; part < width(); ++part) {
      double sum = 0;
      for (int64_t i = abi_->starts[part]; i < abi_->starts[part + 1]; ++i)
        sum += abi_->weights[i] * row[i * stride];
      folded[part] = sum;
    }
  }

 private:
  const AssayFolding* abi_;
};

}  // namespace assay

#endif  // ASSAY_FOLDING_H_
