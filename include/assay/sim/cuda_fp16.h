// The simulator's <cuda_fp16.h>.
#ifndef ASSAY_SIM_CUDA_FP16_H_
#define ASSAY_SIM_CUDA_FP16_H_

#include "assay/internal/sim_half.h"

// NOLINTBEGIN: CUDA's own names.
ASSAY_SIM_HALF_TYPE(__half, __half2, half, assay::internal::F16Format)
using half = __half;
using half2 = __half2;
using nv_half = __half;
using nv_half2 = __half2;
using __nv_half = __half;
using __nv_half2 = __half2;

#define CUDART_ZERO_FP16 __ushort_as_half(0)
#define CUDART_ONE_FP16 __ushort_as_half(0x3C00)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7BFF)
#define CUDART_INF_FP16 __ushort_as_half(0x7C00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7FFF)
// NOLINTEND

#endif  // ASSAY_SIM_CUDA_FP16_H_
