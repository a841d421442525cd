// What can only be said of a whole run. Where its own tests leave the answer open, a shard tries
// those of the others, cheapest first, until one settles it. So its verdicts and its exit status
// need no merge to be right.
#ifndef ASSAY_RUNNER_MEASURE_WHOLE_RUN_H_
#define ASSAY_RUNNER_MEASURE_WHOLE_RUN_H_

#include <functional>

#include "runner/measure/phases.h"

namespace assay {

// Stops at the first of the other shards' tests for which it holds.
bool AnyElsewhere(const Plan& plan, const std::function<bool(const Job&, const Test&)>& holds);

void FailKernelsThatDeclineAll(const Plan& plan, const Probe& probe, Ledger& ledger);

// Fails the skipped tests of a --use that has no test that ran. If no other test ran either they
// stay skipped, and the run ends as one with bad input.
void FailIdleUses(const Plan& plan, const Probe& probe, Ledger& ledger);

// Whether all of this shard's tests were skipped, and one of another shard is not.
bool OnlyOthersRun(const Plan& plan, const Probe& probe, const Ledger& ledger);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_WHOLE_RUN_H_
