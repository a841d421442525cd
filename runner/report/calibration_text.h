// Makes the text of `assay calibrate`: how noisy this machine is, how often identical code would be
// called slower, and the smallest slowdown that would be caught.
#ifndef ASSAY_RUNNER_REPORT_CALIBRATION_TEXT_H_
#define ASSAY_RUNNER_REPORT_CALIBRATION_TEXT_H_

#include <string>
#include <vector>

#include "runner/measure/timing/calibration.h"
#include "runner/report/style.h"

namespace assay {

// At least one of `comparisons` was timed.
std::string DescribeCalibration(const std::vector<SelfComparison>& comparisons,
                                double threshold_percent, const Style& style);

}  // namespace assay

#endif  // ASSAY_RUNNER_REPORT_CALIBRATION_TEXT_H_
