// Keeps production shapes checkable: above a work limit the reference computes only some rows.
#ifndef ASSAY_RUNNER_ACCURACY_SAMPLING_H_
#define ASSAY_RUNNER_ACCURACY_SAMPLING_H_

#include <vector>

#include "runner/accuracy/solution.h"

namespace assay {

// The fewest rows in a block.
inline constexpr int64_t kSampledBlock = 32;

// The share of a problem's rows that the reference computes unless all are asked for.
double SampledShare(const proto::Problem& problem);

// The first rows, the last rows and seeded blocks between them, or nothing for all rows.
std::vector<RowRange> SampleRows(const proto::Problem& problem, const Random& random);

}  // namespace assay

#endif  // ASSAY_RUNNER_ACCURACY_SAMPLING_H_
