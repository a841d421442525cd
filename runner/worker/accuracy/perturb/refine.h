// Makes the second estimate of a new op's error terms, for a kernel that has missed the first. It
// takes more trials, admits ill-conditioned problems, and measures cancellation inside the formula.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_REFINE_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_REFINE_H_

#include <vector>

#include "runner/worker/accuracy/perturb/perturber.h"

namespace assay {

// Returns `answers` with the second estimate, which is nowhere below the first. Only the estimated
// floating-point ones are filled in. `parameters` is from MeasureParameters.
std::vector<Answer> RefineErrorTerms(const InputPerturber& perturber,
                                     const std::vector<Answer>& answers,
                                     const std::vector<Doubles>& parameters);

// An output may cancel by an identity, as x - mean(x) does at width 1. It is then all zeros on
// benign inputs, or the same whatever the first input holds. Nothing shows how large the terms
// were, and another formula leaves a rounding of them. Returns the RMS error to allow for that, or
// a null array if nothing cancels so. `answer` is that of the op's output number `output`.
Doubles ResidueOfIdentity(const InputPerturber& perturber, const Answer& answer, size_t output,
                          bool benign);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_REFINE_H_
