// Finds out which of a plan's devices this machine has.
#ifndef ASSAY_RUNNER_PLAN_DEVICES_H_
#define ASSAY_RUNNER_PLAN_DEVICES_H_

#include "runner/plan/plan.h"

namespace assay {

// Fills the plan's environments. The tests of a missing device are dropped, with one note. Throws
// InputError when the options name that device: a node that lost its driver is never green.
void FindDevices(const Options& options, Plan& plan);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_DEVICES_H_
