// Estimates the sizes that error limits need, for a new op whose reference gives only values.
//
// Moving every input by a small random fraction of itself shows how far each output moves, which
// for a sum is the root of its terms' squares. Moving each input as a whole shows sums of one sign.
//
// A first estimate is cheap and errs on the tight side, and most right kernels meet it. One that
// does not is held against a second, which takes more trials, admits ill-conditioned problems, and
// also measures cancellation inside the formula.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_ESTIMATE_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_ESTIMATE_H_

#include <vector>

#include "runner/worker/accuracy/perturb/perturber.h"

namespace assay {

// Fills in the number of terms and the sizes of each of `answers` that lacks them.
void EstimateErrorTerms(const InputPerturber& perturber, std::vector<Answer>& answers);

// Returns `answers` with the second estimate, which is nowhere below the first. Only the estimated
// floating-point ones are filled in. `parameters` is from MeasureParameters.
std::vector<Answer> RefineErrorTerms(const InputPerturber& perturber,
                                     const std::vector<Answer>& answers,
                                     const std::vector<Doubles>& parameters);

// An output that is all zeros on random inputs cancels by an identity, as x - mean(x) does at width
// 1. Nothing shows how large the terms were, and another formula leaves a rounding of them. Returns
// the RMS error to allow for that, or a null array if `answer` is not all zeros.
Doubles ResidueOfIdentity(const InputPerturber& perturber, const Answer& answer);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_ESTIMATE_H_
