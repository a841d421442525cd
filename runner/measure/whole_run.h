// Facts that no single test shows, such as that a kernel declined all of its cases. Where a shard's
// own tests leave such a question open, it checks tests of the other shards, cheapest first, until
// one answers it. So each shard's verdicts and exit status are right without a merge.
#ifndef ASSAY_RUNNER_MEASURE_WHOLE_RUN_H_
#define ASSAY_RUNNER_MEASURE_WHOLE_RUN_H_

#include <functional>

#include "runner/measure/accuracy_phase.h"
#include "runner/plan/claims.h"

namespace assay {

// Stops at the first of the other shards' tests for which it holds.
bool AnyElsewhere(const Plan& plan, const std::function<bool(const Job&, const Test&)>& holds);

// Gives the cause DECLINED_ALL to the tests of each kernel that computed nothing, though it was
// neither unavailable nor skip-listed.
void FindIdleKernels(const Plan& plan, const Options& options, const SpotCheck& check,
                     Measurements& measurements);

// The same for the model tests of a --use that took no node in any test. If no other test ran
// either, they stay declined, and the run ends as one with bad input.
void FindIdleUses(const Plan& plan, const SpotCheck& check, Measurements& measurements);

// Returns the gaps of the claims that no test has met. A shard answers for those claims that it has
// a test of, and for those that have none.
std::vector<proto::Gap> FindUnmetClaims(const std::vector<Claim>& claims, const SpotCheck& check,
                                        const Measurements& measurements);

// Whether all of this shard's tests were skipped, and one of another shard is not.
bool OnlyOthersRun(const Plan& plan, const SpotCheck& check, const Measurements& measurements);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_WHOLE_RUN_H_
