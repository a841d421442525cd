// Divides the tests of a run among its shards, so that each gets about the same work. Shards never
// talk to each other: each plans the whole run, and comes to the same division.
#ifndef ASSAY_RUNNER_PLAN_SHARD_SPLIT_H_
#define ASSAY_RUNNER_PLAN_SHARD_SPLIT_H_

#include "runner/plan/plan.h"

namespace assay {

// Leaves the shard's own jobs in `plan.jobs`, moves the others to `plan.elsewhere`, and describes
// the part in `plan.shard`. All tests of a case go to one shard, so its reference is computed once.
void KeepShard(const Options& options, Plan& plan);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_SHARD_SPLIT_H_
