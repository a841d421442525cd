// Estimates the sizes that error limits need, for a new op whose reference gives only values.
//
// The reference is run again with every input moved by a small random fraction of itself, which
// shows how far each output moves. A sum moves by the root of its terms' squares, and the
// magnitudes of n terms add up to at most √n times that. n is taken from the shapes, unless moving
// only a few inputs shows that each output depends on few of them.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_ESTIMATE_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_ESTIMATE_H_

#include <functional>
#include <vector>

#include "runner/worker/accuracy/solution.h"

namespace assay {

// Runs the reference on `inputs`.
using Evaluator = std::function<std::vector<Answer>(const std::vector<Doubles>& inputs)>;

// Fills in the number of terms and the sizes of each of `answers` that lacks them.
void EstimateErrorTerms(const Packing& packing, const std::vector<Doubles>& inputs,
                        const Random& random, const Evaluator& evaluate,
                        std::vector<Answer>& answers);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_ESTIMATE_H_
