// What a run owes. Whatever the user named, such as a plugin, a pattern or a speed gate, is a claim
// that the run must back with a test that computes something. A claim that no test backs becomes a
// gap in the results.
#ifndef ASSAY_RUNNER_PLAN_CLAIMS_H_
#define ASSAY_RUNNER_PLAN_CLAIMS_H_

#include <vector>

#include "runner/plan/plan.h"
#include "runner/policy/policy.h"

namespace assay {

struct PlannedTest {
  const Job* job;
  const Test* test;
};

struct Claim {
  proto::Gap gap;                  // What to report if it stays unmet.
  std::vector<PlannedTest> tests;  // Any one of these meets it. They may be other shards'.
  bool needs_time = false;         // Only a test that is right meets it, as no other is timed.
};

// The claims point into `plan`. Throws InputError for a damaged golden file.
std::vector<Claim> ListClaims(const Plan& plan, const Options& options, const Policy& policy);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_CLAIMS_H_
