// Holds a kernel to the promise that no trait passes a result that is 10% off.
//
// Limits that are derived for long sums in narrow types can be larger than the answer. Whether that
// is the problem's fault or the kernel's is measured: the inputs move by 2%, and the problem is
// well conditioned if the outputs move by no more than a few times that. If so, a ceiling on the
// error applies, whatever the traits.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_CONDITIONING_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_CONDITIONING_H_

#include <cstddef>
#include <vector>

#include "runner/worker/accuracy/limits.h"
#include "runner/worker/accuracy/perturb/perturber.h"

namespace assay {

// For each of `answers`, how far each element moves with the inputs.
std::vector<Doubles> MeasureConditioning(const InputPerturber& perturber,
                                         const std::vector<Answer>& answers);

// Whether `data` has errors so large that the ceiling might fail it. This costs no reference.
bool MayReachCeiling(const DerivedLimits& limits, const std::byte* data);

struct Ceiling {
  // These two are of the whole output. The ratio is its relative error over the most allowed.
  double ratio = 0;
  double derived_ratio = 0;  // Had no tolerance entry applied.
  bool rejects_perturbed = false;
  Doubles limits;  // For each element. Null if the problem is ill conditioned.
};

// `data` is within `limits`, which have `leeway`. `movement` is from MeasureConditioning.
Ceiling FindCeiling(const DerivedLimits& limits, const Leeway& leeway, const Doubles& movement,
                    const proto::Tolerance& tolerance, const std::byte* data);

// The RMS error that a kernel's loose steps may cause where they are amplified, as rounded scores
// are by a sharp softmax. It is zero where the problem is well conditioned.
Doubles AmplifiedErrors(const DerivedLimits& limits, const Doubles& movement);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_CONDITIONING_H_
