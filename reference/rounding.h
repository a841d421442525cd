// What several ops' error terms share. docs/ops.md gives each op's terms.
#ifndef ASSAY_REFERENCE_ROUNDING_H_
#define ASSAY_REFERENCE_ROUNDING_H_

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "assay/abi.h"

namespace assay::reference {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
// A score below this is masked by the lowest f32 or bf16.
inline constexpr double kLowestScore = -1e38;

// Vector versions of exp clamp their argument near -87, and give about 1e-38 in place of anything
// smaller. A sensitivity of this size admits that, and nothing that could matter.
inline constexpr double kClampedExp = 0x1p-80;

// The values of a dtype.
struct Grid {
  explicit Grid(AssayDType dtype) {
    const auto set = [&](int bits, int exponent, double largest) {
      precision = bits;
      smallest_normal = std::ldexp(1, exponent);
      highest = largest;
      lowest = -largest;
    };
    if (dtype.code == kAssayInt || dtype.code == kAssayUInt) {
      lowest = dtype.code == kAssayInt ? -std::ldexp(1, dtype.bits - 1) : 0;
      highest = lowest + std::ldexp(1, dtype.bits) - 1;
    } else if (dtype.code == kAssayFloat8E8M0) {
      set(1, -127, 0x1p127);
      lowest = smallest_normal;
    } else if (dtype.code == kAssayFloat4E2M1) {
      set(2, 0, 6);
    } else if (dtype.code == kAssayFloat8E5M2) {
      set(3, -14, 57344);
    } else if (dtype.code == kAssayFloat8E4M3) {
      set(4, -6, 448);
    } else if (dtype.code == kAssayBfloat) {
      set(8, -126, 0x1.fep127);
    } else if (dtype.bits == 16) {
      set(11, -14, 65504);
    } else {
      set(dtype.bits == 64 ? 53 : 24, -126, 0x1.fffffep127);
    }
  }

  bool floating() const { return precision > 0; }
  // The distance between neighbours around `value`.
  double Spacing(double value) const {
    if (!floating()) return 1;
    const auto bits = std::bit_cast<uint64_t>(std::max(std::abs(value), smallest_normal));
    return std::bit_cast<double>(((bits >> 52U) + 1 - precision) << 52U);
  }
  // To nearest even, and saturating.
  double Round(double value) const {
    value = std::clamp(value, lowest, highest);
    return std::nearbyint(value / Spacing(value)) * Spacing(value);
  }

  int precision = 0;  // Zero for integers.
  double smallest_normal = 0;
  double lowest = 0;
  double highest = 0;
};

// A staged value below this is rounded as coarsely as if it had this size.
inline double SmallestNormal(AssayDType dtype) {
  return std::max(Grid(dtype).smallest_normal, 0x1p-126);
}

// Where many values round independently, their errors sum to less than this many roundings of the
// root of the sum of their squares. That is at least seven standard deviations.
inline constexpr double kMostOverTypical = 4;

}  // namespace assay::reference

#endif  // ASSAY_REFERENCE_ROUNDING_H_
