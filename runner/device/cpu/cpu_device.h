// The host's own processor and memory.
#ifndef ASSAY_RUNNER_DEVICE_CPU_CPU_DEVICE_H_
#define ASSAY_RUNNER_DEVICE_CPU_CPU_DEVICE_H_

#include "runner/device/cpu/cpu_clock.h"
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
  Elapsed Time(const std::function<void()>& launch) override { return clock_.Time(launch); }

 private:
  CpuClock clock_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_DEVICE_CPU_CPU_DEVICE_H_
