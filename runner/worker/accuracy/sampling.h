// Keeps production shapes checkable: above a work limit the reference computes only some rows.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_SAMPLING_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_SAMPLING_H_

#include <vector>

#include "runner/base/random.h"
#include "runner/worker/accuracy/answer.h"

namespace assay {

// This many first rows and last rows are in every sample.
inline constexpr int64_t kSampledBlock = 32;

// About the share of a problem's rows that the reference computes unless all are asked for.
double SampledShare(const proto::Problem& problem);

// How many elements of `output` a sample takes at once: a row, or 1 for a further output that has
// an element for each row of the first.
int64_t SampledWidth(const proto::Problem& problem, const proto::Tensor& output);

// The first rows, the last rows, those at the ends of each batch, head or other axis, and seeded
// rows between them. Empty for all rows.
Sample SampleRows(const proto::Problem& problem, const Random& random);

// Whether the rows that a sample leaves out are checked a block at a time: where they cost too much
// memory but not too much work, or are so narrow that folding would save less than half of it.
bool ChecksInBlocks(const proto::Problem& problem);

// How many columns a sampled output is folded to. Zero for none.
int64_t FoldedWidth(const proto::Problem& problem);

// Sorts ranges, and joins those that touch.
void Join(std::vector<RowRange>& ranges);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_SAMPLING_H_
