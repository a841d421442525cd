// Reads a GPU's state through NVIDIA's management library, if the machine has it. Nothing is ever
// set.
#ifndef ASSAY_RUNNER_DEVICE_CUDA_NVML_H_
#define ASSAY_RUNNER_DEVICE_CUDA_NVML_H_

#include <cstdint>
#include <string>

#include "runner/device/cuda/cuda_driver.h"

namespace assay::cuda {

class Nvml {
 public:
  explicit Nvml(const std::string& bus_id);

  // Empty when unknown.
  const std::string& driver_version() const { return driver_version_; }
  // Whether heat or a fault of the power supply is holding the clocks down now. False when unknown.
  bool Throttled() const;

 private:
  Owned session_;
  Handle device_ = nullptr;
  int (*get_reasons_)(Handle device, uint64_t* reasons) = nullptr;
  std::string driver_version_;
};

}  // namespace assay::cuda

#endif  // ASSAY_RUNNER_DEVICE_CUDA_NVML_H_
