// The simulator's CUB: reductions, scans, loads and stores of a warp or a block.
//
// Each keeps to what CUB promises and no more. A reduction's result is valid in the first thread
// alone, and a block's TempStorage needs a barrier before it is used again.
#ifndef ASSAY_SIM_CUB_CUB_CUH_
#define ASSAY_SIM_CUB_CUB_CUH_

#include "assay/internal/sim_cub_move.h"
#include "assay/internal/sim_cub_reduce.h"
#include "assay/internal/sim_cub_scan.h"

#define CUB_VERSION 200700
#define CUB_MAJOR_VERSION 2
#define CUB_MINOR_VERSION 7
#define CCCL_VERSION 2007000
#define CCCL_MAJOR_VERSION 2
#define CCCL_MINOR_VERSION 7

#endif  // ASSAY_SIM_CUB_CUB_CUH_
