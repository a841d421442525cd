// Flags a time that no hardware could have achieved.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_PLAUSIBLE_H_
#define ASSAY_RUNNER_MEASURE_TIMING_PLAUSIBLE_H_

#include <optional>

#include "runner/measure/timing/verdicts.h"

namespace assay {

// What a call cannot avoid doing.
struct LeastWork {
  double flops = 0;
  double bytes = 0;
};

// The ceilings lie well above any machine of today, so that only work that was skipped, or that
// ended after the clock had stopped, can reach them.
std::optional<SpeedFinding> FindImpossibleSpeed(const proto::Timing& timing, LeastWork work,
                                                const proto::Environment& environment);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_PLAUSIBLE_H_
