#include "kernels/cudnn/library.h"

namespace assay::cudnn_backend {

using nvidia::Stop;

const Cudnn& Cudnn::Get() {
  static const Cudnn kCudnn;
  return kCudnn;
}

cudnnHandle_t Cudnn::Handle(cudaStream_t stream) const {
  // It is slow to make, and never destroyed, since at exit the driver may be gone already.
  static auto* const kHandle = [this] {
    // cuDNN opens cuBLASLt by name, and pip keeps that in a folder that the loader does not search.
    std::string ignored;
    OpenNvidiaLibrary("libcublasLt.so." + std::to_string(CUDART_VERSION / 1000), ignored);
    cudnnHandle_t handle = nullptr;
    Check(cudnnCreate(&handle), "cudnnCreate");
    return handle;
  }();
  Check(cudnnSetStream(kHandle, stream), "cudnnSetStream");
  return kHandle;
}

void Cudnn::Check(cudnnStatus_t status, const char* call) const {
  if (status == CUDNN_STATUS_SUCCESS) return;
  const std::string what = call + (": " + std::string(cudnnGetErrorString(status)));
  if (status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED ||
      status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED) {
    throw Stop(OutOfMemory(what));
  }
  // These are about the installation, whatever the case.
  if (status == CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH ||
      status == CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED ||
      status == CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE ||
      status == CUDNN_STATUS_NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING ||
      status == CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER ||
      status == CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDART) {
    throw Stop(Unavailable(what));
  }
  const int category = CUDNN_STATUS_CATEGORY(status);
  if (category == CUDNN_STATUS_NOT_SUPPORTED) throw Stop(Unsupported(what));
  throw Stop(category == CUDNN_STATUS_EXECUTION_FAILED ? DeviceError(what) : Error(what));
}

std::string Cudnn::Version() const {
  const size_t version = cudnnGetVersion();
  return "cuDNN " + std::to_string(version / 10000) + "." + std::to_string(version / 100 % 100) +
         "." + std::to_string(version % 100);
}

}  // namespace assay::cudnn_backend
