// From --onnx-tests to a plan's jobs: one for each folder, with all of its data sets.
#ifndef ASSAY_RUNNER_PLAN_STANDARD_TESTS_H_
#define ASSAY_RUNNER_PLAN_STANDARD_TESTS_H_

#include "runner/plan/model_jobs.h"

namespace assay {

// Throws InputError.
void AddStandardTests(const Options& options, const Catalogue& catalogue, ModelJobs& jobs);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_STANDARD_TESTS_H_
