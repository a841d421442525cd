// The generated cases in which one or two sizes are far longer than those that are drawn.
#ifndef ASSAY_RUNNER_WORKER_CASES_LONG_CASES_H_
#define ASSAY_RUNNER_WORKER_CASES_LONG_CASES_H_

#include "runner/worker/cases/case_set.h"

namespace assay {

// Takes each size alone past what 8, 15, 16 and 23 bits can count.
void AddLongCases(CaseSet& set);

// Takes each length of a sum to many thousands while the batches and heads are several too, as a
// wrong stride needs. Such sums also get each recipe, and each option at the usual sizes.
void AddCrowdedLongCases(CaseSet& set);

// Takes each two sizes to many tiles at once, as a fault in the order of tiles needs.
void AddLongPairs(CaseSet& set);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_CASES_LONG_CASES_H_
