// A window that slides along one axis, for convolution and pooling.
#ifndef ASSAY_KERNELS_EIGEN_WINDOW_H_
#define ASSAY_KERNELS_EIGEN_WINDOW_H_

#include <Eigen/Core>
#include <algorithm>
#include <cstdint>
#include <type_traits>

namespace assay::eigen {

// For one tap of the window: the outputs [begin, begin + count) that find it inside x, where it
// lies at `first`, `first + stride` and so on.
struct TapRun {
  // `axis` is 0 for rows and 1 for columns.
  template <class Op>
  TapRun(const Op& op, int axis, int64_t tap, int64_t inputs, int64_t outputs)
      : stride(op.strides[axis]) {
    const int64_t offset = tap * op.dilations[axis] - op.pads[axis];
    const auto reaching = [&](int64_t at) {
      return std::clamp<int64_t>((at - offset + stride - 1) / stride, 0, outputs);
    };
    begin = reaching(0);
    count = reaching(inputs) - begin;
    first = count > 0 ? begin * stride + offset : 0;
  }

  int64_t stride;
  int64_t begin;
  int64_t count;
  int64_t first;
};

using Plane = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// What one tap sees of a plane of x, and the part of a plane of outputs that it belongs to.
template <class Float>
auto Seen(Float* plane, int64_t width, const TapRun& down, const TapRun& across) {
  using Steps = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  return Eigen::Map<std::conditional_t<std::is_const_v<Float>, const Plane, Plane>, 0, Steps>(
      plane + down.first * width + across.first, down.count, across.count,
      Steps(down.stride * width, across.stride));
}
inline auto Reached(float* plane, int64_t width, const TapRun& down, const TapRun& across) {
  return Eigen::Map<Plane, 0, Eigen::OuterStride<>>(plane + down.begin * width + across.begin,
                                                    down.count, across.count,
                                                    Eigen::OuterStride<>(width));
}

}  // namespace assay::eigen

#endif  // ASSAY_KERNELS_EIGEN_WINDOW_H_
