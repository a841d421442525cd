// Judges the times in two files from another tool. They are separate runs, so the samples of each
// share that run's luck, and say less than their number suggests. The threshold therefore decides,
// and the samples can only cast doubt on it.
#ifndef ASSAY_RUNNER_VERDICT_OTHER_TIMES_H_
#define ASSAY_RUNNER_VERDICT_OTHER_TIMES_H_

#include "runner/proto/result.pb.h"

namespace assay {

// Gives each of `now`'s times a ratio, an interval and its finding, and notes how it decided.
void JudgeOtherTimes(const proto::Results& old, proto::Results& now, double threshold_percent);

}  // namespace assay

#endif  // ASSAY_RUNNER_VERDICT_OTHER_TIMES_H_
