// The simulator's <cuda_bf16.h>.
#ifndef ASSAY_SIM_CUDA_BF16_H_
#define ASSAY_SIM_CUDA_BF16_H_

#include "assay/sim/cuda_fp16.h"

// NOLINTBEGIN: CUDA's own names.
ASSAY_SIM_HALF_TYPE(__nv_bfloat16, __nv_bfloat162, bfloat16, assay::internal::Bf16Format)
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3F80)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7F7F)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7F80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7FFF)
// NOLINTEND

#endif  // ASSAY_SIM_CUDA_BF16_H_
