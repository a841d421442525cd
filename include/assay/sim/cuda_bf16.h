// The simulator's <cuda_bf16.h>.
#ifndef ASSAY_SIM_CUDA_BF16_H_
#define ASSAY_SIM_CUDA_BF16_H_

#include "assay/sim/cuda_fp16.h"

// NOLINTBEGIN: CUDA's own names.
struct __nv_bfloat16 : assay::sim::Narrow<__nv_bfloat16, assay::bf16> {
  using Narrow::Narrow;
};
using __nv_bfloat162 = assay::sim::NarrowPair<__nv_bfloat16>;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

inline float __bfloat162float(nv_bfloat16 x) { return x; }
inline nv_bfloat16 __float2bfloat16(float x) { return x; }
inline nv_bfloat16 __float2bfloat16_rn(float x) { return x; }
inline nv_bfloat16 __int2bfloat16_rn(int x) { return x; }
inline unsigned short __bfloat16_as_ushort(nv_bfloat16 x) { return x.stored.bits; }
inline nv_bfloat16 __ushort_as_bfloat16(unsigned short bits) {
  nv_bfloat16 x;
  x.stored.bits = bits;
  return x;
}

inline float2 __bfloat1622float2(nv_bfloat162 pair) { return {pair.x, pair.y}; }
inline nv_bfloat162 __float22bfloat162_rn(float2 pair) { return {pair.x, pair.y}; }
inline nv_bfloat162 __floats2bfloat162_rn(float x, float y) { return {x, y}; }
inline nv_bfloat162 __float2bfloat162_rn(float x) { return {x, x}; }
inline nv_bfloat162 __bfloat162bfloat162(nv_bfloat16 x) { return {x, x}; }
inline nv_bfloat162 __halves2bfloat162(nv_bfloat16 x, nv_bfloat16 y) { return {x, y}; }
inline nv_bfloat162 make_bfloat162(nv_bfloat16 x, nv_bfloat16 y) { return {x, y}; }
inline nv_bfloat16 __low2bfloat16(nv_bfloat162 pair) { return pair.x; }
inline nv_bfloat16 __high2bfloat16(nv_bfloat162 pair) { return pair.y; }
// NOLINTEND

#endif  // ASSAY_SIM_CUDA_BF16_H_
