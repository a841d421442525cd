// What the differences from a baseline mean for a run's status.
#ifndef ASSAY_RUNNER_VERDICT_APPLY_H_
#define ASSAY_RUNNER_VERDICT_APPLY_H_

#include "runner/proto/result.pb.h"

namespace assay {

struct BaselineRules {
  bool fail_on_counters = false;
  bool fail_inconclusive = false;
  // The old side ran just now, against the same references and goldens, so its failing to match
  // them excuses nothing that is their fault.
  bool same_references = false;
  bool updating_goldens = false;  // They are about to allow the new errors.
};

// Takes judged results whose `baseline` is set, and whose timings have their verdicts.
// - A test that fails as it did before no longer fails the run, and gets `failed_before`.
// - One that is slower, or declines a case that it passed, becomes a REGRESSION. So does one that
//   is less accurate, unless its golden allows the new error.
void ApplyBaseline(proto::Results& results, const BaselineRules& rules);

}  // namespace assay

#endif  // ASSAY_RUNNER_VERDICT_APPLY_H_
