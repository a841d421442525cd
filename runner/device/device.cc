#include "runner/device/device.h"

#include "runner/base/fault.h"
#include "runner/device/cpu/cpu_device.h"
#include "runner/device/cuda/cuda_device.h"
#include "runner/device/cuda/sim_device.h"

namespace assay {

std::unique_ptr<Device> OpenDevice(std::string_view name) {
  if (name == "cpu") return std::make_unique<CpuDevice>();
  if (name == "cuda") return std::make_unique<CudaDevice>();
  if (name == "cuda-sim") return std::make_unique<SimDevice>();
  throw Fault(proto::UNAVAILABLE, "this build has no support for it");
}

int CountGpus() {
  const cuda::Driver driver = cuda::Driver::Load();
  int count = 0;
  driver.Check(driver.cuInit(0), "starting the driver");
  driver.Check(driver.cuDeviceGetCount(&count), "counting the GPUs");
  return count;
}

}  // namespace assay
