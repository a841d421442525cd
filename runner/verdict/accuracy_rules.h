// The rules about a test's outputs: what its check found, its goldens, and the xfail and flaky
// entries of skip lists.
#ifndef ASSAY_RUNNER_VERDICT_ACCURACY_RULES_H_
#define ASSAY_RUNNER_VERDICT_ACCURACY_RULES_H_

#include "runner/policy/policy.h"
#include "runner/proto/result.pb.h"

namespace assay {

// Takes a result whose check has left `accuracy.measured_cause` and `accuracy.message`. Adds the
// findings, and sets `accuracy.measured_verdict`, `accuracy.golden` and `entries`.
void JudgeAccuracy(const Policy& policy, const proto::Environment& environment,
                   proto::Result& result);

}  // namespace assay

#endif  // ASSAY_RUNNER_VERDICT_ACCURACY_RULES_H_
