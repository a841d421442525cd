// What several ops' error terms share. docs/ops.md gives each op's terms.
#ifndef ASSAY_REFERENCE_ROUNDING_H_
#define ASSAY_REFERENCE_ROUNDING_H_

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

// A staged value below this is rounded as coarsely as if it had this size.
inline double SmallestNormal(AssayDType dtype) {
  if (dtype.code == kAssayFloat8E4M3) return 0x1p-6;
  const bool five_bit_exponent =
      dtype.code == kAssayFloat8E5M2 || (dtype.code == kAssayFloat && dtype.bits == 16);
  return five_bit_exponent ? 0x1p-14 : 0x1p-126;
}

}  // namespace assay::reference

#endif  // ASSAY_REFERENCE_ROUNDING_H_
