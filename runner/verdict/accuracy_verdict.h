// What the facts of one test say by themselves, before goldens and skip lists.
#ifndef ASSAY_RUNNER_VERDICT_ACCURACY_VERDICT_H_
#define ASSAY_RUNNER_VERDICT_ACCURACY_VERDICT_H_

#include "runner/proto/worker.pb.h"

namespace assay {

// Whether the kernel ran and had no element to compute.
bool HasEmptyOutputs(const proto::Accuracy& accuracy);

// Both set `measured_verdict`, `measured_cause` and `message`.
void JudgeOutputs(proto::Accuracy& accuracy);
void JudgeFault(const proto::Fault& fault, proto::Accuracy& accuracy);

}  // namespace assay

#endif  // ASSAY_RUNNER_VERDICT_ACCURACY_VERDICT_H_
