// Checks a model test: each node on the inputs that it received, and then the outputs. The runner
// steps the kernel worker from call to call, so that even a crash or a hang has a node.
#ifndef ASSAY_RUNNER_MEASURE_MODEL_CHECK_H_
#define ASSAY_RUNNER_MEASURE_MODEL_CHECK_H_

#include "runner/measure/model_workers.h"
#include "runner/measure/phases.h"

namespace assay {

// Adds what was measured to a NewResult. `reference` is that of the job. Throws Interrupted and
// InputError.
void CheckModel(const RunContext& run, Lane& lane, ModelReference& reference,
                const Attempt& attempt, proto::Result& result);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_MODEL_CHECK_H_
