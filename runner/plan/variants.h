// Makes the extra tests that are derived from a probe, which is a small case that its op marks with
// kAssayProbe. Each variant runs the probe with one thing changed: new values in the same buffers,
// another case just before it, the number of threads, or the layout of one operand.
#ifndef ASSAY_RUNNER_PLAN_VARIANTS_H_
#define ASSAY_RUNNER_PLAN_VARIANTS_H_

#include <vector>

#include "runner/plan/catalogue.h"

namespace assay {

// `probes` are all the probes of the op. For a BROADCAST variant, the caller must also make the
// operand's values repeat.
std::vector<proto::Variant> VariantsOf(const KernelEntry& kernel, const proto::Case& probe,
                                       const std::vector<const proto::Case*>& probes);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_VARIANTS_H_
