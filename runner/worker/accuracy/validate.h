// Judges the outputs that have many right answers, such as the indices of a top-k, by asking the
// op's validator.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_VALIDATE_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_VALIDATE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "runner/worker/accuracy/output_check.h"

namespace assay {

// Returns the facts that all the validated outputs share. `runs` point at each run's packed
// outputs. Throws Fault if the validator rejects the reference's own answer too.
proto::OutputAccuracy Validate(SolvedCase& solved, const proto::Traits& traits,
                               std::span<const RunOutput> runs);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_VALIDATE_H_
