// A model test, or what it is held against, as one side of the speed gate.
#ifndef ASSAY_RUNNER_MEASURE_MODEL_CONTENDER_H_
#define ASSAY_RUNNER_MEASURE_MODEL_CONTENDER_H_

#include <memory>

#include "runner/measure/phases.h"
#include "runner/measure/timing/contender.h"

namespace assay {

// Runs `job` with `backend`, which is that of `test` or of a rival. Either way, its outputs must
// agree with those that `test` was checked on. Borrows all but `backend`.
std::shared_ptr<Contender> MakeModelContender(const RunContext& run, const Job& job,
                                              const Test& test, const ModelBackend& backend);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_MODEL_CONTENDER_H_
