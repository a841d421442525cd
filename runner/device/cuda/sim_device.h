// The host's memory, for CUDA kernels that a plugin runs in its own simulator.
#ifndef ASSAY_RUNNER_DEVICE_CUDA_SIM_DEVICE_H_
#define ASSAY_RUNNER_DEVICE_CUDA_SIM_DEVICE_H_

#include "runner/device/cpu/cpu_device.h"

namespace assay {

class SimDevice : public CpuDevice {
 public:
  proto::Environment Identify() override {
    proto::Environment sim;
    sim.set_device("cuda-sim");
    sim.set_model("CUDA simulator");
    sim.set_architecture("cuda-sim");
    sim.add_tags("cuda-sim");
    return sim;
  }
  size_t alignment() const override { return 256; }
  // Its own only has to differ from the default stream.
  void* stream() override { return default_stream_ ? nullptr : this; }
  void UseDefaultStream(bool use) override { default_stream_ = use; }
  bool has_streams() const override { return true; }

 private:
  bool default_stream_ = false;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_DEVICE_CUDA_SIM_DEVICE_H_
