// Says which cases the simulator skips.
#ifndef ASSAY_RUNNER_PLAN_CUDA_RULES_H_
#define ASSAY_RUNNER_PLAN_CUDA_RULES_H_

#include "runner/device/device_kind.h"
#include "runner/plan/options.h"

namespace assay {

inline std::optional<std::string> TooLargeToSimulate(const std::string& device,
                                                     const proto::Case& instance,
                                                     const Options& options) {
  return options.huge ? std::nullopt : WhyTooLargeFor(KindOf(device), instance);
}

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_CUDA_RULES_H_
