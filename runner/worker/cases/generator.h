// Generates an op's cases from its space. docs/cases.md says which.
//
// Goldens and skip lists name these cases. So once a case set is released, neither this code's
// draws nor a built-in op's space may change for it.
#ifndef ASSAY_RUNNER_WORKER_CASES_GENERATOR_H_
#define ASSAY_RUNNER_WORKER_CASES_GENERATOR_H_

#include "runner/proto/worker.pb.h"
#include "runner/worker/kernel/plugin.h"

namespace assay {

// Fills the reply's cases, and its space if anything was drawn. Throws InputError.
void AnswerCases(const Plugin::Op& op, const proto::CasesRequest& request, proto::Reply& reply);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_CASES_GENERATOR_H_
