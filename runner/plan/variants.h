// The ways in which a case is put to a kernel: as it is, in other layouts, with other thread
// counts, after other calls, and in smaller batches. None changes the right answer.
#ifndef ASSAY_RUNNER_PLAN_VARIANTS_H_
#define ASSAY_RUNNER_PLAN_VARIANTS_H_

#include <vector>

#include "runner/plan/catalogue.h"

namespace assay {

inline bool OwesBatchInvariance(const Implementation& kernel, const Options& options) {
  return options.accuracy && (options.batch_invariant || kernel.traits.batch_invariant());
}

// Whether the test follows another call, whose traces an earlier test's could hide.
inline bool ProbesState(const proto::Variant& variant) {
  return variant.has_previous_case() || variant.new_values() || variant.one_value();
}

// Whether the run can spend on this kernel what the case costs.
bool CanAfford(const Implementation& kernel, const proto::Case& instance, const Options& options);

// The kernel's tests of the case, other than the plain one. `probes` are all of its op's.
std::vector<proto::Variant> VariantsOf(const KernelEntry& kernel, const proto::Case& instance,
                                       const std::vector<const proto::Case*>& probes,
                                       const Options& options);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_VARIANTS_H_
