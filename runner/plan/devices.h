// Finds out which of a plan's devices this machine has.
#ifndef ASSAY_RUNNER_PLAN_DEVICES_H_
#define ASSAY_RUNNER_PLAN_DEVICES_H_

#include <future>

#include "runner/plan/plan.h"

namespace assay {

// Asks a worker about the GPU: at once if the run is sure to need it, and otherwise on demand.
std::future<proto::Reply> IdentifyGpu(const Options& options, const Catalogue& catalogue);

// Fills the plan's environments. The tests of a missing device are dropped, with one note. Throws
// InputError when the options name that device: a node that lost its driver is never green.
void FindDevices(const Options& options, std::future<proto::Reply> gpu, Plan& plan);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_DEVICES_H_
