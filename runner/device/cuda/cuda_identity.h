// Describes an NVIDIA GPU for result files and hardware conditions: its model, the versions of its
// libraries, its peak rates, and how many tests it has room for.
#ifndef ASSAY_RUNNER_DEVICE_CUDA_CUDA_IDENTITY_H_
#define ASSAY_RUNNER_DEVICE_CUDA_CUDA_IDENTITY_H_

#include "runner/device/cuda/cuda_context.h"
#include "runner/proto/result.pb.h"

namespace assay::cuda {

// Throws Fault.
proto::Environment Describe(const Context& context);

}  // namespace assay::cuda

#endif  // ASSAY_RUNNER_DEVICE_CUDA_CUDA_IDENTITY_H_
