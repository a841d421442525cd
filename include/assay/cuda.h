// The first parameter of a CUDA kernel.
//
// A plugin has a CUDA runtime of its own, so its launch errors can be fetched only from inside it.
// That happens after every call, in files that nvcc compiles or that include <cuda_runtime.h>
// before this header.
#ifndef ASSAY_CUDA_H_
#define ASSAY_CUDA_H_

#include <string>

#include "assay/abi.h"
#include "assay/status.h"

struct CUstream_st;  // NOLINT(readability-identifier-naming): what cudaStream_t points to.

namespace assay {

class Cuda {
 public:
  static constexpr const char* kDevice = "cuda";

  explicit Cuda(const AssayCall& call) : call_(&call) {}

  // All work goes on this stream, or is joined to it before the kernel returns.
  CUstream_st* stream() const { return static_cast<CUstream_st*>(call_->stream); }

  // Names the algorithm chosen, for the result's `config`.
  void SetConfig(const std::string& config) const {
    call_->config.set(call_->config.host, config.c_str());
  }

  // Called by the plugin's glue with what the kernel returned.
  static Status Finish(Status status) {
#ifdef CUDART_VERSION
    const cudaError_t error = cudaGetLastError();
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
