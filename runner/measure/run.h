// Runs a plan. Both fronts come through here, so they give the same verdicts.
#ifndef ASSAY_RUNNER_MEASURE_RUN_H_
#define ASSAY_RUNNER_MEASURE_RUN_H_

#include "runner/measure/progress.h"
#include "runner/plan/plan.h"

namespace assay {

// When the options' `stop` is set, returns what had finished, marked incomplete. Throws InputError.
proto::Results Run(const Plan& plan, const Options& options, const Policy& policy,
                   Progress& progress);

// 0 when clean, 1 with a failing verdict or an incomplete run, and 2 when no test ran, in any
// shard.
int ExitStatus(const proto::Results& results);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_RUN_H_
