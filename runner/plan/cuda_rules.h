// What planning has to know about GPUs and their simulator.
#ifndef ASSAY_RUNNER_PLAN_CUDA_RULES_H_
#define ASSAY_RUNNER_PLAN_CUDA_RULES_H_

#include <optional>
#include <string>
#include <vector>

#include "runner/plan/options.h"

namespace assay {

// Why a case is skipped on `device`, if that is the simulator and the case would be slow on it.
std::optional<std::string> TooLargeToSimulate(const std::string& device,
                                              const proto::Case& instance, const Options& options);

// The words that start a worker under compute-sanitizer. Throws InputError if it is not installed.
std::vector<std::string> SanitizerCommand();

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_CUDA_RULES_H_
