// The simulator's <cuda_fp16.h>.
#ifndef ASSAY_SIM_CUDA_FP16_H_
#define ASSAY_SIM_CUDA_FP16_H_

#include "assay/internal/sim_half.h"

// NOLINTBEGIN: CUDA's own names.
struct __half : assay::sim::Narrow<__half, assay::f16> {
  using Narrow::Narrow;
};
using __half2 = assay::sim::NarrowPair<__half>;
using half = __half;
using half2 = __half2;

inline float __half2float(__half x) { return x; }
inline __half __float2half(float x) { return x; }
inline __half __float2half_rn(float x) { return x; }
inline __half __int2half_rn(int x) { return x; }
inline unsigned short __half_as_ushort(__half x) { return x.stored.bits; }
inline __half __ushort_as_half(unsigned short bits) {
  __half x;
  x.stored.bits = bits;
  return x;
}

inline float2 __half22float2(__half2 pair) { return {pair.x, pair.y}; }
inline __half2 __float22half2_rn(float2 pair) { return {pair.x, pair.y}; }
inline __half2 __floats2half2_rn(float x, float y) { return {x, y}; }
inline __half2 __float2half2_rn(float x) { return {x, x}; }
inline __half2 __half2half2(__half x) { return {x, x}; }
inline __half2 __halves2half2(__half x, __half y) { return {x, y}; }
inline __half2 make_half2(__half x, __half y) { return {x, y}; }
inline __half __low2half(__half2 pair) { return pair.x; }
inline __half __high2half(__half2 pair) { return pair.y; }
// NOLINTEND

#endif  // ASSAY_SIM_CUDA_FP16_H_
