// Runs and times kernels on the host's own processor, in memory that is fenced against overruns.
#ifndef ASSAY_RUNNER_DEVICE_CPU_CPU_DEVICE_H_
#define ASSAY_RUNNER_DEVICE_CPU_CPU_DEVICE_H_

#include "runner/device/device.h"

namespace assay {

class CpuDevice : public Device {
 public:
  proto::Environment Identify() override;
  int32_t dlpack_type() const override { return 1; }
  size_t alignment() const override { return 64; }
  void* stream() override { return nullptr; }
  bool is_host() const override { return true; }

  std::unique_ptr<Block> Allocate(size_t bytes) override;
  void Fill(std::span<std::byte> memory, std::byte value) override;
  void Upload(std::span<const std::byte> from, std::byte* to) override;
  std::span<const std::byte> Read(std::span<const std::byte> memory,
                                  std::vector<std::byte>& staging) override;

  void Execute(const std::function<void()>& launch) override { launch(); }
  // The device's time is the wall time less the cost of reading the clock. If one thread did all
  // the work and never slept, it also leaves out that thread's waits for a core.
  Elapsed Time(const std::function<void()>& launch) override;

 private:
  double clock_ns_ = -1;  // The cost of reading the clock. It is measured on first use.
};

}  // namespace assay

#endif  // ASSAY_RUNNER_DEVICE_CPU_CPU_DEVICE_H_
