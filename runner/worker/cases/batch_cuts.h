// Finds out along which axes a case is a batch. The op's shapes show which axes grow with a size,
// and its reference shows on a tiny case whether the rows along them stand alone. So no kernel is
// held to a batch invariance that its op does not have.
#ifndef ASSAY_RUNNER_WORKER_CASES_BATCH_CUTS_H_
#define ASSAY_RUNNER_WORKER_CASES_BATCH_CUTS_H_

#include "runner/worker/kernel/plugin.h"

namespace assay {

// Adds a cut to `instance`, which was made from `spec`, if the space's size `index` is a batch of
// two or more rows in it.
void AddBatchCut(const Plugin::Op& op, const proto::Space& space, int index,
                 const proto::CaseSpec& spec, proto::Case& instance);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_CASES_BATCH_CUTS_H_
