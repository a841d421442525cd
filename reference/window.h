// A window that slides over the last two axes of x[N,C,H,W], for convolution and pooling.
#ifndef ASSAY_REFERENCE_WINDOW_H_
#define ASSAY_REFERENCE_WINDOW_H_

#include <array>
#include <cstdint>

#include "assay/view.h"

namespace assay::reference {

struct WindowAxis {
  // Where tap `tap` of window `step` lies in x. Padding is outside [0, size).
  int64_t At(int64_t step, int64_t tap) const { return step * stride - before + tap * dilation; }
  bool Inside(int64_t at) const { return at >= 0 && at < size; }
  // How many windows there are.
  int64_t Steps(bool ceil_mode = false) const;

  int64_t size;
  int64_t taps;
  int64_t stride;
  int64_t dilation;
  int64_t before;
  int64_t after;
};

// Rows, then columns. Throws as assay::Require does unless at least one window fits.
std::array<WindowAxis, 2> MakeWindow(const Shape& x, const Shape& window, const Shape& strides,
                                     const Shape& pads, const Shape& dilations);

}  // namespace assay::reference

#endif  // ASSAY_REFERENCE_WINDOW_H_
