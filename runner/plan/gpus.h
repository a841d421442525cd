// Steers a worker to one GPU.
#ifndef ASSAY_RUNNER_PLAN_GPUS_H_
#define ASSAY_RUNNER_PLAN_GPUS_H_

#include <string>

#include "runner/device/device_kind.h"

namespace assay {

inline std::string ShowOnly(const std::string& gpu) { return GpuKindFor("").ShowOnly(gpu); }

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_GPUS_H_
