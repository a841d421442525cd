// The simulator's <cuda_runtime.h>. assay_add_cuda_plugin puts this folder on the include path, and
// this header before each .cu file, as nvcc does with its own.
#ifndef ASSAY_SIM_CUDA_RUNTIME_H_
#define ASSAY_SIM_CUDA_RUNTIME_H_

// NOLINTBEGIN: CUDA's own names.
#define CUDA_VERSION CUDART_VERSION
#define __CUDA_RUNTIME_H__
#define __DRIVER_TYPES_H__

#include <assert.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include <new>
#include <string>

#include "assay/internal/sim_api.h"
#include "assay/internal/sim_atomics.h"
#include "assay/internal/sim_integers.h"
#include "assay/internal/sim_math.h"
#include "assay/internal/sim_threads.h"

// The build step needs to see these words, and removes them itself. The second form is for editors
// and linters.
#ifdef ASSAY_SIM_TRANSLATING
#define __host__ __host__
#define __device__ __device__
#define __global__ __global__
#define __shared__ __shared__
#define __launch_bounds__(...) __launch_bounds__(__VA_ARGS__)
#else
#define __host__
#define __device__
#define __global__
#define __shared__ thread_local
#define __launch_bounds__(...)
#endif

#define __constant__
#define __managed__
#define __grid_constant__
#define __maxnreg__(...)
#define __forceinline__ inline
#define __inline_hint__
// The standard library writes __attribute__((__noinline__)), which stays valid with this.
#define __noinline__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#define CUDART_CB
#define CUDARTAPI
#ifndef __clang__
#define __builtin_assume(condition) static_cast<void>(sizeof(condition))
#endif
// NOLINTEND

#endif  // ASSAY_SIM_CUDA_RUNTIME_H_
