// What convolution and its gradients share.
#ifndef ASSAY_REFERENCE_CONV_PARTS_H_
#define ASSAY_REFERENCE_CONV_PARTS_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "assay/ops/conv.h"
#include "reference/shapes.h"
#include "reference/window.h"

namespace assay::reference {

// Fills patches[C·R·S, lines·Q] with what `lines` of the output see of `channels` planes.
inline void GatherPatches(const double* planes, int64_t channels,
                          const std::array<WindowAxis, 2>& axes, AssayRange lines,
                          double* patches) {
  const auto& [down, across] = axes;
  const int64_t width = across.Steps();
  for (int64_t s = 0; s < across.taps; ++s) {
    int64_t begin = 0;
    int64_t end = width;
    while (begin < end && !across.Inside(across.At(begin, s))) ++begin;
    while (begin < end && !across.Inside(across.At(end - 1, s))) --end;
    for (int64_t c = 0; c < channels; ++c) {
      for (int64_t r = 0; r < down.taps; ++r) {
        double* to =
            patches + ((c * down.taps + r) * across.taps + s) * (lines.end - lines.begin) * width;
        std::fill_n(to, (lines.end - lines.begin) * width, 0);
        for (int64_t p = lines.begin; p < lines.end; ++p, to += width) {
          if (!down.Inside(down.At(p, r))) continue;
          const int64_t from = (c * down.size + down.At(p, r)) * across.size + across.At(0, s);
          for (int64_t q = begin; q < end; ++q) to[q] = planes[from + q * across.stride];
        }
      }
    }
  }
}

inline Conv Padded(int64_t pad, int64_t stride = 1, int64_t groups = 1) {
  return {.strides = {stride, stride}, .pads = {pad, pad, pad, pad}, .groups = groups};
}

// The shapes of the forward pass.
template <class Op>
struct ConvShapes : Op {
  static constexpr const char* kShape = "NxCxHxWxKxRxS";

  void RequireGroups(int64_t inputs, int64_t outputs) const {
    Require(
        this->groups > 0 && inputs > 0 && outputs > 0 && inputs % this->groups == 0 &&
            outputs % this->groups == 0,
        "expected C and K to be positive multiples of groups, found C = " + std::to_string(inputs) +
            ", K = " + std::to_string(outputs) + " and groups = " + std::to_string(this->groups));
  }
  std::array<WindowAxis, 2> Axes(const Shape& x, const Shape& w) const {
    RequireRank("w", w, 4, "[K,C/groups,R,S]");
    return MakeWindow(x, {w[2], w[3]}, this->strides, this->pads, this->dilations);
  }
  Shapes InputShapes(const Shape& dims) const {
    RequireRank("the shape", dims, 7, kShape);
    RequireGroups(dims[1], dims[4]);
    return {{dims[0], dims[1], dims[2], dims[3]},
            {dims[4], dims[1] / this->groups, dims[5], dims[6]},
            {dims[4]}};
  }
  Shapes OutputShapes(const Shapes& in) const {
    const Shape& x = in[0];
    const Shape& w = in[1];
    const auto [down, across] = Axes(x, w);
    RequireGroups(x[1], w[0]);
    RequireShape("w", w, {w[0], x[1] / this->groups, w[2], w[3]});
    if (!in[2].empty()) RequireShape("bias", in[2], {w[0]});
    return {{x[0], w[0], down.Steps(), across.Steps()}};
  }
  double Flops(const Shapes& in) const {
    return 2 * Count(OutputShapes(in)[0]) * Count(in[1]) / in[1][0];
  }
};

}  // namespace assay::reference

#endif  // ASSAY_REFERENCE_CONV_PARTS_H_
