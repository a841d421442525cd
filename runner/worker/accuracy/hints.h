// Says when a wrong output is only a matter of convention, or of a trait that was not declared.
// Each guess is tried: it is named only if the output then passes.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_HINTS_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_HINTS_H_

#include <cstddef>
#include <string>

#include "runner/worker/accuracy/output_check.h"

namespace assay {

// Returns a few words, or an empty string. `failed` is the check of `data`, which is output number
// `output`. Traits are tried only if the errors `may_be_rounding`.
std::string FindHint(SolvedCase& solved, size_t output, const proto::CompareRequest& request,
                     const OutputCheck& failed, const std::byte* data, bool may_be_rounding);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_HINTS_H_
