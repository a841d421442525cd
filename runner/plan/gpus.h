// Which of a machine's GPUs a run uses. A worker opens the first that it can see, so it is given
// one through its environment.
#ifndef ASSAY_RUNNER_PLAN_GPUS_H_
#define ASSAY_RUNNER_PLAN_GPUS_H_

#include <string>
#include <vector>

#include "runner/plan/plan.h"

namespace assay {

// The change to a worker's environment that shows it this GPU alone.
std::string ShowOnly(const std::string& gpu);

// Fills `plan.gpus` with the visible GPUs of the same model as `first`, since a verdict must not
// depend on which one a test happens to get, and notes the others. Lowers `first.most_jobs` to what
// each of them has room for.
void ShareAmongGpus(const Options& options, proto::Environment& first, Plan& plan);

// Where several ranks share a machine's GPUs, hides all but this rank's from every later worker.
// It changes this process's environment, so no other thread may be running.
void TakeRanksGpu(const Options& options);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_GPUS_H_
