// Estimates the sizes that error limits need, for a new op whose reference gives only values.
//
// Moving every input by a small random fraction of itself shows how far each output moves, which
// for a sum is the root of its terms' squares. Moving each input as a whole shows sums of one sign.
//
// This first estimate is cheap and errs on the tight side, and most right kernels meet it. One that
// does not is held against the second, in refine.h.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_ESTIMATE_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_ESTIMATE_H_

#include <vector>

#include "runner/worker/accuracy/perturb/perturber.h"

namespace assay {

// Fills in the number of terms and the sizes of each of `answers` that lacks them.
void EstimateErrorTerms(const InputPerturber& perturber, std::vector<Answer>& answers);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_ESTIMATE_H_
