// The rules about a test's costs other than the time of its typical call.
#ifndef ASSAY_RUNNER_VERDICT_ASPECT_RULES_H_
#define ASSAY_RUNNER_VERDICT_ASPECT_RULES_H_

#include "runner/base/stats/decision.h"
#include "runner/measure/timing/speed_facts.h"
#include "runner/proto/result.pb.h"

namespace assay {

// Adds a finding for each gate on an aspect that is missed or undecided. If `other` is the
// comparand that the timing's `against` describes, that gets the aspects too. `other` has ratios.
void JudgeAspects(const Comparand& other, const Bounds& bounds, proto::Result& result);

}  // namespace assay

#endif  // ASSAY_RUNNER_VERDICT_ASPECT_RULES_H_
