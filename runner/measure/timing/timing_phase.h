// The second phase of a run, which times the tests that are to be timed and were right.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_TIMING_PHASE_H_
#define ASSAY_RUNNER_MEASURE_TIMING_TIMING_PHASE_H_

#include "runner/measure/measure.h"

namespace assay {

// `baseline` may be null. Throws InputError, and Interrupted when the options' `stop` is set. A
// test that was still being timed then has no times.
void TimeAll(const RunContext& run, const Baseline* baseline, MeasuredRun& measured);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_TIMING_PHASE_H_
