// Lets sources that include <cuda_runtime_api.h> build under the simulator.
#ifndef ASSAY_SIM_CUDA_RUNTIME_API_H_
#define ASSAY_SIM_CUDA_RUNTIME_API_H_

#include "assay/sim/cuda_runtime.h"

#endif  // ASSAY_SIM_CUDA_RUNTIME_API_H_
