#include "reference/window.h"

#include <algorithm>
#include <string>

#include "reference/shapes.h"

namespace assay::reference {
namespace {

// These keep every product of two values far from overflow.
constexpr int64_t kLargestAttribute = int64_t{1} << 20;
constexpr int64_t kLargestSide = int64_t{1} << 40;

void RequireValues(const std::string& name, const Shape& values, size_t count, int64_t least,
                   int64_t most = kLargestAttribute) {
  const auto fits = [&](int64_t value) { return value >= least && value <= most; };
  Require(values.size() == count && std::all_of(values.begin(), values.end(), fits),
          "expected " + name + " to be " + std::to_string(count) + " numbers from " +
              std::to_string(least) + " to " + std::to_string(most) + ", found " + Text(values));
}

int64_t Slack(const WindowAxis& axis) {
  return axis.before + axis.size + axis.after - (axis.taps - 1) * axis.dilation - 1;
}

}  // namespace

int64_t WindowAxis::Steps(bool ceil_mode) const {
  const int64_t whole = Slack(*this) / stride + 1;
  const bool overhangs = ceil_mode && Slack(*this) % stride != 0 && At(whole, 0) < size;
  return whole + (overhangs ? 1 : 0);
}

std::array<WindowAxis, 2> MakeWindow(const Shape& x, const Shape& window, const Shape& strides,
                                     const Shape& pads, const Shape& dilations) {
  RequireRank("x", x, 4, "[N,C,H,W]");
  RequireValues("the height and width", {x[2], x[3]}, 2, 1, kLargestSide);
  RequireValues("the window", window, 2, 1);
  RequireValues("strides", strides, 2, 1);
  RequireValues("pads", pads, 4, 0);
  RequireValues("dilations", dilations, 2, 1);
  std::array<WindowAxis, 2> axes = {};
  for (size_t i = 0; i < 2; ++i) {
    axes[i] = {x[2 + i], window[i], strides[i], dilations[i], pads[i], pads[2 + i]};
    Require(Slack(axes[i]) >= 0, "expected the window " + Text(window) + " with dilations " +
                                     Text(dilations) + " to fit in x" + Text(x) + " with pads " +
                                     Text(pads));
  }
  return axes;
}

}  // namespace assay::reference
