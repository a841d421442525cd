// Holds a stream back while the host queues work behind it.
//
// One GPU thread spins on a word of host memory. It gives up after a time, because the host may be
// waiting for the GPU in turn: a kernel's first launch can load code, which waits for the device,
// and so does a kernel that allocates or synchronises.
#ifndef ASSAY_RUNNER_DEVICE_CUDA_CUDA_GATE_H_
#define ASSAY_RUNNER_DEVICE_CUDA_CUDA_GATE_H_

#include <chrono>
#include <cstdint>

#include "runner/device/cuda/cuda_context.h"

namespace assay::cuda {

class Gate {
 public:
  // In memory that the host and the GPU share.
  struct Flags {
    uint32_t open;
    uint32_t gave_up;
  };

  // Keeps the gate shut for as long as it lives.
  class Hold {
   public:
    // The gate's last hold must have been passed.
    Hold(Gate& gate, Handle stream, std::chrono::nanoseconds patience);
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() { gate_.flags().open = 1; }

   private:
    Gate& gate_;
  };

  explicit Gate(const Context& context);

  // Whether the stream went on before the last hold ended. Ask once the stream is idle.
  bool gave_up() const { return flags().gave_up != 0; }

  // Queues a kernel that does nothing, which shows what a launch costs.
  void LaunchNothing() const { Launch(nothing_, context_.stream(), nullptr); }

  // The kernels `gate(Flags*, uint64_t patience_ns)` and `nothing()`.
  static const char* Ptx();

 private:
  void Launch(Handle kernel, Handle stream, void** arguments) const;
  volatile Flags& flags() const { return *static_cast<Flags*>(flags_.get()); }

  const Context& context_;
  Owned flags_;
  Address flags_on_device_ = 0;
  Owned module_;
  Handle kernel_ = nullptr;
  Handle nothing_ = nullptr;
};

}  // namespace assay::cuda

#endif  // ASSAY_RUNNER_DEVICE_CUDA_CUDA_GATE_H_
