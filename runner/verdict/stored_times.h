// Holds the times of a run against those of an earlier one.
//
// Two runs differ by whatever the machine was doing, and nothing within either run shows that. So
// each test carries controls: fixed work, timed in the same moments. A test may feel a change of
// the machine more than its controls do, so their drift widens its interval and is not simply
// divided out.
#ifndef ASSAY_RUNNER_VERDICT_STORED_TIMES_H_
#define ASSAY_RUNNER_VERDICT_STORED_TIMES_H_

#include "runner/policy/policy.h"
#include "runner/proto/result.pb.h"

namespace assay {

// Gives each test that both runs timed a ratio, an interval and its finding. `now` has none from
// another baseline. A threshold entry of `policy` comes before `threshold_percent`.
void JudgeStoredTimes(const proto::Results& old, proto::Results& now, const Policy& policy,
                      double threshold_percent);

}  // namespace assay

#endif  // ASSAY_RUNNER_VERDICT_STORED_TIMES_H_
