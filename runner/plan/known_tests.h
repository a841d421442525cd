// Every test that exists, for finding the skip-list entries that match none.
#ifndef ASSAY_RUNNER_PLAN_KNOWN_TESTS_H_
#define ASSAY_RUNNER_PLAN_KNOWN_TESTS_H_

#include "runner/plan/options.h"
#include "runner/policy/skiplist/check.h"

namespace assay {

// Takes the plugins and the user's cases from `options`, and no filter. Throws InputError.
KnownTests FindKnownTests(const Options& options);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_KNOWN_TESTS_H_
