// The simulator's <cuda_runtime.h>. assay_add_cuda_plugin puts this folder on the include path, and
// this header before each .cu file, as nvcc does with its own.
#ifndef ASSAY_SIM_CUDA_RUNTIME_H_
#define ASSAY_SIM_CUDA_RUNTIME_H_

#include <cassert>
#include <cstdio>
#include <string>

#include "assay/internal/sim_engine.h"
#include "assay/internal/sim_math.h"
#include "assay/internal/sim_threads.h"

// NOLINTBEGIN: CUDA's own names.
#define __host__
#define __device__
#define __global__
#define __constant__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline
// The standard library writes __attribute__((__noinline__)), which stays valid with this.
#define __noinline__
#define __align__(bytes) __attribute__((aligned(bytes)))
// Blocks run one at a time on the calling thread. The simulator finds these variables, to poison
// them, as the plugin's thread-local storage. They are aligned, or a vector access would pass or
// fail by what other kernels declare. That replaces the type's own alignment, so it is generous.
#define __shared__ thread_local __attribute__((aligned(128)))

enum cudaError {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorInsufficientDriver = 35,
  cudaErrorLaunchFailure = 719
};
using cudaError_t = cudaError;

enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault
};
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize = 8 };
enum cudaDeviceAttr {
  cudaDevAttrMaxThreadsPerBlock = 1,
  cudaDevAttrMaxSharedMemoryPerBlock = 8,
  cudaDevAttrWarpSize = 10,
  cudaDevAttrMultiProcessorCount = 16,
  cudaDevAttrMaxThreadsPerMultiProcessor = 39,
  cudaDevAttrMaxSharedMemoryPerBlockOptin = 97
};

// Work is done when the call that starts it returns.
#pragma GCC visibility push(hidden)
cudaError_t cudaGetLastError();
cudaError_t cudaPeekAtLastError();
// For the latest error, this says what happened and where.
const char* cudaGetErrorString(cudaError_t error);
cudaError_t cudaDeviceSynchronize();
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device);
cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value);
cudaError_t cudaMalloc(void** memory, size_t bytes);
cudaError_t cudaFree(void* memory);
cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t stream = nullptr);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream = nullptr);
#pragma GCC visibility pop

template <class... Parameters>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Parameters...), cudaFuncAttribute attribute,
                                 int value) {
  return cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel), attribute, value);
}
template <class T>
cudaError_t cudaMalloc(T** memory, size_t bytes) {
  return cudaMalloc(reinterpret_cast<void**>(memory), bytes);
}
template <class T>
cudaError_t cudaMallocAsync(T** memory, size_t bytes, cudaStream_t) {
  return cudaMalloc(memory, bytes);
}
inline cudaError_t cudaFreeAsync(void* memory, cudaStream_t) { return cudaFree(memory); }
// NOLINTEND

#endif  // ASSAY_SIM_CUDA_RUNTIME_H_
