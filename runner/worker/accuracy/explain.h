// Helps the user to find the fault behind a wrong output. It says what the wrong elements have in
// common, such as "only in the last 3 columns; all zero", and draws a small map of where they are.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_EXPLAIN_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_EXPLAIN_H_

#include <cstddef>
#include <span>
#include <string>

#include "runner/worker/accuracy/compare.h"

namespace assay {

// Sets the `pattern` and `error_map` of `facts` for `runs[failed]`. The pattern stays empty when
// the errors have nothing in common.
// Returns false if the errors are of a kind that no arithmetic explains, such as a constant factor.
bool Explain(const DerivedLimits& limits, const proto::CompareRequest& request,
             std::span<const RunOutput> runs, size_t failed, proto::OutputAccuracy& facts);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_EXPLAIN_H_
