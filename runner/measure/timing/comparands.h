// Chooses what each timed test is timed beside: the baseline, the kernels that flags and entries
// name, and otherwise the device's plain kernel.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_COMPARANDS_H_
#define ASSAY_RUNNER_MEASURE_TIMING_COMPARANDS_H_

#include "runner/measure/timing/timed_test.h"

namespace assay {

// Throws InputError if --relative-to names no loaded kernel.
void CheckRelativeTo(const Plan& plan, const Options& options);

// Gives `timed` at least one pairing, and its gates. `baseline` may be null, and `old_tests` holds
// the checks of its build.
void ChooseComparands(const RunContext& run, const Baseline* baseline, Measurements& old_tests,
                      TimedTest& timed);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_COMPARANDS_H_
