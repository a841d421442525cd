// A comparison for a terminal.
#ifndef ASSAY_RUNNER_REPORT_CHANGES_H_
#define ASSAY_RUNNER_REPORT_CHANGES_H_

#include <string>

#include "runner/report/style.h"
#include "runner/verdict/comparison.h"

namespace assay {

// A list for each kind of change, the worst first, each after an empty line.
std::string DescribeChanges(const Comparison& comparison, const Style& style);
// The verdict and the counts, and then the fingerprint.
std::string DescribeOutcome(const Comparison& comparison, const Style& style);

// All that `assay compare` prints. Without a baseline, it lists the tests.
std::string ComparisonText(const Comparison& comparison, const Style& style);

}  // namespace assay

#endif  // ASSAY_RUNNER_REPORT_CHANGES_H_
