// Catches a kernel that does some of its work on another stream than the one it was given. Such a
// kernel is right on an idle GPU, and races with its neighbours in a real model.
//
// When the kernel is called, its stream is blocked and its operands hold only marker bytes. Their
// real contents are queued on the stream, just ahead of the kernel's work. Two snapshots are queued
// too, one before and one after that work. A changed marker in the first was written too early, and
// an operand that differs from the second was written too late. Work that only reads too early
// computes on markers, and so fails against the reference. A kernel that keeps to its stream can
// never be blamed.
//
// Work on the default stream can also be right only because it comes early, as when it clears a
// counter of the kernel's own. So every second run blocks the default stream too, until the
// kernel's stream has finished.
//
// The copies take three times the memory that is watched. If the GPU has no room for that, only
// some stretches of each large operand are watched, which include both of its ends.
#ifndef ASSAY_RUNNER_DEVICE_CUDA_CUDA_ORDER_H_
#define ASSAY_RUNNER_DEVICE_CUDA_CUDA_ORDER_H_

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "runner/device/cuda/blocking_kernel.h"
#include "runner/device/cuda/memory_comparer.h"

namespace assay::cuda {

class OrderCheck {
 public:
  using Operands = std::span<const std::span<std::byte>>;

  OrderCheck(const Context& context, BlockingKernel& blocker)
      : context_(context),
        blocker_(blocker),
        comparer_(context),
        free_stream_(context.NewStream()) {}

  // Implements Device::ExecuteOrdered.
  bool Execute(const std::function<void()>& launch, Operands operands, bool default_last);

 private:
  // One stretch of an operand, with its real contents and its two snapshots.
  struct Watched {
    std::span<std::byte> memory;
    std::byte marker;
    std::span<std::byte> contents;
    std::span<std::byte> before;
    std::span<std::byte> after;
  };

  std::vector<Watched> Watch(Operands operands);
  void LetRun(Handle stream) const;
  void ThrowIfUnordered(const std::vector<Watched>& watched) const;

  const Context& context_;
  BlockingKernel& blocker_;
  MemoryComparer comparer_;
  Owned free_stream_;  // Nothing blocks it, so its work runs as soon as this process has the GPU.
  std::unique_ptr<Block> copies_;
};

}  // namespace assay::cuda

#endif  // ASSAY_RUNNER_DEVICE_CUDA_CUDA_ORDER_H_
