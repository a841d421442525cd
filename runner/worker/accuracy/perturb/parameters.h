// Finds how far an output depends on numbers that are no floating-point inputs, and that a kernel
// still computes with in f32: the op's attributes, and integers such as positions.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_PARAMETERS_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_PARAMETERS_H_

#include <vector>

#include "runner/worker/accuracy/solution.h"

namespace assay {

// For each output of `solution`, the sensitivity that those numbers give its elements. `inputs` are
// the solution's.
std::vector<Doubles> MeasureParameters(const Solution& solution,
                                       const std::vector<Doubles>& inputs);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_PARAMETERS_H_
