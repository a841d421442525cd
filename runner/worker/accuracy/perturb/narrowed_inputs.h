// What a kernel's traits say that it does to its inputs, done to the reference's. This works for
// any op, and holds where a bound to first order would not, as when an input overflows f16.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_NARROWED_INPUTS_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_NARROWED_INPUTS_H_

#include <cstddef>
#include <span>
#include <vector>

#include "runner/worker/accuracy/compare.h"
#include "runner/worker/accuracy/perturb/perturber.h"

namespace assay {

// Rounds or truncates `value` to `bits` of significand.
double CutTo(double value, int bits, bool truncate);

// Adds to `leeway.widened` each of `misses` that the reference gives too, once its inputs are cut
// to `bits` or, for 11 bits, cast to f16. They are of output `output`, for which `limits` are.
void ExcuseNarrowedInputs(const InputPerturber& perturber, const DerivedLimits& limits,
                          size_t output, int bits, std::span<const Miss> misses, Leeway& leeway);

// For each of `answers`, the RMS error that each element gets from the trait `quantized_inputs`.
// With `half_scales`, the scales of the blocks are f16.
std::vector<Doubles> MeasureQuantization(const InputPerturber& perturber,
                                         const std::vector<Answer>& answers,
                                         const proto::Traits& traits, bool half_scales);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_NARROWED_INPUTS_H_
