// Excuses the few elements for which an estimated limit is too low by chance.
//
// A kernel's formula may round terms that the reference's never forms. Attention's gradient, taken
// from the stored output, is an example. The estimate sees such terms only through their sum, and
// in the odd row that sum happens to be small.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_STRAYS_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_STRAYS_H_

#include <span>

#include "runner/worker/accuracy/compare.h"

namespace assay {

// Whether `facts`, of a floating-point output with estimated `limits`, may be those of strays.
bool MayBeStrays(const DerivedLimits& limits, const proto::OutputAccuracy& facts);

// Widens the limits of `misses` as far as a stray may go.
void ExcuseStrays(const DerivedLimits& limits, std::span<const Miss> misses, Leeway& leeway);

// A kernel may round something as large as its inputs, such as a log-sum-exp, and then take its
// exponential. Where the reference saturates, the estimate does not see that. This widens the
// limits of `misses` by such a rounding, if `largest_input` is large enough for it to matter.
void ExcuseRoundedExponents(const DerivedLimits& limits, std::span<const Miss> misses,
                            double largest_input, Leeway& leeway);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_STRAYS_H_
