// Finds work that the runner's stream does not order.
//
// The operands hold markers when the kernel is called, and the stream is held. Their real contents
// arrive on the stream, just ahead of the kernel's work. Copies on the stream show the operands
// before and after that work, so a marker that has changed was written too early, and an operand
// that differs from its later copy too late. Work that only reads too early computes on markers,
// and fails against the reference. None of this can blame a kernel that keeps to its stream.
//
// Work on the default stream can also be right by coming early, as when it clears a counter of the
// kernel's own. So in every other run that stream is held too, until the runner's has finished.
//
// The copies take three times the memory that is watched. Where the GPU has no room for that, it is
// only some stretches of each large operand, with both of its ends.
#ifndef ASSAY_RUNNER_DEVICE_CUDA_CUDA_ORDER_H_
#define ASSAY_RUNNER_DEVICE_CUDA_CUDA_ORDER_H_

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "runner/device/cuda/cuda_gate.h"

namespace assay::cuda {

class OrderCheck {
 public:
  using Operands = std::span<const std::span<std::byte>>;

  OrderCheck(const Context& context, Gate& gate)
      : context_(context), gate_(gate), default_gate_(context) {}

  // As Device::ExecuteOrdered.
  void Execute(const std::function<void()>& launch, Operands operands, bool default_last);

 private:
  struct Watched {
    std::span<std::byte> memory;
    std::byte marker;
    std::span<std::byte> contents;
    std::span<std::byte> before;
    std::span<std::byte> after;
  };

  std::vector<Watched> Watch(Operands operands);
  void LetRun(Handle stream) const;
  void Judge(const std::vector<Watched>& watched);

  const Context& context_;
  Gate& gate_;
  Gate default_gate_;
  std::unique_ptr<Block> copies_;
  std::vector<std::byte> then_;
  std::vector<std::byte> now_;
};

}  // namespace assay::cuda

#endif  // ASSAY_RUNNER_DEVICE_CUDA_CUDA_ORDER_H_
