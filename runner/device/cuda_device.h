// An NVIDIA GPU: the first one that CUDA_VISIBLE_DEVICES leaves.
#ifndef ASSAY_RUNNER_DEVICE_CUDA_DEVICE_H_
#define ASSAY_RUNNER_DEVICE_CUDA_DEVICE_H_

#include <optional>

#include "runner/device/cuda_context.h"
#include "runner/device/cuda_gate.h"
#include "runner/device/cuda_order.h"
#include "runner/device/device.h"
#include "runner/device/nvml.h"

namespace assay {

class CudaDevice : public Device {
 public:
  CudaDevice();

  proto::Environment Identify() override;
  int32_t dlpack_type() const override { return 2; }
  size_t alignment() const override { return 256; }
  void* stream() override { return context_.stream(); }

  std::unique_ptr<Block> Allocate(size_t bytes) override { return context_.Allocate(bytes); }
  void Fill(std::span<std::byte> memory, std::byte value) override;
  void Upload(std::span<const std::byte> from, std::byte* to) override {
    context_.Upload(from, to);
  }
  void Copy(std::span<const std::byte> from, std::byte* to) override { context_.Copy(from, to); }
  std::span<const std::byte> Read(std::span<const std::byte> memory,
                                  std::vector<std::byte>& staging) override;

  void Execute(const std::function<void()>& launch) override;
  void ExecuteOrdered(const std::function<void()>& launch,
                      std::span<const std::span<std::byte>> operands) override;
  // The stream is held until the whole batch is queued, so the device's time has no launch latency
  // in it. The wall time is the host's time to queue the batch plus the time to run it.
  Elapsed Time(const std::function<void()>& launch) override;

  // Events add microseconds to a sample, and a held stream takes about a thousand launches.
  Batching batching() const override {
    return {.least_ns = 1e6, .most_calls = 128, .cached_bytes = size_t{2} << 20U};
  }
  bool EvictCache() override;
  std::function<void()> Record(const std::function<void()>& launch) override;

 private:
  cuda::Owned NewEvent() const;
  // Starting NVML is slow, and accuracy tests do not need it.
  const cuda::Nvml& nvml();

  cuda::Context context_;
  const cuda::Driver& driver_ = context_.driver();
  cuda::Gate gate_{context_};
  cuda::OrderCheck order_{context_, gate_};
  cuda::Owned start_;
  cuda::Owned stop_;
  std::optional<cuda::Nvml> nvml_;
  std::unique_ptr<Block> eviction_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_DEVICE_CUDA_DEVICE_H_
