#include "runner/device/cuda/cuda_device.h"

#include "runner/base/fault.h"
#include "runner/device/cuda/cuda_identity.h"

namespace assay {

proto::Environment CudaDevice::Identify() { return cuda::Describe(context_); }

void CudaDevice::Fill(std::span<std::byte> memory, std::byte value) {
  context_.Fill(memory, value);
  // Prepare gets its memory from here, and may write to it from any stream.
  context_.WaitForStream("filling memory");
}

std::span<const std::byte> CudaDevice::Read(std::span<const std::byte> memory,
                                            std::vector<std::byte>& staging) {
  context_.Download(memory, staging);
  return staging;
}

void CudaDevice::Execute(const std::function<void()>& launch) {
  context_.WaitForDevice("setting up the operands");
  launch();
  context_.WaitForDevice("running the kernel");
}

void CudaDevice::ExecuteOrdered(const std::function<void()>& launch,
                                std::span<const std::span<std::byte>> operands, uint64_t schedule) {
  order_.Execute(launch, operands, /*default_last=*/schedule % 2 == 0);
}

cuda::Clock& CudaDevice::clock() { return clock_ ? *clock_ : clock_.emplace(context_, gate_); }

// A held stream takes about a thousand launches. Copies that stay in the cache must share it with
// the other operands, and large GPUs split theirs in two.
Batching CudaDevice::batching() const {
  return {.least_ns = 1e6,
          .most_calls = 128,
          .cached_bytes = static_cast<size_t>(context_.Get(cuda::kL2Bytes)) / 8};
}

bool CudaDevice::EvictCache() {
  if (eviction_ == nullptr) {
    eviction_ = context_.Allocate(2 * static_cast<size_t>(context_.Get(cuda::kL2Bytes)));
  }
  context_.Fill(eviction_->bytes(), std::byte{0x5A});
  return true;
}

std::function<void()> CudaDevice::Record(const std::function<void()>& launch) {
  if (stream() == nullptr) return {};  // CUDA cannot capture the default stream.
  context_.WaitForDevice("setting up the operands");
  driver_.Check(driver_.cuStreamBeginCapture_v2(stream(), cuda::kRelaxedCapture),
                "starting a graph");
  bool launched = true;
  try {
    launch();
  } catch (const Fault&) {
    // The kernel has run outside a capture, so it is the capture that it cannot bear.
    launched = false;
  }
  cuda::Handle handle = nullptr;
  if (driver_.cuStreamEndCapture(stream(), &handle) != cuda::kSuccess) return {};
  const cuda::Owned graph(handle, driver_.cuGraphDestroy);
  if (!launched) return {};

  driver_.Check(driver_.cuGraphInstantiateWithFlags(&handle, graph.get(), 0), "building a graph");
  const std::shared_ptr<void> built(handle, driver_.cuGraphExecDestroy);
  return [this, built] {
    driver_.Check(driver_.cuGraphLaunch(built.get(), stream()), "launching a graph");
  };
}

}  // namespace assay
