// The rules that hold a run against its baseline, but for those on times: which failures are old,
// and what has become worse without being wrong.
#ifndef ASSAY_RUNNER_VERDICT_BASELINE_RULES_H_
#define ASSAY_RUNNER_VERDICT_BASELINE_RULES_H_

#include "runner/proto/result.pb.h"

namespace assay {

struct BaselineRules {
  bool fail_on_counters = false;
  // The old side ran just now, against the same references and goldens, so its failing to match
  // them excuses nothing that is their fault.
  bool same_references = false;
  bool updating_goldens = false;  // They are about to allow the new errors.
};

// Takes judged results whose `baseline` is set.
// - A finding that the old test has too no longer fails the run.
// - A test that declines a case that it passed becomes a REGRESSION. So does one that is less
//   accurate, unless its golden allows the new error.
void ApplyBaseline(proto::Results& results, const BaselineRules& rules);

// Makes the results what they would have been without their baseline.
void ForgetBaseline(proto::Results& results);

}  // namespace assay

#endif  // ASSAY_RUNNER_VERDICT_BASELINE_RULES_H_
