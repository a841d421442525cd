// Makes the text that a run, `assay report` and `assay compare` print to the terminal.
#ifndef ASSAY_RUNNER_REPORT_SUMMARY_H_
#define ASSAY_RUNNER_REPORT_SUMMARY_H_

#include <string>

#include "runner/report/style.h"
#include "runner/verdict/comparison.h"

namespace assay {

// What a run prints when it ends: the times, a line for each kernel, the notes, and last the
// failures.
std::string Summary(const proto::Results& results, const Style& style);

// All that `assay compare` prints. If the results have no baseline, it lists their tests.
std::string ComparisonText(const Comparison& comparison, const Style& style);

// The part of both that lists the changes from the baseline. Each kind of change has a list, the
// worst first, and each list follows an empty line.
std::string DescribeChanges(const Comparison& comparison, const Style& style);

}  // namespace assay

#endif  // ASSAY_RUNNER_REPORT_SUMMARY_H_
