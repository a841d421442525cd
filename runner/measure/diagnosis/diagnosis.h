// Explains failures by experiment. One failing test of each kernel and cause is shrunk to a small
// case that still shows the fault clearly. Then one thing at a time is varied, to find what
// separates failing from passing. This changes no verdict, and stops after a few seconds.
#ifndef ASSAY_RUNNER_MEASURE_DIAGNOSIS_DIAGNOSIS_H_
#define ASSAY_RUNNER_MEASURE_DIAGNOSIS_DIAGNOSIS_H_

#include "runner/measure/measure.h"

namespace assay {

// Adds to the description's diagnoses. Throws Interrupted.
void DiagnoseFailures(const RunContext& run, MeasuredRun& measured);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_DIAGNOSIS_DIAGNOSIS_H_
