// Every row of a sampled output, narrowed by the op's Fold to its edge columns and some checksums.
// See assay::Folding.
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
  // Has `fold` fill in an answer of `width` columns, at least three, in place of `output`'s.
  RowChecksums(const Packing::Operand& output, int64_t width, const Random& random,
               const std::function<void(const AssayFolding&, Answer&)>& fold);
  RowChecksums(const RowChecksums&) = delete;
  RowChecksums& operator=(const RowChecksums&) = delete;

  // The most memory that making one takes.
  static double PeakBytes(const Packing::Operand& output, int64_t width);

  // The first and the last columns of each row, side by side.
  const Answer& edges() const { return *edges_; }
  // The output's column for one of those.
  int64_t ColumnOfEdge(int64_t column) const;

  struct Summary {
    std::vector<std::byte> edges;
    // Rows with a checksum that is much further off than most are. The furthest come first.
    std::vector<int64_t> outliers;
  };
  // `data` holds the whole output.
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
