// Checks a model test: each node on the inputs that it received, and then the outputs. The runner
// steps the kernel worker from call to call, so that even a crash or a hang has a node.
#ifndef ASSAY_RUNNER_MEASURE_MODEL_MODEL_CHECK_H_
#define ASSAY_RUNNER_MEASURE_MODEL_MODEL_CHECK_H_

#include "runner/measure/measure.h"
#include "runner/measure/model/model_workers.h"

namespace assay {

// Adds what it finds to `result`, and returns samples of the outputs that were right. `reference`
// is that of the job. Throws Interrupted and InputError.
proto::ModelFacts CheckModel(const RunContext& run, WorkerSet& workers, ModelReference& reference,
                             const Attempt& attempt, proto::Result& result);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_MODEL_MODEL_CHECK_H_
