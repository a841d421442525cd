// Compares stretches of device memory on the GPU. Downloading them would take most of a test's time
// where a kernel has tens of megabytes of scratch memory, as cuBLAS does.
#ifndef ASSAY_RUNNER_DEVICE_CUDA_MEMORY_COMPARER_H_
#define ASSAY_RUNNER_DEVICE_CUDA_MEMORY_COMPARER_H_

#include <span>
#include <utility>

#include "runner/device/cuda/ptx_module.h"

namespace assay::cuda {

class MemoryComparer {
 public:
  // Two stretches of one size, at any alignment.
  using Pair = std::pair<std::span<const std::byte>, std::span<const std::byte>>;

  explicit MemoryComparer(const Context& context);

  // Compares behind the work on the context's stream, and waits for the answer.
  bool AnyDiffer(std::span<const Pair> pairs) const;

  // The source of `compare(const char* a, const char* b, uint64_t size, uint32_t* differ)`.
  static const char* Ptx();

 private:
  const Context& context_;
  PtxModule module_;
  Handle kernel_;
};

}  // namespace assay::cuda

#endif  // ASSAY_RUNNER_DEVICE_CUDA_MEMORY_COMPARER_H_
