// The calls that give a convolution's gradients, and what they mean for the kernel's traits.
#ifndef ASSAY_KERNELS_CUDNN_GRADIENT_PLAN_H_
#define ASSAY_KERNELS_CUDNN_GRADIENT_PLAN_H_

#include <optional>
#include <string>

#include "assay/traits.h"
#include "kernels/cudnn/algorithm.h"
#include "kernels/cudnn/descriptors.h"

namespace assay::cudnn_backend {

// Errors throw nvidia::Stop.
class GradientPlan {
 public:
  // On the device. A gradient that the op leaves out is not touched, and dbias may be null.
  struct Buffers {
    const void* x;
    const void* w;
    const void* dy;
    void* dx;
    void* dw;
    void* dbias;
    void* workspace;
  };

  // Chooses an algorithm for each gradient that the op asks for. `cudnn` must outlive the plan.
  GradientPlan(const Cudnn& cudnn, cudnnHandle_t handle, const ConvBackward& op,
               cudnnDataType_t type, const Shape& x, const Shape& w, const Shape& dy);

  // The calls follow each other on one stream, so they share it.
  size_t WorkspaceBytes() const;
  // "dx: ALGO_1, 0 bytes of workspace; dw: ALGO_3, 512 bytes of workspace"
  std::string Describe() const;
  // Adds the arithmetic and the determinism of the chosen algorithms.
  Traits Refined(Traits traits) const;

  void Run(cudnnHandle_t handle, const Buffers& buffers) const;

 private:
  const Cudnn* cudnn_;
  cudnnDataType_t type_;
  ConvDescriptors d_;
  std::optional<Algorithm<cudnnConvolutionBwdDataAlgo_t>> data_;
  std::optional<Algorithm<cudnnConvolutionBwdFilterAlgo_t>> filter_;
};

}  // namespace assay::cudnn_backend

#endif  // ASSAY_KERNELS_CUDNN_GRADIENT_PLAN_H_
