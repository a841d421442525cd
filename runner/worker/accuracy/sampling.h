// Chooses which rows the reference computes when a case is too large to compute in full, so that
// production shapes can still be checked. Those rows are called the sample. screen.h looks through
// the other rows in cheaper ways.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_SAMPLING_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_SAMPLING_H_

#include <vector>

#include "runner/base/random.h"
#include "runner/worker/accuracy/answer.h"

namespace assay {

// This many first rows and last rows are in every sample.
inline constexpr int64_t kSampledBlock = 32;

// Roughly the share of the rows that is in the sample. It is 1 for a case that is computed in full.
double SampledShare(const proto::Problem& problem);

// How many elements of `output` count as one row of the sample. That is the length of its last
// axis, or 1 for a further output that has one element for each row of the first, such as
// attention's log-sum-exp.
int64_t SampledWidth(const proto::Problem& problem, const proto::Tensor& output);

// The sample has the first rows, the last rows, those at the ends of each batch, head or other
// axis, and random rows between them. It is empty if the case is computed in full.
Sample SampleRows(const proto::Problem& problem, const Random& random);

// Whether the rows outside the sample are all checked too, a block at a time. That is done unless
// RowChecksums save much of the work, or the work is too much even for minutes.
bool ChecksInBlocks(const proto::Problem& problem);

// The `width` for RowChecksums, or zero if the case gets none.
int64_t FoldedWidth(const proto::Problem& problem);

// Sorts ranges, and joins those that touch.
void Join(std::vector<RowRange>& ranges);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_SAMPLING_H_
