// Error terms for a reference that states none.
//
// Moving every input by a small random fraction of itself shows how far each output moves: for a
// sum, by the root of its terms' squares. The terms' magnitudes add up to at most √n times that.
// n is bounded by the shapes, unless moving a few inputs shows that outputs are nearly independent.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_ESTIMATE_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_ESTIMATE_H_

#include <functional>
#include <vector>

#include "runner/worker/accuracy/solution.h"

namespace assay {

using Evaluator = std::function<std::vector<Answer>(const std::vector<Doubles>& inputs)>;

// Completes each of `answers` that lacks its terms or its magnitudes.
void EstimateErrorTerms(const Packing& packing, const std::vector<Doubles>& inputs,
                        const Random& random, const Evaluator& evaluate,
                        std::vector<Answer>& answers);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_ESTIMATE_H_
