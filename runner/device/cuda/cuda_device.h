// An NVIDIA GPU: the first one that CUDA_VISIBLE_DEVICES leaves.
#ifndef ASSAY_RUNNER_DEVICE_CUDA_CUDA_DEVICE_H_
#define ASSAY_RUNNER_DEVICE_CUDA_CUDA_DEVICE_H_

#include <optional>

#include "runner/device/cuda/cuda_clock.h"
#include "runner/device/cuda/cuda_context.h"
#include "runner/device/cuda/cuda_gate.h"
#include "runner/device/cuda/cuda_order.h"
#include "runner/device/device.h"

namespace assay {

class CudaDevice : public Device {
 public:
  proto::Environment Identify() override;
  int32_t dlpack_type() const override { return 2; }
  size_t alignment() const override { return 256; }
  void* stream() override { return context_.stream(); }
  void UseDefaultStream(bool use) override { context_.UseDefaultStream(use); }
  bool has_streams() const override { return true; }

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
                      std::span<const std::span<std::byte>> operands, uint64_t schedule) override;
  Elapsed Time(const std::function<void()>& launch) override { return clock().Time(launch, true); }
  Elapsed TimeUnheld(const std::function<void()>& launch) override {
    return clock().Time(launch, false);
  }
  void LaunchNothing() override { gate_.LaunchNothing(); }

  Batching batching() const override;
  bool EvictCache() override;
  std::function<void()> Record(const std::function<void()>& launch) override;

 private:
  // It is slow to start, and accuracy tests do not need it.
  cuda::Clock& clock();

  cuda::Context context_;
  const cuda::Driver& driver_ = context_.driver();
  cuda::Gate gate_{context_};
  cuda::OrderCheck order_{context_, gate_};
  std::optional<cuda::Clock> clock_;
  std::unique_ptr<Block> eviction_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_DEVICE_CUDA_CUDA_DEVICE_H_
