// What the simulator's headers ask of its compiled part. CUDA's built-in variables and last error
// are global, so each plugin has one simulator, for one host thread at a time.
#ifndef ASSAY_INTERNAL_SIM_ENGINE_H_
#define ASSAY_INTERNAL_SIM_ENGINE_H_

#include <cstddef>
#include <cstdint>

#include "assay/internal/sim_vectors.h"

// NOLINTBEGIN(readability-identifier-naming): CUDA's own names.
struct CUstream_st;
using cudaStream_t = CUstream_st*;

#pragma GCC visibility push(hidden)
extern uint3 threadIdx;
extern uint3 blockIdx;
extern dim3 blockDim;
extern dim3 gridDim;
inline constexpr int warpSize = 32;
// NOLINTEND(readability-identifier-naming)

namespace assay::sim {

// As a default argument, this is the place of the call.
struct Site {
  static Site Here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
  const char* file;
  int line;
};

struct Grid {
  const void* kernel;
  dim3 blocks;
  dim3 threads;
  size_t shared_bytes;
  cudaStream_t stream;
  void (*body)(const void* closure);  // One thread.
  const void* closure;
};

// Forgets earlier errors. `schedule` is AssayCall's.
void BeginCall(uint64_t schedule, cudaStream_t stream);
// Returns when the grid is done. What goes wrong is left for cudaGetLastError.
void RunGrid(const Grid& grid);

// The rest is for device code.

void* DynamicShared();
int Lane();

// Waits for the whole block, and counts the threads that passed true.
int SyncBlock(bool predicate, Site site);

struct Exchanged {
  uint64_t value;   // Of lane `source`, or poison if that lane took no part.
  uint32_t ballot;  // The lanes whose value was not zero.
};
// Waits for the lanes of `mask` that have not exited.
Exchanged Exchange(uint32_t mask, uint64_t value, int source, Site site);

// Ends the launch with an error.
[[noreturn]] void Trap(const char* what, Site site);

}  // namespace assay::sim
#pragma GCC visibility pop

#endif  // ASSAY_INTERNAL_SIM_ENGINE_H_
