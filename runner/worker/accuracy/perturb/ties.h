// Finds out whether a tie or a rounding of the inputs explains an element that misses its limit.
//
// An index, a rounded code or a value chosen by a comparison can jump when an input moves by one
// rounding, and no limit on rounding errors covers that. So for a new op, the inputs are moved by
// as much as a right kernel's arithmetic might, many times if need be, to see whether the reference
// itself ever gives the kernel's answer.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_TIES_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_TIES_H_

#include <cstddef>
#include <span>

#include "runner/worker/accuracy/compare.h"
#include "runner/worker/accuracy/perturb/perturber.h"

namespace assay {

// Adds each of `misses` that is so explained to `leeway.widened`. They are of output `output`, for
// which `limits` are, and in order. The search ends early once it is clear that some will remain.
void ExcuseTies(const InputPerturber& perturber, const DerivedLimits& limits, size_t output,
                std::span<const Miss> misses, Leeway& leeway);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_TIES_H_
