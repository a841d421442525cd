// The rules that turn facts, entries and differences from goldens into a verdict. No file is read.
#ifndef ASSAY_RUNNER_VERDICT_JUDGE_H_
#define ASSAY_RUNNER_VERDICT_JUDGE_H_

#include <vector>

#include "runner/policy/golden/golden_compare.h"
#include "runner/policy/policy.h"
#include "runner/policy/skiplist/skip_lists.h"

namespace assay {

// Sets the verdicts, causes and messages, `fails_run` and notes, as Policy::Judge describes.
void JudgeResult(const PolicyOptions& options, const Applied& applied,
                 const std::vector<GoldenDifference>& differences, proto::Result& result);

}  // namespace assay

#endif  // ASSAY_RUNNER_VERDICT_JUDGE_H_
