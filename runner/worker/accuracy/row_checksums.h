// A cheap check on every row of a matrix product or convolution that is too large for the reference
// to compute in full.
//
// These ops are linear, so the op's Fold function (see assay::Folding) can compute a weighted sum
// over a stretch of a row at about the cost of one element. Each row is narrowed in this way to its
// first and last few columns, called its edges, and some checksums of the rest. The kernel's output
// is narrowed likewise, and rows that disagree are then computed in full.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_ROW_CHECKSUMS_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_ROW_CHECKSUMS_H_

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "assay/abi.h"
#include "runner/base/random.h"
#include "runner/worker/accuracy/answer.h"

namespace assay {

class RowChecksums {
 public:
  // Calls `fold` to compute the reference's answer for `output` narrowed to `width` columns, which
  // must be at least three.
  RowChecksums(const Packing::Operand& output, int64_t width, const Random& random,
               const std::function<void(const AssayFolding&, Answer&)>& fold);
  RowChecksums(const RowChecksums&) = delete;
  RowChecksums& operator=(const RowChecksums&) = delete;

  // The most memory that the constructor needs.
  static double PeakBytes(const Packing::Operand& output, int64_t width);

  // The reference's answer for the first and the last columns of each row, side by side.
  const Answer& edges() const { return *edges_; }
  // Turns a column of edges() into the column of the output that it stands for.
  int64_t ColumnOfEdge(int64_t column) const;

  struct Summary {
    // The kernel's values for edges().
    std::vector<std::byte> edges;
    // Rows with a checksum that is much further off than most are. The furthest come first.
    std::vector<int64_t> outliers;
  };
  // Narrows the kernel's whole output, which is in `data`, and compares its checksums.
  Summary Read(const std::byte* data) const;

 private:
  AssayFolding Abi() const;

  const DType& dtype_;
  int64_t columns_;
  int64_t rows_;
  int64_t width_;      // Of a folded row.
  int64_t edge_;       // Columns at each end.
  int64_t first_sum_;  // In a folded row. Edges without error terms serve as checksums too.
  int64_t checksums_;  // In a row.
  std::vector<int64_t> starts_;
  std::vector<double> weights_;
  proto::Tensor edge_tensor_;
  std::optional<Answer> edges_;
  Doubles sums_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_ROW_CHECKSUMS_H_
