// The ops as cuDNN's descriptors. Nothing here needs a GPU. What cuDNN cannot express throws
// nvidia::Stop with assay::Unsupported.
#ifndef ASSAY_KERNELS_CUDNN_DESCRIPTORS_H_
#define ASSAY_KERNELS_CUDNN_DESCRIPTORS_H_

#include <memory>

#include "assay/ops/conv.h"
#include "assay/ops/pool.h"
#include "assay/view.h"
#include "kernels/cudnn/library.h"

namespace assay::cudnn_backend {

template <class Struct>
using Descriptor = std::shared_ptr<Struct>;
using Tensor = Descriptor<cudnnTensorStruct>;

// Dense, as N, C, H and W.
Tensor DescribeTensor(cudnnDataType_t type, const Shape& shape);

// cuDNN pads both ends of an axis alike. Each of these gives it the op's leading pads, and accepts
// the case only if cuDNN then computes the output's own size, so that the windows are the same.
struct ConvDescriptors {
  Tensor x;
  Descriptor<cudnnFilterStruct> w;
  Descriptor<cudnnConvolutionStruct> conv;
  Tensor bias;
  Tensor y;
};
ConvDescriptors DescribeConv(const Conv& op, cudnnDataType_t type, const Shape& x, const Shape& w,
                             const Shape& y);

struct PoolDescriptors {
  Tensor x;
  Descriptor<cudnnPoolingStruct> pool;
  Tensor y;
};
PoolDescriptors DescribePool(const PoolOp& op, cudnnPoolingMode_t mode, cudnnDataType_t type,
                             const Shape& x, const Shape& y);

}  // namespace assay::cudnn_backend

#endif  // ASSAY_KERNELS_CUDNN_DESCRIPTORS_H_
