// cuDNN, loaded on first use. Errors throw nvidia::Stop.
#ifndef ASSAY_KERNELS_CUDNN_LIBRARY_H_
#define ASSAY_KERNELS_CUDNN_LIBRARY_H_

#include <cudnn.h>

#include <string>

#include "kernels/nvidia/library.h"

namespace assay::cudnn_backend {

// cuDNN computes kOne · result + kZero · output, and then does not read the output.
inline constexpr float kOne = 1;
inline constexpr float kZero = 0;

struct Cudnn {
  // Needs no GPU.
  static const Cudnn& Get();

  // The one handle that all plans share, set to this stream.
  cudnnHandle_t Handle(cudaStream_t stream) const;
  void Check(cudnnStatus_t status, const char* call) const;
  // "cuDNN 9.1.0"
  std::string Version() const;

  nvidia::Library library{"libcudnn.so." + std::to_string(CUDNN_MAJOR)};
  ASSAY_NVIDIA_FUNCTION(cudnnGetVersion);
  ASSAY_NVIDIA_FUNCTION(cudnnGetErrorString);
  ASSAY_NVIDIA_FUNCTION(cudnnCreate);
  ASSAY_NVIDIA_FUNCTION(cudnnSetStream);

  ASSAY_NVIDIA_FUNCTION(cudnnCreateTensorDescriptor);
  ASSAY_NVIDIA_FUNCTION(cudnnDestroyTensorDescriptor);
  ASSAY_NVIDIA_FUNCTION(cudnnSetTensor4dDescriptor);
  ASSAY_NVIDIA_FUNCTION(cudnnCreateFilterDescriptor);
  ASSAY_NVIDIA_FUNCTION(cudnnDestroyFilterDescriptor);
  ASSAY_NVIDIA_FUNCTION(cudnnSetFilter4dDescriptor);

  ASSAY_NVIDIA_FUNCTION(cudnnCreateConvolutionDescriptor);
  ASSAY_NVIDIA_FUNCTION(cudnnDestroyConvolutionDescriptor);
  ASSAY_NVIDIA_FUNCTION(cudnnSetConvolution2dDescriptor);
  ASSAY_NVIDIA_FUNCTION(cudnnSetConvolutionGroupCount);
  ASSAY_NVIDIA_FUNCTION(cudnnSetConvolutionMathType);
  ASSAY_NVIDIA_FUNCTION(cudnnGetConvolution2dForwardOutputDim);
  ASSAY_NVIDIA_FUNCTION(cudnnGetConvolutionForwardAlgorithm_v7);
  ASSAY_NVIDIA_FUNCTION(cudnnGetConvolutionForwardWorkspaceSize);
  ASSAY_NVIDIA_FUNCTION(cudnnConvolutionForward);
  ASSAY_NVIDIA_FUNCTION(cudnnAddTensor);

  ASSAY_NVIDIA_FUNCTION(cudnnGetConvolutionBackwardDataAlgorithm_v7);
  ASSAY_NVIDIA_FUNCTION(cudnnGetConvolutionBackwardDataWorkspaceSize);
  ASSAY_NVIDIA_FUNCTION(cudnnConvolutionBackwardData);
  ASSAY_NVIDIA_FUNCTION(cudnnGetConvolutionBackwardFilterAlgorithm_v7);
  ASSAY_NVIDIA_FUNCTION(cudnnGetConvolutionBackwardFilterWorkspaceSize);
  ASSAY_NVIDIA_FUNCTION(cudnnConvolutionBackwardFilter);
  ASSAY_NVIDIA_FUNCTION(cudnnConvolutionBackwardBias);

  ASSAY_NVIDIA_FUNCTION(cudnnCreatePoolingDescriptor);
  ASSAY_NVIDIA_FUNCTION(cudnnDestroyPoolingDescriptor);
  ASSAY_NVIDIA_FUNCTION(cudnnSetPooling2dDescriptor);
  ASSAY_NVIDIA_FUNCTION(cudnnGetPooling2dForwardOutputDim);
  ASSAY_NVIDIA_FUNCTION(cudnnPoolingForward);

  ASSAY_NVIDIA_FUNCTION(cudnnSoftmaxForward);
  ASSAY_NVIDIA_FUNCTION(cudnnBatchNormalizationForwardInference);
};

// Calls a function of cuDNN and checks its status.
#define ASSAY_CUDNN_IN(cudnn, name, ...) (cudnn).Check((cudnn).name(__VA_ARGS__), #name)
#define ASSAY_CUDNN(name, ...) ASSAY_CUDNN_IN(Cudnn::Get(), name, __VA_ARGS__)

}  // namespace assay::cudnn_backend

#endif  // ASSAY_KERNELS_CUDNN_LIBRARY_H_
