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
  bool same_file = false;         // Both sides were read from one of assay's files.
};

// Takes judged results whose `baseline` is set.
// - A finding that the old test has too no longer fails the run, unless both sides are one build.
// - A test that passed becomes a REGRESSION if it now declines its case, or is unavailable on the
//   same hardware. So does one that is less accurate, unless its golden allows the new error.
void ApplyBaseline(proto::Results& results, const BaselineRules& rules);

// Makes the results what they would have been without their baseline.
void ForgetBaseline(proto::Results& results);

}  // namespace assay

#endif  // ASSAY_RUNNER_VERDICT_BASELINE_RULES_H_
