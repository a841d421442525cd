// Conversions between float and the floating-point types of eight and four bits, for a CPU or a
// GPU. They round to nearest even, and saturate as hardware does.
#ifndef ASSAY_MINIFLOAT_H_
#define ASSAY_MINIFLOAT_H_

#include <cstdint>

#include "assay/dtype.h"

namespace assay {
namespace internal {

// `kHighest` is the code of the largest finite number.
template <uint32_t kBits, uint32_t kFraction, uint32_t kHighest>
struct MiniFormat {
  static constexpr uint32_t kSign = 1U << (kBits - 1);
  // The exponent of the smallest normal number, as a float stores it.
  static constexpr uint32_t kLeast = 129 - (kSign >> kFraction) / 2;

  ASSAY_HOST_DEVICE static float Widen(uint32_t code) {
    const uint32_t size = code & (kSign - 1);
    const uint32_t binade = size >> kFraction == 0 ? 0 : (size >> kFraction) - 1;
    const float value = static_cast<float>(size - (binade << kFraction)) *
                        BitCast<float>((kLeast + binade - kFraction) << 23U);
    const uint32_t special = size % (1U << kFraction) == 0 ? 0x7F800000U : 0x7FC00000U;
    return BitCast<float>((size > kHighest ? special : BitCast<uint32_t>(value)) |
                          (code & kSign) << (32 - kBits));
  }

  ASSAY_HOST_DEVICE static uint8_t Narrow(float value) {
    const auto word = BitCast<uint32_t>(value);
    const uint32_t size = word & 0x7FFFFFFFU;
    const uint32_t sign = word >> 31U << (kBits - 1);
    if (size > 0x7F800000U) return kSign - 1;
    if (BitCast<float>(size) >= Widen(kHighest)) return static_cast<uint8_t>(sign | kHighest);
    const uint32_t exponent = size >> 23U < kLeast ? kLeast : size >> 23U;
    // Floats of this size are spaced as the codes are, so the addition does the rounding.
    const uint32_t rounder = (exponent + 23 - kFraction) << 23U;
    const uint32_t steps =
        BitCast<uint32_t>(BitCast<float>(size) + BitCast<float>(rounder)) - rounder;
    return static_cast<uint8_t>(sign | (((exponent - kLeast) << kFraction) + steps));
  }
};

using E4M3Format = MiniFormat<8, 3, 0x7E>;
using E5M2Format = MiniFormat<8, 2, 0x7B>;
using E2M1Format = MiniFormat<4, 1, 7>;

}  // namespace internal

ASSAY_HOST_DEVICE inline float ToFloat(f8e4m3 x) { return internal::E4M3Format::Widen(x.bits); }
ASSAY_HOST_DEVICE inline float ToFloat(f8e5m2 x) { return internal::E5M2Format::Widen(x.bits); }
ASSAY_HOST_DEVICE inline float ToFloat(f8e8m0 x) {
  if (x.bits == 0 || x.bits == 0xFF) return internal::BitCast<float>(x.bits << 23 | 0x400000);
  return internal::BitCast<float>(x.bits << 23);
}
// Element `index` of a packed array.
ASSAY_HOST_DEVICE inline float Unpack(const f4e2m1* data, int64_t index) {
  return internal::E2M1Format::Widen((data[index / 2].bits >> (index % 2 * 4)) & 15);
}

ASSAY_HOST_DEVICE inline f8e4m3 ToE4M3(float x) { return {internal::E4M3Format::Narrow(x)}; }
ASSAY_HOST_DEVICE inline f8e5m2 ToE5M2(float x) { return {internal::E5M2Format::Narrow(x)}; }
// The four bits of one element. The first of a byte's two elements lies in its low bits.
ASSAY_HOST_DEVICE inline uint8_t ToE2M1(float x) { return internal::E2M1Format::Narrow(x); }

}  // namespace assay

#endif  // ASSAY_MINIFLOAT_H_
