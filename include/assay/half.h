// The two 16-bit floating-point types. Both convert to and from float, rounding to nearest even,
// so arithmetic on them happens in float. The conversions use selects alone, which lets compilers
// vectorise loops over them, and they do not depend on the flush-to-zero mode.
#ifndef ASSAY_HALF_H_
#define ASSAY_HALF_H_

#include <cstdint>
#include <cstring>
#include <type_traits>

#ifdef __CUDACC__
#define ASSAY_HOST_DEVICE __host__ __device__
#else
#define ASSAY_HOST_DEVICE
#endif

namespace assay {
namespace internal {

template <class To, class From>
ASSAY_HOST_DEVICE inline To BitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

ASSAY_HOST_DEVICE inline uint32_t Select(bool condition, uint32_t yes, uint32_t no) {
  const uint32_t mask = 0U - static_cast<uint32_t>(condition);
  return (yes & mask) | (no & ~mask);
}

struct F16Format {
  ASSAY_HOST_DEVICE static uint16_t Narrow(float value) {
    const auto word = BitCast<uint32_t>(value);
    const uint32_t size = word & 0x7FFFFFFFU;
    // Floats in [0.5, 1) are spaced like subnormal halves, so this addition does the rounding.
    const uint32_t subnormal = BitCast<uint32_t>(BitCast<float>(size) + 0.5F) - 0x3F000000U;
    const uint32_t normal = (size - 0x38000000U + 0xFFFU + ((size >> 13U) & 1U)) >> 13U;
    uint32_t bits = Select(size < 0x38800000U, subnormal, normal);
    bits = Select(size >= 0x47800000U, 0x7C00U, bits);
    bits = Select(size > 0x7F800000U, 0x7E00U, bits);
    return static_cast<uint16_t>(bits | ((word >> 16U) & 0x8000U));
  }
  ASSAY_HOST_DEVICE static float Widen(uint16_t bits) {
    const uint32_t size = bits & 0x7FFFU;
    const auto subnormal = BitCast<uint32_t>(BitCast<float>(size + 0x3F000000U) - 0.5F);
    const uint32_t normal = (size << 13U) + Select(size >= 0x7C00U, 0x70000000U, 0x38000000U);
    return BitCast<float>(Select(size < 0x400U, subnormal, normal) | ((bits & 0x8000U) << 16U));
  }
};

struct Bf16Format {
  ASSAY_HOST_DEVICE static uint16_t Narrow(float value) {
    const auto word = BitCast<uint32_t>(value);
    const uint32_t rounded = word + 0x7FFFU + ((word >> 16U) & 1U);
    const bool nan = (word & 0x7FFFFFFFU) > 0x7F800000U;
    return static_cast<uint16_t>(Select(nan, word | 0x400000U, rounded) >> 16U);
  }
  ASSAY_HOST_DEVICE static float Widen(uint16_t bits) {
    return BitCast<float>(static_cast<uint32_t>(bits) << 16U);
  }
};

template <class Format>
struct Half {
  Half() = default;
  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  ASSAY_HOST_DEVICE Half(T value)  // NOLINT(google-explicit-constructor): it is a number.
      : bits(Format::Narrow(static_cast<float>(value))) {}
  // NOLINTNEXTLINE(google-explicit-constructor): it is a number.
  ASSAY_HOST_DEVICE operator float() const { return Format::Widen(bits); }

  ASSAY_HOST_DEVICE static Half FromBits(uint16_t bits) {
    Half half;
    half.bits = bits;
    return half;
  }

  uint16_t bits;
};

}  // namespace internal

using f16 = internal::Half<internal::F16Format>;
using bf16 = internal::Half<internal::Bf16Format>;

}  // namespace assay

#endif  // ASSAY_HALF_H_
