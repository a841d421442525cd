// The other ways in which a probe case is put to a kernel.
#ifndef ASSAY_RUNNER_PLAN_VARIANTS_H_
#define ASSAY_RUNNER_PLAN_VARIANTS_H_

#include <vector>

#include "runner/plan/catalogue.h"

namespace assay {

// `probes` are all of the op's. BROADCAST variants need the operand's values repeated.
std::vector<proto::Variant> VariantsOf(const KernelEntry& kernel, const proto::Case& probe,
                                       const std::vector<const proto::Case*>& probes);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_VARIANTS_H_
