// Looks for wrong values in the rows of a very large output that the sample (sampling.h) leaves
// out.
//
// Screening never accuses a kernel. Rows that look wrong become suspects, which are added to the
// sample, computed by the reference and compared like any other row.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_SCREEN_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_SCREEN_H_

#include <span>
#include <vector>

#include "runner/worker/accuracy/compare.h"
#include "runner/worker/accuracy/solution.h"

namespace assay {

// Returns rows outside the sample that hold NaN, infinity or poison. Any of those can be the right
// answer, so only the reference can tell, and there may be too many rows for it. Rows with the same
// odd columns probably have the same cause, so some rows of each such kind are chosen, the rarest
// kind first.
std::vector<RowRange> FindSuspects(const Answer& answer, std::span<const RunOutput> runs);

struct Screening {
  std::vector<RowRange> suspects;
  // How many elements of each row outside the sample were compared with their limits.
  int64_t columns = 0;
  bool skipped = false;         // Some rows outside the sample were not screened.
  proto::OutputAccuracy worst;  // Only the fields about the worst of those elements are set.
};

// Screens by RowChecksums or block by block, if the op allows either. `answer` is one of
// `solution`'s, and `inputs` are the solution's packed inputs.
Screening Screen(const Solution& solution, const Answer& answer,
                 const proto::CompareRequest& request, std::span<const std::byte> inputs,
                 std::span<const RunOutput> runs);

// Adds the screened elements to the `facts` of a sample whose rows have `width` elements, unless
// either has wrong ones.
void AddScreened(const Screening& screening, int64_t width, proto::OutputAccuracy& facts);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_SCREEN_H_
