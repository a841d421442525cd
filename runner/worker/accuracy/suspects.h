// Looks through the rows that a sample leaves out, for NaN, infinity and poison.
//
// Any of those can be the right answer, so the rows that have them are only suspects, for the
// reference to judge. There may be too many for that. Rows with the same odd columns probably have
// the same cause, so each such kind gets its turn, the rarest first.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_SUSPECTS_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_SUSPECTS_H_

#include <span>
#include <vector>

#include "runner/worker/accuracy/pattern.h"
#include "runner/worker/accuracy/solution.h"

namespace assay {

// Rows outside answer.rows that the reference should compute too.
std::vector<RowRange> FindSuspects(const Answer& answer, std::span<const RunOutput> runs);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_SUSPECTS_H_
