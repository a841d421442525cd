// Makes the results of a plan. Every front comes through here, so they all give the same verdicts.
#ifndef ASSAY_RUNNER_RESULTS_RUN_H_
#define ASSAY_RUNNER_RESULTS_RUN_H_

#include "runner/measure/progress.h"
#include "runner/plan/plan.h"
#include "runner/policy/policy.h"

namespace assay {

// When the options' `stop` is set, returns what had finished, marked incomplete. Throws InputError.
proto::Results Run(const Plan& plan, const Options& options, const Policy& policy,
                   Progress& progress);

}  // namespace assay

#endif  // ASSAY_RUNNER_RESULTS_RUN_H_
