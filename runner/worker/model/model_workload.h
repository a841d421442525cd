// A whole model as something that the speed gate can time.
#ifndef ASSAY_RUNNER_WORKER_MODEL_MODEL_WORKLOAD_H_
#define ASSAY_RUNNER_WORKER_MODEL_MODEL_WORKLOAD_H_

#include <memory>

#include "runner/worker/model/model_host.h"
#include "runner/worker/timing/workload.h"

namespace assay {

// Borrows `host`. Its reply to a VerifyRequest is a ModelReply with facts, times by op among them.
std::unique_ptr<Workload> MakeModelWorkload(const ModelHost& host,
                                            const proto::TimeRequest& request);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_MODEL_MODEL_WORKLOAD_H_
