// The geometry that convolution and pooling share.
#ifndef ASSAY_KERNELS_CUDA_WINDOW_CUH_
#define ASSAY_KERNELS_CUDA_WINDOW_CUH_

#include <algorithm>

#include "kernels/cuda/common.cuh"

namespace assay::cuda_backend {

// How a window slides along one axis of the input.
struct Slide {
  // The input position under one tap of the window at one output position.
  __device__ int At(int output, int tap) const { return output * stride - before + tap * dilation; }
  __device__ bool Inside(int at) const { return at >= 0 && at < size; }

  int size;
  int outputs;
  int taps;
  int stride;
  int dilation;
  int before;  // Padding.
  int after;
};

// `axis` is 0 for the height and 1 for the width. Nothing, if a position might not fit in an int.
template <class Op>
std::optional<Slide> MakeSlide(const Op& op, int axis, int64_t size, int64_t outputs,
                               int64_t taps) {
  const int64_t padded = op.pads[axis] + size + op.pads[axis + 2];
  if (std::max({padded, op.strides[axis], op.dilations[axis]}) >= kMaxAxis) return std::nullopt;
  const auto narrow = [](int64_t value) { return static_cast<int>(value); };
  return Slide{narrow(size),
               narrow(outputs),
               narrow(taps),
               narrow(op.strides[axis]),
               narrow(op.dilations[axis]),
               narrow(op.pads[axis]),
               narrow(op.pads[axis + 2])};
}

}  // namespace assay::cuda_backend

#endif  // ASSAY_KERNELS_CUDA_WINDOW_CUH_
