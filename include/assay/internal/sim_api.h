// The host's side of the CUDA runtime, for the simulator. Work is done when the call that starts it
// returns, and the simulator checks that a GPU would have had to keep the same order.
#ifndef ASSAY_INTERNAL_SIM_API_H_
#define ASSAY_INTERNAL_SIM_API_H_

#include <utility>

#include "assay/internal/sim_syntax.h"

// NOLINTBEGIN: CUDA's own names.
#define CUDART_VERSION 12080

enum cudaError {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInitializationError = 3,
  cudaErrorCudartUnloading = 4,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorInsufficientDriver = 35,
  cudaErrorNoDevice = 100,
  cudaErrorInvalidDevice = 101,
  cudaErrorNotReady = 600,
  cudaErrorIllegalAddress = 700,
  cudaErrorLaunchOutOfResources = 701,
  cudaErrorLaunchFailure = 719,
  cudaErrorCooperativeLaunchTooLarge = 720,
  cudaErrorNotSupported = 801,
  cudaErrorUnknown = 999
};
using cudaError_t = cudaError;

enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault
};
enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize = 8,
  cudaFuncAttributePreferredSharedMemoryCarveout = 9
};
enum cudaSharedCarveout {
  cudaSharedmemCarveoutDefault = -1,
  cudaSharedmemCarveoutMaxL1 = 0,
  cudaSharedmemCarveoutMaxShared = 100
};
enum cudaFuncCache {
  cudaFuncCachePreferNone,
  cudaFuncCachePreferShared,
  cudaFuncCachePreferL1,
  cudaFuncCachePreferEqual
};
enum cudaComputeMode { cudaComputeModeDefault = 0, cudaComputeModeProhibited = 2 };
enum cudaStreamCaptureStatus { cudaStreamCaptureStatusNone, cudaStreamCaptureStatusActive };
enum cudaDeviceAttr {
  cudaDevAttrMaxThreadsPerBlock = 1,
  cudaDevAttrMaxBlockDimX = 2,
  cudaDevAttrMaxBlockDimY = 3,
  cudaDevAttrMaxBlockDimZ = 4,
  cudaDevAttrMaxGridDimX = 5,
  cudaDevAttrMaxGridDimY = 6,
  cudaDevAttrMaxGridDimZ = 7,
  cudaDevAttrMaxSharedMemoryPerBlock = 8,
  cudaDevAttrTotalConstantMemory = 9,
  cudaDevAttrWarpSize = 10,
  cudaDevAttrMaxRegistersPerBlock = 12,
  cudaDevAttrClockRate = 13,
  cudaDevAttrMultiProcessorCount = 16,
  cudaDevAttrIntegrated = 18,
  cudaDevAttrComputeMode = 20,
  cudaDevAttrMemoryClockRate = 36,
  cudaDevAttrGlobalMemoryBusWidth = 37,
  cudaDevAttrL2CacheSize = 38,
  cudaDevAttrMaxThreadsPerMultiProcessor = 39,
  cudaDevAttrComputeCapabilityMajor = 75,
  cudaDevAttrComputeCapabilityMinor = 76,
  cudaDevAttrMaxSharedMemoryPerMultiprocessor = 81,
  cudaDevAttrMaxRegistersPerMultiprocessor = 82,
  cudaDevAttrCooperativeLaunch = 95,
  cudaDevAttrMaxSharedMemoryPerBlockOptin = 97,
  cudaDevAttrMaxBlocksPerMultiprocessor = 106
};

#define cudaStreamDefault 0
#define cudaStreamNonBlocking 1
#define cudaStreamLegacy ((cudaStream_t)1)
#define cudaStreamPerThread ((cudaStream_t)2)
#define cudaEventDefault 0
#define cudaEventBlockingSync 1
#define cudaEventDisableTiming 2
#define cudaHostAllocDefault 0
#define cudaHostAllocPortable 1
#define cudaHostAllocMapped 2
#define cudaHostAllocWriteCombined 4
#define cudaMemAttachGlobal 1

struct CUevent_st;
using cudaEvent_t = CUevent_st*;

struct cudaDeviceProp {
  char name[256];
  size_t totalGlobalMem, totalConstMem, sharedMemPerBlock, sharedMemPerBlockOptin,
      sharedMemPerMultiprocessor, reservedSharedMemPerBlock;
  int major, minor, warpSize, multiProcessorCount, maxThreadsPerBlock, maxThreadsPerMultiProcessor,
      maxBlocksPerMultiProcessor, maxThreadsDim[3], maxGridSize[3], regsPerBlock,
      regsPerMultiprocessor, l2CacheSize, clockRate, memoryClockRate, memoryBusWidth, computeMode,
      integrated, canMapHostMemory, concurrentKernels, unifiedAddressing, managedMemory,
      cooperativeLaunch;
};

struct cudaFuncAttributes {
  size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
  int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, maxDynamicSharedSizeBytes;
};

enum cudaLaunchAttributeID {
  cudaLaunchAttributeIgnore = 0,
  cudaLaunchAttributeCooperative = 2,
  cudaLaunchAttributeProgrammaticStreamSerialization = 6,
  cudaLaunchAttributePriority = 8
};
union cudaLaunchAttributeValue {
  int cooperative, programmaticStreamSerializationAllowed, priority;
};
struct cudaLaunchAttribute {
  cudaLaunchAttributeID id;
  cudaLaunchAttributeValue val;
};
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
  cudaLaunchAttribute* attrs;
  unsigned numAttrs;
};

#pragma GCC visibility push(hidden)
cudaError_t cudaGetLastError();
cudaError_t cudaPeekAtLastError();
// For the latest error, these say what happened.
const char* cudaGetErrorString(cudaError_t error);
inline const char* cudaGetErrorName(cudaError_t error) { return cudaGetErrorString(error); }

cudaError_t cudaSetDevice(int device);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device);
cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value);
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel);
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel,
                                                          int threads, size_t shared_bytes);

cudaError_t cudaDeviceSynchronize();
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags = 0);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream = nullptr);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaEventDestroy(cudaEvent_t event);

cudaError_t cudaMalloc(void** memory, size_t bytes);
cudaError_t cudaMallocHost(void** memory, size_t bytes, unsigned flags = 0);
cudaError_t cudaFree(void* memory);
cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream);
cudaError_t cudaMemset2DAsync(void* memory, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream = nullptr, ASSAY_SIM_SITE);
cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind kind,
                              cudaStream_t stream = nullptr, ASSAY_SIM_SITE);
cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                         size_t width, size_t height, cudaMemcpyKind kind, ASSAY_SIM_SITE);
#pragma GCC visibility pop

namespace assay::sim {

template <class T, class Value>
cudaError_t Answer(T* answer, Value value) {
  if (answer != nullptr) *answer = value;
  return cudaSuccess;
}

template <class... Parameters, size_t... kIndices>
cudaError_t LaunchWithPointers(KnownLaunch<Parameters...> launch, [[maybe_unused]] void** values,
                               std::index_sequence<kIndices...>) {
  launch(*static_cast<Parameters*>(values[kIndices])...);
  return cudaPeekAtLastError();
}

}  // namespace assay::sim

inline cudaError_t cudaGetDevice(int* device) { return assay::sim::Answer(device, 0); }
inline cudaError_t cudaGetDeviceCount(int* count) { return assay::sim::Answer(count, 1); }
inline cudaError_t cudaRuntimeGetVersion(int* version) {
  return assay::sim::Answer(version, CUDART_VERSION);
}
inline cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }
inline cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  cudaDeviceProp properties;
  cudaGetDeviceProperties(&properties, 0);
  assay::sim::Answer(free, properties.totalGlobalMem);
  return assay::sim::Answer(total, properties.totalGlobalMem);
}
inline cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) { return cudaSuccess; }

template <class Kernel>
cudaError_t cudaFuncSetCacheConfig(Kernel*, cudaFuncCache) {
  return cudaSuccess;
}
template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel* kernel, cudaFuncAttribute attribute, int value) {
  return cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel), attribute, value);
}
template <class Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, Kernel* kernel) {
  return cudaFuncGetAttributes(attributes, reinterpret_cast<const void*>(kernel));
}
template <class Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel* kernel, int threads,
                                                          size_t shared_bytes) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(
      blocks, reinterpret_cast<const void*>(kernel), threads, shared_bytes);
}
// The simulator does not know a kernel's bounds before it runs, so it proposes a modest block.
template <class Kernel>
cudaError_t cudaOccupancyMaxPotentialBlockSize(int* blocks, int* threads, Kernel* kernel,
                                               size_t shared_bytes = 0, int most_threads = 0) {
  *threads = most_threads > 0 && most_threads < 256 ? most_threads : 256;
  int processors = 0;
  cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0);
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, *threads, shared_bytes);
  return assay::sim::Answer(blocks, *blocks * processors);
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments&&... arguments) {
  assay::sim::Configuration configuration = {config->gridDim, config->blockDim,
                                             config->dynamicSmemBytes, config->stream};
  for (unsigned i = 0; i < config->numAttrs; ++i) {
    if (config->attrs[i].id == cudaLaunchAttributeCooperative)
      configuration.cooperative = config->attrs[i].val.cooperative != 0;
  }
  assay::sim::KnownLaunch<Parameters...>{
      kernel, configuration, {}}(std::forward<Arguments>(arguments)...);
  return cudaPeekAtLastError();
}
// The build step removes a cast to void* from the first argument of these two.
template <class... Parameters>
cudaError_t cudaLaunchKernel(void (*kernel)(Parameters...), dim3 blocks, dim3 threads,
                             void** values, size_t shared_bytes = 0, cudaStream_t stream = nullptr,
                             ASSAY_SIM_SITE) {
  return assay::sim::LaunchWithPointers<Parameters...>(
      {kernel, {blocks, threads, shared_bytes, stream}, site}, values,
      std::index_sequence_for<Parameters...>());
}
template <class... Parameters>
cudaError_t cudaLaunchCooperativeKernel(void (*kernel)(Parameters...), dim3 blocks, dim3 threads,
                                        void** values, size_t shared_bytes = 0,
                                        cudaStream_t stream = nullptr, ASSAY_SIM_SITE) {
  return assay::sim::LaunchWithPointers<Parameters...>(
      {kernel, {blocks, threads, shared_bytes, stream, true}, site}, values,
      std::index_sequence_for<Parameters...>());
}
inline cudaError_t cudaLaunchKernel(const void*, dim3, dim3, void**, size_t = 0,
                                    cudaStream_t = nullptr, ASSAY_SIM_SITE) {
  assay::sim::Absent("a launch through a pointer to void", site);
}
inline cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3, dim3, void**, size_t = 0,
                                               cudaStream_t = nullptr, ASSAY_SIM_SITE) {
  return cudaLaunchKernel(kernel, 0, 0, nullptr, 0, nullptr, site);
}

inline cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}
inline cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int) {
  return cudaStreamCreateWithFlags(stream, flags);
}
inline cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  assay::sim::Answer(least, 0);
  return assay::sim::Answer(greatest, 0);
}
inline cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaStreamQuery(cudaStream_t stream) { return cudaStreamSynchronize(stream); }
inline cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  return assay::sim::Answer(status, cudaStreamCaptureStatusNone);
}
inline cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned flags = 0) {
  return cudaEventCreateWithFlags(event, flags);
}
inline cudaError_t cudaEventQuery(cudaEvent_t event) { return cudaEventSynchronize(event); }
// Simulated time means nothing. It is constant, so that code that tunes itself repeats.
inline cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t, cudaEvent_t) {
  return assay::sim::Answer(milliseconds, 1.0F);
}

template <class T>
cudaError_t cudaMalloc(T** memory, size_t bytes) {
  return cudaMalloc((void**)memory, bytes);
}
template <class T>
cudaError_t cudaMallocAsync(T** memory, size_t bytes, cudaStream_t) {
  return cudaMalloc(memory, bytes);
}
template <class T>
cudaError_t cudaMallocManaged(T** memory, size_t bytes, unsigned = cudaMemAttachGlobal) {
  return cudaMallocHost((void**)memory, bytes);
}
template <class T>
cudaError_t cudaMallocPitch(T** memory, size_t* pitch, size_t width, size_t height) {
  *pitch = (width + 511) / 512 * 512;
  return cudaMalloc(memory, *pitch * height);
}
template <class T>
cudaError_t cudaMallocHost(T** memory, size_t bytes, unsigned flags = 0) {
  return cudaMallocHost((void**)memory, bytes, flags);
}
template <class T>
cudaError_t cudaHostAlloc(T** memory, size_t bytes, unsigned flags) {
  return cudaMallocHost((void**)memory, bytes, flags);
}
template <class T>
cudaError_t cudaHostGetDevicePointer(T** device, void* host, unsigned) {
  return assay::sim::Answer(device, static_cast<T*>(host));
}
inline cudaError_t cudaFreeHost(void* memory) { return cudaFree(memory); }

inline cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes,
                                   cudaStream_t stream = nullptr, ASSAY_SIM_SITE) {
  return cudaMemset2DAsync(memory, bytes, value, bytes, 1, stream, site);
}
inline cudaError_t cudaMemset(void* memory, int value, size_t bytes, ASSAY_SIM_SITE) {
  return cudaMemsetAsync(memory, value, bytes, nullptr, site);
}
inline cudaError_t cudaMemset2D(void* memory, size_t pitch, int value, size_t width, size_t height,
                                ASSAY_SIM_SITE) {
  return cudaMemset2DAsync(memory, pitch, value, width, height, nullptr, site);
}
inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                   cudaStream_t stream = nullptr, ASSAY_SIM_SITE) {
  return cudaMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream, site);
}
inline cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                              ASSAY_SIM_SITE) {
  return cudaMemcpy2D(to, bytes, from, bytes, bytes, 1, kind, site);
}

// A symbol is an ordinary variable of the plugin.
template <class T>
cudaError_t cudaGetSymbolAddress(void** address, const T& symbol) {
  return assay::sim::Answer(address, (void*)&symbol);
}
template <class T>
cudaError_t cudaGetSymbolSize(size_t* bytes, const T& symbol) {
  return assay::sim::Answer(bytes, sizeof symbol);
}
namespace assay::sim {

#pragma GCC visibility push(hidden)
// Returns the address at `offset`, having checked that `bytes` from there lie within `size`.
void* InSymbol(const volatile void* symbol, size_t size, size_t offset, size_t bytes, Site site);
#pragma GCC visibility pop

}  // namespace assay::sim
template <class T>
cudaError_t cudaMemcpyToSymbol(const T& symbol, const void* from, size_t bytes, size_t offset = 0,
                               cudaMemcpyKind kind = cudaMemcpyHostToDevice, ASSAY_SIM_SITE) {
  void* to = assay::sim::InSymbol(&symbol, sizeof symbol, offset, bytes, site);
  return cudaMemcpy(to, from, bytes, kind, site);
}
template <class T>
cudaError_t cudaMemcpyToSymbolAsync(const T& symbol, const void* from, size_t bytes,
                                    size_t offset = 0, cudaMemcpyKind kind = cudaMemcpyHostToDevice,
                                    cudaStream_t stream = nullptr, ASSAY_SIM_SITE) {
  void* to = assay::sim::InSymbol(&symbol, sizeof symbol, offset, bytes, site);
  return cudaMemcpyAsync(to, from, bytes, kind, stream, site);
}
template <class T>
cudaError_t cudaMemcpyFromSymbol(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                                 cudaMemcpyKind kind = cudaMemcpyDeviceToHost, ASSAY_SIM_SITE) {
  const void* from = assay::sim::InSymbol(&symbol, sizeof symbol, offset, bytes, site);
  return cudaMemcpy(to, from, bytes, kind, site);
}
template <class T>
cudaError_t cudaMemcpyFromSymbolAsync(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                                      cudaMemcpyKind kind = cudaMemcpyDeviceToHost,
                                      cudaStream_t stream = nullptr, ASSAY_SIM_SITE) {
  const void* from = assay::sim::InSymbol(&symbol, sizeof symbol, offset, bytes, site);
  return cudaMemcpyAsync(to, from, bytes, kind, stream, site);
}
// NOLINTEND

#endif  // ASSAY_INTERNAL_SIM_API_H_
