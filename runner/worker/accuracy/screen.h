// Looks for wrong values in the rows that a sample leaves out, where an op allows that at little
// cost. It gives no verdict: rows that look wrong are added to the sample, which is judged as ever.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_SCREEN_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_SCREEN_H_

#include <span>
#include <vector>

#include "runner/worker/accuracy/compare.h"
#include "runner/worker/accuracy/solution.h"

namespace assay {

// Rows outside answer.rows that the reference should compute too.
std::vector<RowRange> FindSuspects(const Answer& answer, std::span<const RunOutput> runs);

struct Screening {
  std::vector<RowRange> suspects;
  int64_t columns = 0;  // Of each row left out, this many elements were held against their limits.
  proto::OutputAccuracy worst;  // Only its fields about the worst of those elements are set.
};

// `answer` is one of `solution`'s, whose packed inputs are `inputs`.
Screening Screen(const Solution& solution, const Answer& answer,
                 const proto::CompareRequest& request, std::span<const std::byte> inputs,
                 std::span<const RunOutput> runs);

// Adds the screened elements to the facts of a sample with rows of `width`, unless either has wrong
// ones.
void AddScreened(const Screening& screening, int64_t width, proto::OutputAccuracy& facts);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_SCREEN_H_
