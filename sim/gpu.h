// The limits of the simulated GPU. Those that differ between GPUs follow the plugin's ARCH.
#ifndef ASSAY_SIM_GPU_H_
#define ASSAY_SIM_GPU_H_

#include <cstddef>
#include <cstdint>

#include "assay/internal/sim_engine.h"

namespace assay::sim {

inline constexpr int kMaxThreads = 1024;
inline constexpr dim3 kMaxGrid(INT32_MAX, 65535, 65535);
inline constexpr dim3 kMaxBlock(kMaxThreads, kMaxThreads, 64);
inline constexpr size_t kDefaultSharedBytes = size_t{48} << 10U;
// Few, so that a grid sized by this has to loop.
inline constexpr int kMultiprocessors = 4;

inline uint64_t Count(dim3 size) { return uint64_t{size.x} * size.y * size.z; }

// What cudaFuncSetAttribute can raise a block's shared memory to.
size_t MaxSharedBytes();
// The blocks that one multiprocessor holds, leaving registers and static shared memory aside.
int BlocksPerMultiprocessor(int threads, size_t shared_bytes);

}  // namespace assay::sim

#endif  // ASSAY_SIM_GPU_H_
