// Chooses the cases of --quick. They are among the standard ones, so goldens and skip lists hold.
#ifndef ASSAY_RUNNER_PLAN_QUICK_H_
#define ASSAY_RUNNER_PLAN_QUICK_H_

#include <vector>

#include "runner/plan/options.h"

namespace assay {

// Keeps a few small cases that together have each recipe, each option and each kind of size, one
// probe, and for --performance the smallest timed case.
void KeepQuickCases(const Options& options, std::vector<proto::Case>& cases);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_QUICK_H_
