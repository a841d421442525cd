// Hands jobs to parallel lanes, long ones first, and never more at once than fit in memory.
#ifndef ASSAY_RUNNER_MEASURE_SCHEDULER_H_
#define ASSAY_RUNNER_MEASURE_SCHEDULER_H_

#include <functional>
#include <vector>

#include "runner/measure/lane.h"

namespace assay {

// Calls `work(lane, index of job)` for each job, from several threads. The first exception, such as
// Interrupted, stops the rest and is rethrown.
void ForEachJob(const Plan& plan, const Options& options,
                const std::function<void(Lane&, size_t)>& work);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_SCHEDULER_H_
