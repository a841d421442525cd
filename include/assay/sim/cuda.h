// Lets sources that include <cuda.h> build under the simulator.
#ifndef ASSAY_SIM_CUDA_H_
#define ASSAY_SIM_CUDA_H_

#include "assay/sim/cuda_runtime.h"

#endif  // ASSAY_SIM_CUDA_H_
