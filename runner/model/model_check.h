// Checks a model test: each node on the inputs that it received, and then the outputs. The runner
// steps the kernel worker from call to call, so that even a crash or a hang has a node.
#ifndef ASSAY_RUNNER_MODEL_MODEL_CHECK_H_
#define ASSAY_RUNNER_MODEL_MODEL_CHECK_H_

#include "runner/model/model_workers.h"
#include "runner/run/phases.h"

namespace assay {

// Adds what was measured to a NewResult. `reference` is that of the job. Throws Interrupted and
// InputError.
void CheckModel(const RunContext& run, Lane& lane, ModelReference& reference,
                const Attempt& attempt, proto::Result& result);

// Fails the tests of a --use that took no node in any test. Where no other test ran either, they
// stay skipped, and the run ends as one with bad input.
void FailIdleUses(Ledger& ledger);

}  // namespace assay

#endif  // ASSAY_RUNNER_MODEL_MODEL_CHECK_H_
