// Applies every rule in its turn. Each function here takes facts and gives judged results.
#ifndef ASSAY_RUNNER_VERDICT_JUDGE_H_
#define ASSAY_RUNNER_VERDICT_JUDGE_H_

#include "runner/measure/command_subject.h"
#include "runner/measure/measure.h"
#include "runner/plan/baseline.h"
#include "runner/policy/policy.h"
#include "runner/proto/result.pb.h"

namespace assay {

// `baseline` is the one that the run was measured with, or null.
proto::Results Judge(MeasuredRun measured, const RunContext& run, const Baseline* baseline);

// Two commands, as one result with the old command's as its baseline.
proto::Results Judge(MeasuredCommands measured, const Options& options);

// Makes `old` the baseline of `now`, in place of any that either had. Both come from files of one
// kind. Throws InputError for a damaged skip list.
void JudgeAgainst(proto::Results old, proto::Results& now, const Options& options,
                  bool same_file = false);

}  // namespace assay

#endif  // ASSAY_RUNNER_VERDICT_JUDGE_H_
