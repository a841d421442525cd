// `assay calibrate`: times some of a plan's tests against themselves, to show the machine's noise.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_CALIBRATION_H_
#define ASSAY_RUNNER_MEASURE_TIMING_CALIBRATION_H_

#include <string>
#include <vector>

#include "runner/measure/progress.h"
#include "runner/plan/plan.h"
#include "runner/policy/policy.h"

namespace assay {

struct SelfComparison {
  std::string id;
  std::string failure;  // If it could not be timed.
  std::vector<double> process_ns;
  std::vector<double> ratios;
};

// Throws InputError and Interrupted.
std::vector<SelfComparison> Calibrate(const Plan& plan, const Options& options,
                                      const Policy& policy, Progress& progress);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_CALIBRATION_H_
