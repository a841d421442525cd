// The two kinds of device that run CUDA code: NVIDIA's GPUs, and the simulator on the host. The
// runner reaches everything else in this folder through them.
#ifndef ASSAY_RUNNER_DEVICE_CUDA_CUDA_DEVICE_H_
#define ASSAY_RUNNER_DEVICE_CUDA_CUDA_DEVICE_H_

#include "runner/device/device_kind.h"

namespace assay::cuda {

DeviceKind GpuKind();
DeviceKind SimulatorKind();

}  // namespace assay::cuda

#endif  // ASSAY_RUNNER_DEVICE_CUDA_CUDA_DEVICE_H_
