// A launch and dynamic shared memory as functions, for nvcc and for the simulator. The simulator
// also takes CUDA's own syntax, so new code does not need these.
//
//   assay::Launch(Kernel, grid, block, bytes, stream, x, y);
//   float* tile = assay::DynamicShared<float>();
//
// In any other build this header is empty.
#ifndef ASSAY_LAUNCH_H_
#define ASSAY_LAUNCH_H_

#if defined(ASSAY_CUDA_SIM)

#include <utility>

#include "assay/sim/cuda_runtime.h"

namespace assay {

template <class... Parameters, class... Arguments>
void Launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, size_t shared_bytes,
            cudaStream_t stream, Arguments&&... arguments) {
  sim::KnownLaunch<Parameters...>{
      kernel, {grid, block, shared_bytes, stream}, {}}(std::forward<Arguments>(arguments)...);
}

template <class T>
T* DynamicShared() {
  return static_cast<T*>(sim::DynamicShared());
}

}  // namespace assay

#elif defined(__CUDACC__)

#include <utility>

namespace assay {

template <class... Parameters, class... Arguments>
void Launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, size_t shared_bytes,
            cudaStream_t stream, Arguments&&... arguments) {
  // clang-format off
  kernel<<<grid, block, shared_bytes, stream>>>(std::forward<Arguments>(arguments)...);
  // clang-format on
}

// Aligned to 16 bytes.
template <class T>
__device__ T* DynamicShared() {
  extern __shared__ uint4 assay_dynamic_shared[];
  return reinterpret_cast<T*>(assay_dynamic_shared);
}

}  // namespace assay

#endif

#endif  // ASSAY_LAUNCH_H_
