// Summaries that a few wild values cannot move.
#ifndef ASSAY_RUNNER_BASE_STATS_MEDIAN_H_
#define ASSAY_RUNNER_BASE_STATS_MEDIAN_H_

#include <vector>

namespace assay {

// `values` is not empty.
double Median(std::vector<double> values);

// The scatter of positive values as a share of their size: a standard deviation of their
// logarithms, estimated from the median deviation.
double Scatter(std::vector<double> values);

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_STATS_MEDIAN_H_
