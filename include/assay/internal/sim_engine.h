// What the simulator's headers ask of its compiled part. CUDA's built-in variables and last error
// are global, so each plugin has one simulator, for one host thread at a time.
//
// When the simulator finds a fault, the host's call that started the work throws internal::Stopped.
// An error code would reach the user's checking macro, which usually ends the process.
#ifndef ASSAY_INTERNAL_SIM_ENGINE_H_
#define ASSAY_INTERNAL_SIM_ENGINE_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "assay/abi.h"
#include "assay/internal/sim_vectors.h"
#include "assay/status.h"

// An access inside such a function is reported at the line of its caller, even without -O.
#define ASSAY_SIM_INLINE __attribute__((always_inline)) inline
// A last parameter that holds the place of the call.
#define ASSAY_SIM_SITE ::assay::sim::Site site = ::assay::sim::Site::Here()

// NOLINTBEGIN(readability-identifier-naming): CUDA's own names.
struct CUstream_st;
using cudaStream_t = CUstream_st*;

#pragma GCC visibility push(hidden)
// They are constant for as long as a thread can tell, which spares their loads every check.
extern const uint3 threadIdx asm("assay_sim_thread");
extern const uint3 blockIdx asm("assay_sim_block");
extern const dim3 blockDim asm("assay_sim_threads");
extern const dim3 gridDim asm("assay_sim_blocks");
inline constexpr int warpSize = 32;

// The compute capability that the plugin was built for, such as 90.
#ifdef ASSAY_SIM_ARCH
// NOLINTNEXTLINE(misc-definitions-in-headers): it is weak, so the linker keeps one.
extern "C" __attribute__((weak)) const int assay_sim_architecture = ASSAY_SIM_ARCH;
#else
extern "C" const int assay_sim_architecture;
#endif
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

namespace assay::sim {

// As a default argument, this is the place of the call.
struct Site {
  static constexpr Site Here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
  const char* file;
  int line;
};

// What stands between <<< and >>>.
struct Configuration {
  dim3 blocks;
  dim3 threads;
  size_t shared_bytes = 0;
  cudaStream_t stream = nullptr;
  bool cooperative = false;
};

struct Grid {
  const void* kernel;  // Null if only overload resolution knows it.
  Configuration configuration;
  Site site;
  void (*body)(const void* closure);  // One thread.
  const void* closure;
  size_t closure_bytes;
};

#pragma GCC visibility push(hidden)

// Everything between these two belongs to one call of a kernel's Prepare or Run. The first forgets
// earlier faults, and the second returns this call's.
void BeginCall(const AssayCall& call);
Status EndCall();

// Returns the trait `hardware` with each `sm>=N` that the simulated GPU meets made true.
std::string WithSimulatedGpu(const std::string& hardware);

// Returns when the grid is done. A configuration that CUDA refuses is left for cudaGetLastError.
void RunGrid(const Grid& grid);

// Ends the call because the simulator cannot run `what`. For host and device code.
[[noreturn]] void Absent(const char* what, Site site = Site::Here());

// A shared variable gets its memory once, and is then announced by each thread that passes its
// declaration. One at namespace scope needs no announcing.
void* NewShared(const char* name, size_t bytes);
void* DynamicShared();
void Announce(const volatile void* variable);

// The rest is for device code.

// The first statement of each kernel.
void EnterKernel();
int Lane();
void CheckLaunchBounds(int most_threads, Site site);

// Waits for the block's threads that have not exited, and counts those that passed true.
int SyncBlock(bool predicate, Site site);
void SyncGrid(Site site);
void Fence(bool whole_device);

struct Exchanged {
  uint64_t value;   // Of lane `source`, or poison if that lane took no part.
  uint32_t ballot;  // The lanes whose value was not zero.
};
// These wait for the lanes of `mask` that have not exited.
Exchanged Exchange(uint32_t mask, uint64_t value, int source, Site site);
// Returns the lanes that passed the same value.
uint32_t Match(uint32_t mask, uint64_t value, Site site);
enum class Reduction : uint8_t { kSum, kLeast, kMost, kAnd, kOr, kXor };
int64_t Reduce(uint32_t mask, int64_t value, Reduction reduction, Site site);
// Returns the lanes that come to this line together.
uint32_t ActiveLanes(Site site);

// An atomic operation on up to eight bytes is the first of these and then the second.
uint64_t BeginAtomic(const volatile void* address, size_t bytes, bool adds_floats, bool for_block);
void EndAtomic(volatile void* address, size_t bytes, uint64_t value, bool adds_floats);

// Ends the launch with an error.
[[noreturn]] void Trap(const char* what, Site site);

#pragma GCC visibility pop

}  // namespace assay::sim

#endif  // ASSAY_INTERNAL_SIM_ENGINE_H_
