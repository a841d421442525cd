// Asks an op for its cases and works out their shapes.
#ifndef ASSAY_RUNNER_WORKER_OP_CASES_H_
#define ASSAY_RUNNER_WORKER_OP_CASES_H_

#include <vector>

#include "runner/proto/worker.pb.h"
#include "runner/worker/kernel/plugin.h"

namespace assay {

// The cases of `specs`, or the op's standard ones when there are none. Equal cases count once.
// Throws InputError.
std::vector<proto::Case> ResolveCases(const Plugin::Op& op, std::vector<proto::CaseSpec> specs);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_OP_CASES_H_
