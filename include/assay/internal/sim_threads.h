// Barriers, shuffles and votes for the simulator.
#ifndef ASSAY_INTERNAL_SIM_THREADS_H_
#define ASSAY_INTERNAL_SIM_THREADS_H_

#include "assay/internal/sim_atomics.h"
#include "assay/internal/sim_engine.h"

namespace assay::sim {

// `source` counts from the start of the caller's group of `width` lanes. A lane that would read
// outside its group keeps its own value.
template <class T>
T Shuffle(unsigned mask, T value, int source, int width, Site site, bool earlier_groups = false) {
  if (width < 1 || width > warpSize || (width & (width - 1)) != 0) {
    Trap("a shuffle's width is not a power of two up to 32", site);
  }
  const int lane = Lane();
  const bool inside = source < width && (source >= 0 || earlier_groups);
  return FromWord(
      Exchange(mask, ToWord(value), inside ? (lane & -width) + source : lane, site).value, value);
}

// Takes a value of any size from a lane of the warp.
template <class T>
T ShuffleWords(unsigned mask, T value, int source_lane, Site site) {
  for (size_t done = 0; done < sizeof value; done += sizeof(uint64_t)) {
    char* part = reinterpret_cast<char*>(&value) + done;
    const size_t bytes = sizeof value - done < sizeof(uint64_t) ? sizeof value - done : 8;
    uint64_t word = 0;
    __builtin_memcpy(&word, part, bytes);
    word = Exchange(mask, word, source_lane, site).value;
    __builtin_memcpy(part, &word, bytes);
  }
  return value;
}

}  // namespace assay::sim

// NOLINTBEGIN: CUDA's own names.
inline void __syncthreads(ASSAY_SIM_SITE) { assay::sim::SyncBlock(false, site); }
inline int __syncthreads_count(int test, ASSAY_SIM_SITE) {
  return assay::sim::SyncBlock(test != 0, site);
}
inline int __syncthreads_or(int test, ASSAY_SIM_SITE) {
  return __syncthreads_count(test, site) != 0;
}
inline int __syncthreads_and(int test, ASSAY_SIM_SITE) { return !__syncthreads_or(!test, site); }
[[noreturn]] inline void __trap(ASSAY_SIM_SITE) { assay::sim::Trap("__trap was called", site); }

inline unsigned __ballot_sync(unsigned mask, int test, ASSAY_SIM_SITE) {
  return assay::sim::Exchange(mask, test != 0, assay::sim::Lane(), site).ballot;
}
inline int __any_sync(unsigned mask, int test, ASSAY_SIM_SITE) {
  return __ballot_sync(mask, test, site) != 0;
}
inline int __all_sync(unsigned mask, int test, ASSAY_SIM_SITE) {
  return !__any_sync(mask, !test, site);
}
inline unsigned __activemask(ASSAY_SIM_SITE) { return assay::sim::ActiveLanes(site); }
inline void __syncwarp(unsigned mask = ~0U, ASSAY_SIM_SITE) { __ballot_sync(mask, 0, site); }

template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = warpSize, ASSAY_SIM_SITE) {
  return assay::sim::Shuffle(mask, value, source & (width - 1), width, site);
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize, ASSAY_SIM_SITE) {
  const int source = (assay::sim::Lane() & (width - 1)) - static_cast<int>(delta & 31);
  return assay::sim::Shuffle(mask, value, source, width, site);
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize, ASSAY_SIM_SITE) {
  const int source = (assay::sim::Lane() & (width - 1)) + static_cast<int>(delta & 31);
  return assay::sim::Shuffle(mask, value, source, width, site);
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flip, int width = warpSize, ASSAY_SIM_SITE) {
  const int lane = assay::sim::Lane();
  return assay::sim::Shuffle(mask, value, (lane ^ (flip & 31)) - (lane & -width), width, site,
                             true);
}

template <class T>
unsigned __match_any_sync(unsigned mask, T value, ASSAY_SIM_SITE) {
  return assay::sim::Match(mask, assay::sim::ToWord(value), site);
}
template <class T>
unsigned __match_all_sync(unsigned mask, T value, int* all, ASSAY_SIM_SITE) {
  const unsigned present = __ballot_sync(mask, 1, site);
  *all = __match_any_sync(mask, value, site) == present;
  return *all ? mask : 0;
}

#define ASSAY_SIM_REDUCE(name, T, reduction)                                      \
  inline T name(unsigned mask, T value, ASSAY_SIM_SITE) {                         \
    return static_cast<T>(                                                        \
        assay::sim::Reduce(mask, value, assay::sim::Reduction::reduction, site)); \
  }
ASSAY_SIM_REDUCE(__reduce_add_sync, int, kSum)
ASSAY_SIM_REDUCE(__reduce_min_sync, int, kLeast)
ASSAY_SIM_REDUCE(__reduce_max_sync, int, kMost)
ASSAY_SIM_REDUCE(__reduce_add_sync, unsigned, kSum)
ASSAY_SIM_REDUCE(__reduce_min_sync, unsigned, kLeast)
ASSAY_SIM_REDUCE(__reduce_max_sync, unsigned, kMost)
ASSAY_SIM_REDUCE(__reduce_and_sync, unsigned, kAnd)
ASSAY_SIM_REDUCE(__reduce_or_sync, unsigned, kOr)
ASSAY_SIM_REDUCE(__reduce_xor_sync, unsigned, kXor)
#undef ASSAY_SIM_REDUCE

// A launch has ended before the next one starts, and time does not pass.
inline void cudaGridDependencySynchronize() {}
inline void cudaTriggerProgrammaticLaunchCompletion() {}
#define __nanosleep(nanoseconds) static_cast<void>(nanoseconds)
// NOLINTEND

#endif  // ASSAY_INTERNAL_SIM_THREADS_H_
