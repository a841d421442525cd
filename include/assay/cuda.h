// The first parameter of a CUDA kernel.
//
// A plugin has a CUDA runtime of its own, so its launch errors can be fetched only from inside it.
// That happens after every call. A plugin that neither nvcc nor assay_add_cuda_plugin builds must
// define ASSAY_CUDA_RUNTIME in all its files for that.
#ifndef ASSAY_CUDA_H_
#define ASSAY_CUDA_H_

#include <string>

#include "assay/abi.h"
#include "assay/launch.h"
#include "assay/status.h"

#if defined(__NVCC__) || defined(ASSAY_CUDA_RUNTIME)
#include <cuda_runtime.h>
#endif

struct CUstream_st;  // NOLINT(readability-identifier-naming): what cudaStream_t points to.

namespace assay {

class Cuda {
 public:
#ifdef ASSAY_CUDA_SIM
  static constexpr const char* kDevice = "cuda-sim";

  explicit Cuda(const AssayCall& call) : call_(&call) { sim::BeginCall(call); }
#else
  static constexpr const char* kDevice = "cuda";

  explicit Cuda(const AssayCall& call) : call_(&call) {}
#endif

  // All work goes on this stream, or is joined to it before the kernel returns.
  CUstream_st* stream() const { return static_cast<CUstream_st*>(call_->stream); }

  // Names the algorithm chosen, for the result's `config`.
  void SetConfig(const std::string& config) const {
    call_->config.set(call_->config.host, config.c_str());
  }

  // Called by the plugin's glue with what the kernel returned.
  static Status Finish(Status status) {
#ifdef ASSAY_CUDA_SIM
    if (Status found = sim::EndCall(); !found.ok()) return found;
#endif
#ifdef CUDART_VERSION
    const cudaError_t error = cudaGetLastError();
    if (error == cudaErrorInsufficientDriver) return Unavailable(cudaGetErrorString(error));
    if (error == cudaErrorMemoryAllocation) return OutOfMemory(cudaGetErrorString(error));
    if (error != cudaSuccess) return DeviceError(cudaGetErrorString(error));
#endif
    return status;
  }

 private:
  const AssayCall* call_;
};

}  // namespace assay

#endif  // ASSAY_CUDA_H_
