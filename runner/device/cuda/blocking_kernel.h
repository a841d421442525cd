// A kernel that blocks a CUDA stream while the host queues work behind it. The clock uses it to
// keep launch latency out of a time, and the order check to expose work on other streams.
//
// One GPU thread spins until the host sets a word of shared memory. It gives up after a timeout,
// because the host may in turn be waiting for the GPU. That happens when a first launch loads code,
// and when the kernel under test allocates or synchronises.
#ifndef ASSAY_RUNNER_DEVICE_CUDA_BLOCKING_KERNEL_H_
#define ASSAY_RUNNER_DEVICE_CUDA_BLOCKING_KERNEL_H_

#include <chrono>
#include <cstdint>

#include "runner/device/cuda/ptx_module.h"

namespace assay::cuda {

class BlockingKernel {
 public:
  // These lie in memory that the host and the GPU share.
  struct Flags {
    uint32_t open;
    uint32_t gave_up;
  };

  // Blocks `stream` until this object is destroyed, or until `timeout` has passed.
  class Hold {
   public:
    // The stream is the context's or the default one. The GPU must have got past that stream's
    // previous hold, because both use the same flags.
    Hold(BlockingKernel& blocker, Handle stream, std::chrono::nanoseconds timeout);
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() { flags_.open = 1; }

   private:
    volatile Flags& flags_;
  };

  explicit BlockingKernel(const Context& context);

  // Whether the last hold of `stream` timed out. Ask only once that is idle.
  bool GaveUp(Handle stream) const { return FlagsOf(stream).gave_up != 0; }

  // Queues a kernel that does nothing.
  void LaunchNothing(Handle stream) const { module_.Launch(nothing_, stream, nullptr); }

  // The source of the kernels `block(Flags*, uint64_t timeout_ns)` and `nothing()`.
  static const char* Ptx();

 private:
  static size_t PlaceOf(Handle stream) { return stream == nullptr ? 1 : 0; }
  volatile Flags& FlagsOf(Handle stream) const {
    return static_cast<Flags*>(module_.shared())[PlaceOf(stream)];
  }

  PtxModule module_;
  Handle kernel_;
  Handle nothing_;
};

}  // namespace assay::cuda

#endif  // ASSAY_RUNNER_DEVICE_CUDA_BLOCKING_KERNEL_H_
