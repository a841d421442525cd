// The generated cases that are built for a purpose, where the others are drawn at random.
#ifndef ASSAY_RUNNER_WORKER_CASES_SPECIAL_CASES_H_
#define ASSAY_RUNNER_WORKER_CASES_SPECIAL_CASES_H_

#include "runner/worker/cases/case_set.h"

namespace assay {

// Adds the point once for each text of each list of options, where that is cheap enough.
void AddEachOption(CaseSet& set, const Point& point);

// Gives each option a case with two or three of every narrow size, such as batches and heads, since
// shrinking leaves many of them 1, which hides indices that are mixed up. The wide sizes have their
// usual value number `usual`.
void AddBusyCases(CaseSet& set, int usual);

// Adds probes whose previous cases each differ from them in one size or option, or have as many
// elements. A kernel that caches something under a key that lacks the difference then fails.
void AddStateProbes(CaseSet& set);

// Adds cases of thousands of rows along each size that is a batch, for batch invariance.
void AddBatchCases(CaseSet& set);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_CASES_SPECIAL_CASES_H_
