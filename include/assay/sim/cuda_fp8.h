// The simulator's <cuda_fp8.h>.
#ifndef ASSAY_SIM_CUDA_FP8_H_
#define ASSAY_SIM_CUDA_FP8_H_

#include "assay/minifloat.h"
#include "assay/sim/cuda_bf16.h"

// NOLINTBEGIN: CUDA's own names and conversions.
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };
using __nv_fp8_storage_t = unsigned char;
using __nv_fp8x2_storage_t = unsigned short;
using __nv_fp8x4_storage_t = unsigned;

inline __nv_fp8_storage_t __nv_cvt_float_to_fp8(float x, __nv_saturation_t saturation,
                                                __nv_fp8_interpretation_t format) {
  // Past half a step above the largest number, the next code is NaN or infinity.
  const bool overflows = format == __NV_E4M3 ? fabsf(x) > 464 : fabsf(x) >= 61440;
  const unsigned code = format == __NV_E4M3 ? assay::ToE4M3(x).bits : assay::ToE5M2(x).bits;
  return static_cast<__nv_fp8_storage_t>(code + (overflows && saturation == __NV_NOSAT));
}
inline __nv_fp8_storage_t __nv_cvt_halfraw_to_fp8(__half_raw x, __nv_saturation_t saturation,
                                                  __nv_fp8_interpretation_t format) {
  return __nv_cvt_float_to_fp8(__half(x), saturation, format);
}
inline __nv_fp8_storage_t __nv_cvt_bfloat16raw_to_fp8(__nv_bfloat16_raw x,
                                                      __nv_saturation_t saturation,
                                                      __nv_fp8_interpretation_t format) {
  return __nv_cvt_float_to_fp8(__nv_bfloat16(x), saturation, format);
}
inline __nv_fp8x2_storage_t __nv_cvt_float2_to_fp8x2(float2 pair, __nv_saturation_t saturation,
                                                     __nv_fp8_interpretation_t format) {
  return static_cast<__nv_fp8x2_storage_t>(__nv_cvt_float_to_fp8(pair.x, saturation, format) |
                                           __nv_cvt_float_to_fp8(pair.y, saturation, format) << 8);
}
inline __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t code,
                                          __nv_fp8_interpretation_t format) {
  return __half(format == __NV_E4M3 ? assay::ToFloat(assay::f8e4m3{code})
                                    : assay::ToFloat(assay::f8e5m2{code}));
}
inline __half2_raw __nv_cvt_fp8x2_to_halfraw2(__nv_fp8x2_storage_t codes,
                                              __nv_fp8_interpretation_t format) {
  return {__nv_cvt_fp8_to_halfraw(codes & 255, format).x,
          __nv_cvt_fp8_to_halfraw(codes >> 8, format).x};
}
inline __nv_bfloat16_raw __nv_cvt_e8m0_to_bf16raw(__nv_fp8_storage_t code) {
  return __nv_bfloat16(assay::ToFloat(assay::f8e8m0{code}));
}

// clang-format off
#define ASSAY_SIM_FP8(name, format)                                                             \
  struct __nv_fp8_##name {                                                                      \
    __nv_fp8_##name() = default;                                                                \
    explicit __nv_fp8_##name(float x) : __x(__nv_cvt_float_to_fp8(x, __NV_SATFINITE, format)) {} \
    template <class T, std::enable_if_t<std::is_constructible_v<T, float> && std::is_constructible_v<float, T>, int> = 0> \
    explicit operator T() const { return T(float(__half(__nv_cvt_fp8_to_halfraw(__x, format)))); } \
    __nv_fp8_storage_t __x;                                                                     \
  };                                                                                            \
  struct __nv_fp8x2_##name {                                                                    \
    __nv_fp8x2_##name() = default;                                                              \
    explicit __nv_fp8x2_##name(float2 x) : __x(__nv_cvt_float2_to_fp8x2(x, __NV_SATFINITE, format)) {} \
    explicit __nv_fp8x2_##name(__half2 x) : __nv_fp8x2_##name(__half22float2(x)) {}             \
    explicit __nv_fp8x2_##name(__nv_bfloat162 x) : __nv_fp8x2_##name(__bfloat1622float2(x)) {}  \
    explicit operator __half2() const { return __nv_cvt_fp8x2_to_halfraw2(__x, format); }       \
    explicit operator float2() const { return __half22float2(__nv_cvt_fp8x2_to_halfraw2(__x, format)); } \
    __nv_fp8x2_storage_t __x;                                                                   \
  };                                                                                            \
  struct __nv_fp8x4_##name {                                                                    \
    __nv_fp8x4_##name() = default;                                                              \
    explicit __nv_fp8x4_##name(float4 x)                                                        \
        : __x(__nv_fp8x2_##name(float2{x.x, x.y}).__x | unsigned(__nv_fp8x2_##name(float2{x.z, x.w}).__x) << 16) {} \
    explicit operator float4() const {                                                          \
      const __half2 low = __nv_cvt_fp8x2_to_halfraw2(__x & 0xFFFF, format);                     \
      const __half2 high = __nv_cvt_fp8x2_to_halfraw2(__x >> 16, format);                       \
      return {low.x, low.y, high.x, high.y};                                                    \
    }                                                                                           \
    __nv_fp8x4_storage_t __x;                                                                   \
  };
// clang-format on
ASSAY_SIM_FP8(e4m3, __NV_E4M3)
ASSAY_SIM_FP8(e5m2, __NV_E5M2)
#undef ASSAY_SIM_FP8
// NOLINTEND

#endif  // ASSAY_SIM_CUDA_FP8_H_
