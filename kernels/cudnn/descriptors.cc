#include "kernels/cudnn/descriptors.h"

#include <algorithm>
#include <array>

namespace assay::cudnn_backend {
namespace {

using nvidia::Narrow;
using nvidia::Stop;

template <class Struct>
Descriptor<Struct> Create(cudnnStatus_t (*create)(Struct**), cudnnStatus_t (*destroy)(Struct*)) {
  Struct* descriptor = nullptr;
  Cudnn::Get().Check(create(&descriptor), "creating a descriptor");
  return {descriptor, destroy};
}

std::array<int, 4> Dims(const Shape& shape) {
  if (std::ranges::count(shape, 0) != 0) throw Stop(Unsupported("cuDNN takes no empty operand"));
  Narrow(shape[0] * shape[1] * shape[2] * shape[3]);
  return {Narrow(shape[0]), Narrow(shape[1]), Narrow(shape[2]), Narrow(shape[3])};
}

// Whether one window fits, with the leading pads at both ends.
template <class Op>
bool WindowFits(const Op& op, const Shape& x, int64_t height, int64_t width) {
  return x[2] + 2 * op.pads[0] > (height - 1) * op.dilations[0] &&
         x[3] + 2 * op.pads[1] > (width - 1) * op.dilations[1];
}

[[noreturn]] void DeclineUneven() {
  throw Stop(Unsupported("cuDNN pads both ends of an axis alike, and has no ceil_mode"));
}

}  // namespace

Tensor DescribeTensor(cudnnDataType_t type, const Shape& shape) {
  const Cudnn& cudnn = Cudnn::Get();
  const auto [n, c, h, w] = Dims(shape);
  Tensor tensor = Create(cudnn.cudnnCreateTensorDescriptor, cudnn.cudnnDestroyTensorDescriptor);
  ASSAY_CUDNN(cudnnSetTensor4dDescriptor, tensor.get(), CUDNN_TENSOR_NCHW, type, n, c, h, w);
  return tensor;
}

ConvDescriptors DescribeConv(const Conv& op, cudnnDataType_t type, const Shape& x, const Shape& w,
                             const Shape& y) {
  const Cudnn& cudnn = Cudnn::Get();
  ConvDescriptors made = {
      DescribeTensor(type, x),
      Create(cudnn.cudnnCreateFilterDescriptor, cudnn.cudnnDestroyFilterDescriptor),
      Create(cudnn.cudnnCreateConvolutionDescriptor, cudnn.cudnnDestroyConvolutionDescriptor),
      DescribeTensor(type, {1, y[1], 1, 1}), DescribeTensor(type, y)};
  const auto [k, c, r, s] = Dims(w);
  if (!WindowFits(op, x, r, s)) DeclineUneven();
  ASSAY_CUDNN(cudnnSetFilter4dDescriptor, made.w.get(), type, CUDNN_TENSOR_NCHW, k, c, r, s);
  ASSAY_CUDNN(cudnnSetConvolution2dDescriptor, made.conv.get(), Narrow(op.pads[0]),
              Narrow(op.pads[1]), Narrow(op.strides[0]), Narrow(op.strides[1]),
              Narrow(op.dilations[0]), Narrow(op.dilations[1]), CUDNN_CROSS_CORRELATION,
              CUDNN_DATA_FLOAT);
  ASSAY_CUDNN(cudnnSetConvolutionGroupCount, made.conv.get(), Narrow(op.groups));
  // The default would let f32 run as TF32.
  ASSAY_CUDNN(cudnnSetConvolutionMathType, made.conv.get(),
              type == CUDNN_DATA_FLOAT ? CUDNN_FMA_MATH : CUDNN_TENSOR_OP_MATH);

  std::array<int, 4> out = {};
  ASSAY_CUDNN(cudnnGetConvolution2dForwardOutputDim, made.conv.get(), made.x.get(), made.w.get(),
              &out[0], &out[1], &out[2], &out[3]);
  if (out != Dims(y)) DeclineUneven();
  return made;
}

PoolDescriptors DescribePool(const PoolOp& op, cudnnPoolingMode_t mode, cudnnDataType_t type,
                             const Shape& x, const Shape& y) {
  const Cudnn& cudnn = Cudnn::Get();
  if (op.dilations != Shape{1, 1}) throw Stop(Unsupported("cuDNN's pools have no dilation"));
  if (op.pads[0] >= op.window[0] || op.pads[1] >= op.window[1]) {
    throw Stop(Unsupported("cuDNN's pools take only pads that are smaller than the window"));
  }
  if (!WindowFits(op, x, op.window[0], op.window[1])) DeclineUneven();
  // A last window that overhangs the op's padding would have another divisor.
  if (mode == CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING &&
      (op.pads[2] < op.pads[0] || op.pads[3] < op.pads[1]) && op.ceil_mode) {
    DeclineUneven();
  }
  PoolDescriptors made = {
      DescribeTensor(type, x),
      Create(cudnn.cudnnCreatePoolingDescriptor, cudnn.cudnnDestroyPoolingDescriptor),
      DescribeTensor(type, y)};
  ASSAY_CUDNN(cudnnSetPooling2dDescriptor, made.pool.get(), mode, CUDNN_PROPAGATE_NAN,
              Narrow(op.window[0]), Narrow(op.window[1]), Narrow(op.pads[0]), Narrow(op.pads[1]),
              Narrow(op.strides[0]), Narrow(op.strides[1]));

  std::array<int, 4> out = {};
  ASSAY_CUDNN(cudnnGetPooling2dForwardOutputDim, made.pool.get(), made.x.get(), &out[0], &out[1],
              &out[2], &out[3]);
  if (out != Dims(y)) DeclineUneven();
  return made;
}

}  // namespace assay::cudnn_backend
